"""Turn rank requests into decisions that are ready to store."""

import hashlib
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any, TypeVar

import msgspec

from armwise.bandit import Bandit
from armwise.decision import Decision, PackedDecision
from armwise.features.wire import pack, unpack
from armwise.service.errors import in_batch
from armwise.service.intake import Draft
from armwise.service.learner import Learner
from armwise.service.log import HOLDOUT, Lesson
from armwise.service.messages import MAX_ACTIONS, MAX_FEATURES, Answer, Rank, decode, offered
from armwise.service.tally import GROUPS

Result = TypeVar("Result")
_to_json, _to_msgpack = msgspec.json.Encoder().encode_into, msgspec.msgpack.Encoder().encode_into


def _event_ids() -> Iterator[str]:
    """Unique among replicas and restarts, and rising, so that they land on one page of the index."""
    endings = [f"{number:03x}" for number in range(0x1000)]
    while True:
        yield from map(f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(8)}".__add__, endings)


_new_ids = _event_ids()


def draft(learner: Learner, name: str, body: bytes) -> Draft:
    request = decode(body, Rank)
    return _draft(learner, name, body, request, _choose(learner.bandit, request))


def draft_many(learner: Learner, name: str, bodies: list[msgspec.Raw], first: int) -> list[Draft]:
    """`draft` for part of a batch. Taking each step for all requests in turn keeps its code in the CPU's cache."""
    requests = _each(first, decode, bodies, repeat(Rank))
    decisions = _each(first, _choose, repeat(learner.bandit), requests)
    drafts = _each(first, _draft, repeat(learner), repeat(name), bodies, requests, decisions)
    for index, made in enumerate(drafts, first):
        made.fault = made.fault and in_batch(index, made.fault)
    return drafts


def _each(first: int, step: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """`map`, with errors that name the request."""
    done: list[Result] = []
    try:
        for result in map(step, *arguments):
            done.append(result)
    except ValueError as error:
        raise ValueError(in_batch(first + len(done), error)) from None
    return done


def _choose(bandit: Bandit, request: Rank) -> Decision | ValueError:
    """The holdout's calls are decided too, so that they are checked like any other."""
    try:
        if request.actions is None and not 0 < len(bandit.catalog.entries) <= MAX_ACTIONS:
            raise ValueError(f"give actions, or store between 1 and {MAX_ACTIONS:,} items to choose from")
        actions, exclude = _candidates(bandit, request), request.exclude or None
        return bandit.choose(actions, request.context, user=request.user, k=request.k or 1, exclude=exclude)
    except ValueError as error:
        return error


def _candidates(bandit: Bandit, request: Rank) -> Any:
    """An action that comes without features has its stored ones, also among others that bring their own."""
    actions = offered(request.actions)
    if type(actions) is dict and bandit.catalog.entries and not all(actions.values()):
        return {one: bandit.catalog.features_of(one) if given is None else given for one, given in actions.items()}
    return actions


def _draft(
    learner: Learner, name: str, body: bytes | msgspec.Raw, request: Rank, decision: Decision | ValueError
) -> Draft:
    user = None if request.user is None else str(request.user)
    event_id = next(_new_ids) if request.event_id is None else str(request.event_id)
    made = Draft(event_id, request.event_id is not None, user, not request.deferred, bytearray(body))
    try:
        if isinstance(decision, ValueError):
            raise decision
        answer, lesson = _outcome(learner, request, decision, event_id, _spot(name, user or event_id))
        # Each feature takes a byte or more, so most calls need no count.
        if len(lesson.decision.situation) + len(lesson.decision.shown) > MAX_FEATURES:
            _check_width(request.context, unpack(lesson.decision.shown))
    except ValueError as error:
        if not made.is_named:
            raise
        made.fault = str(error)
    else:
        _to_json(answer, made.answer)
        _to_msgpack(lesson, made.lesson)
    return made


def _check_width(context: Any, shown: dict[Any, Any]) -> None:
    if (width := _width(context) + max(map(_width, shown.values()))) > MAX_FEATURES:
        raise ValueError(f"the context and an action have {width:,} features: send at most {MAX_FEATURES:,}")


def _width(features: Any) -> int:
    if isinstance(features, dict | list):
        return sum(map(_width, features.values() if isinstance(features, dict) else features))
    return features is not None


def _spot(name: str, who: str) -> int:
    """A stable, uniform 64-bit number. The name is part of it, so that bandits hold out different users."""
    return int.from_bytes(hashlib.blake2s(f"{name}/{who}".encode(), digest_size=8).digest())


def _outcome(learner: Learner, request: Rank, decision: Decision, event_id: str, spot: int) -> tuple[Answer, Lesson]:
    progress, is_slate = learner.progress, (request.k or 1) > 1
    listed, share = decision.candidates, progress.settings.holdout
    if share and spot < share * 2**64:
        answer, packed = _first_listed(learner, request, event_id, list(listed))
        return answer, Lesson(packed, HOLDOUT, 1.0, len(listed), True, share, spot % GROUPS)
    packed, chances = decision.packed(), decision.slot_probabilities if is_slate else [decision.probability]
    answer = Answer(event_id, decision.action, chances[0], decision.ranking)
    if is_slate:
        answer.actions, answer.slot_probabilities = decision.actions, chances
    if request.probabilities:
        answer.probabilities = list(map(decision.probabilities.__getitem__, answer.ranking))
    is_first = decision.action == listed[0]
    return answer, Lesson(packed, progress.lineage, chances[0], len(listed), is_first, share, spot % GROUPS)


def _first_listed(
    learner: Learner, request: Rank, event_id: str, listed: list[str | int]
) -> tuple[Answer, PackedDecision]:
    shown, actions, catalog = listed[: request.k or 1], _candidates(learner.bandit, request), learner.bandit.catalog
    answer = Answer(event_id, shown[0], 1.0, listed, holdout=True)
    if (request.k or 1) > 1:
        answer.actions, answer.slot_probabilities = shown, [1.0] * len(shown)
    if request.probabilities:
        answer.probabilities = [1.0, *repeat(0.0, len(listed) - 1)]
    features = {one: actions[one] if isinstance(actions, dict) else catalog.features_of(one) for one in shown}
    return answer, PackedDecision(shown, pack((request.user, request.context)), pack(features))
