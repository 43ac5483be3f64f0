"""Store decisions and join rewards to them, under a bandit's lock. A call is taken whole or not at all."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from armwise.engine.batches import check_rewards
from armwise.policies import as_policy
from armwise.service.book import Book
from armwise.service.database import insert_rows, run, run_for_each
from armwise.service.errors import Refusal
from armwise.service.log import decode_lesson
from armwise.service.messages import MAX_REWARDS, Blob, Outcome, Rank, Reward, decode
from armwise.service.schema import event_key, events, held_rewards, rewards

_NAMED = "WHERE bandit = ? AND event_id IN (...)"
_ANSWERS = f"SELECT event_id, request, answer FROM armwise_events {_NAMED}"
_LESSONS = f"SELECT event_id, key, lesson FROM armwise_events {_NAMED}"
_STATES = f"SELECT key, active FROM armwise_events {_NAMED}"
_HELD = f"SELECT event_id, turn, reward FROM armwise_held_rewards {_NAMED} ORDER BY turn"
_EARNED = "SELECT * FROM armwise_rewards WHERE event IN (...)"
_decode_reward = msgspec.msgpack.Decoder(Reward).decode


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


class _Earned(NamedTuple):
    """A row of the rewards table."""

    event: int
    turn: int
    time: float
    slot: int
    amount: float
    reward_id: str | None
    late: bool


def take_decisions(book: Book, calls: Sequence[list[Draft]]) -> list[list[Blob] | ValueError]:
    named = [draft.event_id for call in calls for draft in call if draft.is_named]
    known = {event_id: (request, answer) for event_id, request, answer in _look_up(book, _ANSWERS, named)}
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
        _release_held(book, [draft.event_id for draft in fresh if draft.is_named])
    return outcomes


def take_rewards(book: Book, calls: Sequence[list[Reward]]) -> list[list[Outcome] | ValueError]:
    join = _Join(book, [reward.event_id for call in calls for reward in call])
    outcomes = [join.take(call) for call in calls]
    join.store()
    return outcomes


def activate(book: Book, event_id: str) -> Outcome:
    """Let a deferred event be learned."""
    for key, active in _look_up(book, _STATES, [event_id]):
        if active:
            return "duplicate"
        if key <= event_key(book.id, book.closed):
            return "late"
        run(book.connection, "UPDATE armwise_events SET active = TRUE WHERE key = ?", key)
        return "accepted"
    raise Refusal(404, f"there is no event {event_id!r}: rank before you activate")


@functools.lru_cache(256)
def is_clicks_only(policy: str) -> bool:
    return as_policy(policy).clicks_only


def _look_up(book: Book, statement: str, event_ids: list[str]) -> list[Any]:
    return run_for_each(book.connection, statement, event_ids, book.id)


def _answer(draft: Draft, known: dict[str, tuple[Blob, Blob]], fresh: list[Draft]) -> Blob:
    if draft.is_named:
        if draft.event_id in known:
            request, answer = known[draft.event_id]
            if request != draft.request and decode(request, Rank) != decode(draft.request, Rank):
                raise Refusal(409, f"the event {draft.event_id!r} was ranked with another body: use a new event_id")
            return answer
        if draft.fault:
            raise ValueError(draft.fault)
        known[draft.event_id] = draft.request, draft.answer
    fresh.append(draft)
    return draft.answer


def _release_held(book: Book, event_ids: list[str]) -> None:
    """Join the rewards that came before their decisions. One that does not fit stays counted as unknown."""
    held = [_decode_reward(reward) for _, _, reward in _look_up(book, _HELD, event_ids)]
    if held:
        ids = [reward.event_id for reward in held]
        join = _Join(book, ids)
        book.unknown -= sum(isinstance(join.take([reward]), list) for reward in held)
        join.store()
        run_for_each(book.connection, f"DELETE FROM armwise_held_rewards {_NAMED}", ids, book.id)


class _Join:
    """Some events' stored rewards, and the new ones that are added to them."""

    def __init__(self, book: Book, event_ids: list[str]) -> None:
        self.book, self.settings, ids = book, book.settings, list(set(event_ids))
        self.events = {
            event_id: (key, decode_lesson(lesson).decision.actions)
            for event_id, key, lesson in _look_up(book, _LESSONS, ids)
        }
        self.earned: dict[int, list[_Earned]] = defaultdict(list)
        for row in map(_Earned._make, run_for_each(book.connection, _EARNED, [key for key, _ in self.events.values()])):
            self.earned[row.event].append(row)
        self.held: dict[str, dict[int, Reward]] = defaultdict(dict)
        for event_id, turn, reward in _look_up(book, _HELD, [one for one in ids if one not in self.events]):
            self.held[event_id][turn] = _decode_reward(reward)
        self.new_earned: list[_Earned] = []
        self.new_held: list[tuple[int, str, int, float, bytes]] = []

    def take(self, call: list[Reward]) -> list[Outcome] | ValueError:
        earned, held = len(self.new_earned), len(self.new_held)
        try:
            outcomes = [self._take_one(reward) for reward in call]
        except ValueError as error:
            while len(self.new_earned) > earned:
                self.earned[self.new_earned.pop().event].pop()
            while len(self.new_held) > held:
                self.held[self.new_held.pop()[1]].popitem()
            return error
        self.book.late += outcomes.count("late")
        self.book.duplicate += outcomes.count("duplicate")
        self.book.unknown += outcomes.count("held")
        return outcomes

    def store(self) -> None:
        insert_rows(self.book.connection, rewards, self.new_earned)
        insert_rows(self.book.connection, held_rewards, self.new_held)
        self.book.has_amounts |= any(
            self._total(new.event, new.slot) not in (0, 1) for new in self.new_earned if not new.late
        )

    def _take_one(self, reward: Reward) -> Outcome:
        self._check(reward.reward)
        if self.settings.aggregation == "sum" and reward.reward_id is None:
            raise ValueError("this bandit sums rewards, so each needs a reward_id to tell it from a retry")
        if reward.event_id not in self.events:
            return self._hold(reward)
        key, actions = self.events[reward.event_id]
        slot, earlier = _slot_of(reward, actions), self.earned[key]
        if self._repeats(reward, [one.reward_id for one in earlier if one.slot == slot], len(earlier)):
            return "duplicate"
        is_late = key <= event_key(self.book.id, self.book.closed)
        if earlier and not is_late:
            self._check(self._total(key, slot) + reward.reward)
        earlier.append(_Earned(key, len(earlier), self.book.stamped, slot, reward.reward, reward.reward_id, is_late))
        self.new_earned.append(earlier[-1])
        return "late" if is_late else "accepted"

    def _hold(self, reward: Reward) -> Outcome:
        earlier = self.held[reward.event_id]
        alike = [one for one in earlier.values() if str(one.action) == str(reward.action)]
        if self._repeats(reward, [one.reward_id for one in alike], len(earlier)):
            return "duplicate"
        self._check(sum(one.reward for one in alike) + reward.reward)
        turn = max(earlier, default=-1) + 1
        earlier[turn] = reward
        self.new_held.append((self.book.id, reward.event_id, turn, self.book.clock, msgspec.msgpack.encode(reward)))
        return "held"

    def _repeats(self, reward: Reward, earlier_ids: list[str | None], stored: int) -> bool:
        if reward.reward_id in earlier_ids or (earlier_ids and self.settings.aggregation == "earliest"):
            return True
        if stored >= MAX_REWARDS:
            raise ValueError(f"an event takes at most {MAX_REWARDS:,} rewards: add them up before you send them")
        return False

    def _total(self, key: int, slot: int) -> float:
        return sum(one.amount for one in self.earned[key] if one.slot == slot and not one.late)

    def _check(self, amount: float) -> None:
        if amount not in (0, 1):
            check_rewards(np.array([amount]), is_clicks_only(self.settings.policy), self.settings.policy)


def _slot_of(reward: Reward, actions: list[str | int]) -> int:
    if reward.action is None:
        if len(actions) > 1:
            raise ValueError(f"the event {reward.event_id!r} showed a slate: say which action earned the reward")
        return 0
    shown = [str(action) for action in actions]
    if str(reward.action) not in shown:
        raise ValueError(f"the event {reward.event_id!r} did not show {reward.action!r}; it showed {actions!r:.200}")
    return shown.index(str(reward.action))
