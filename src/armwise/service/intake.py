"""Store decisions, under a bandit's lock. A call is taken whole or not at all."""

from collections.abc import Sequence

import msgspec

from armwise.service.book import NAMED, Book
from armwise.service.database import insert_rows, run
from armwise.service.errors import Refusal
from armwise.service.join import release_held
from armwise.service.messages import Blob, Outcome, same_rank
from armwise.service.schema import event_key, events

_ANSWERS = f"SELECT event_id, request, answer FROM armwise_events {NAMED}"
_STATES = f"SELECT key, active FROM armwise_events {NAMED}"


class Draft(msgspec.Struct, gc=False):
    """A decision that is not yet stored. SQLite's driver binds a bytearray far faster than bytes."""

    event_id: str
    is_named: bool  # the caller chose the id, so it may be known already
    user: str | None
    active: bool
    request: bytearray
    lesson: bytearray = msgspec.field(default_factory=bytearray)
    answer: bytearray = msgspec.field(default_factory=bytearray)
    fault: str | None = None  # why no decision could be made; a repeated call gets its answer all the same


def take_decisions(book: Book, calls: Sequence[list[Draft]]) -> list[list[Blob] | ValueError]:
    named = [draft.event_id for call in calls for draft in call if draft.is_named]
    known = {event_id: (request, answer) for event_id, request, answer in book.look_up(_ANSWERS, named)}
    outcomes: list[list[Blob] | ValueError] = []
    fresh: list[Draft] = []
    for call in calls:
        before = len(fresh)
        try:
            outcomes.append([_answer(draft, known, fresh) for draft in call])
        except ValueError as error:
            outcomes.append(error)
            for draft in fresh[before:]:
                known.pop(draft.event_id, None)
            del fresh[before:]
    bandit, clock, now = book.id, book.clock, book.stamped
    rows = [
        (key, bandit, clock, now, one.event_id, one.user, one.active, one.lesson, one.answer, one.request)
        for key, one in enumerate(fresh, event_key(bandit, book.decisions + 1))
    ]
    insert_rows(book.connection, events, rows)
    book.decisions += len(rows)
    if named and book.unknown:
        release_held(book, [draft.event_id for draft in fresh if draft.is_named])
    return outcomes


def activate(book: Book, event_id: str) -> Outcome:
    """Let a deferred event be learned."""
    for key, active in book.look_up(_STATES, [event_id]):
        if active:
            return "duplicate"
        if key <= event_key(book.id, book.closed):
            return "late"
        run(book.connection, "UPDATE armwise_events SET active = TRUE WHERE key = ?", key)
        return "accepted"
    raise Refusal(404, f"there is no event {event_id!r}: rank before you activate")


def _answer(draft: Draft, known: dict[str, tuple[Blob, Blob]], fresh: list[Draft]) -> Blob:
    if draft.is_named:
        if draft.event_id in known:
            request, answer = known[draft.event_id]
            if request != draft.request and not same_rank(request, draft.request):
                raise Refusal(409, f"the event {draft.event_id!r} was ranked with another body: use a new event_id")
            return answer
        if draft.fault:
            raise ValueError(draft.fault)
        known[draft.event_id] = draft.request, draft.answer
    fresh.append(draft)
    return draft.answer
