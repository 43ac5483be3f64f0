"""Turn a rank request into a decision that is ready to store."""

import hashlib
import itertools
import secrets
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from armwise.decision import PackedDecision
from armwise.features.wire import pack, unpack
from armwise.service.intake import Draft
from armwise.service.learner import Learner
from armwise.service.log import HOLDOUT, Lesson
from armwise.service.messages import MAX_ACTIONS, MAX_FEATURES, Answer, Rank, offered
from armwise.service.tally import GROUPS

_to_json, _to_msgpack = msgspec.json.Encoder().encode, msgspec.msgpack.Encoder().encode


def _event_ids() -> Iterator[str]:
    """Unique among replicas and restarts, and rising, so that they land on one page of the index."""
    while True:
        prefix = f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(8)}"
        for number in range(0x10000):
            yield f"{prefix}{number:04x}"


_new_ids = _event_ids()


def draft(learner: Learner, name: str, request: Rank, body: bytes) -> Draft:
    user = None if request.user is None else str(request.user)
    made = Draft(request.event_id or next(_new_ids), request.event_id is not None, user, not request.deferred, body)
    try:
        answer, lesson = _decide(learner, request, made.event_id, _spot(name, user or made.event_id))
        # Each feature takes a byte or more, so most calls need no count.
        if len(lesson.decision.situation) + len(lesson.decision.shown) > MAX_FEATURES:
            _check_width(request.context, unpack(lesson.decision.shown))
    except ValueError as error:
        if not made.is_named:
            raise
        made.fault = str(error)
    else:
        made.answer, made.lesson = _to_json(answer), _to_msgpack(lesson)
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


def _decide(learner: Learner, request: Rank, event_id: str, spot: int) -> tuple[Answer, Lesson]:
    bandit, progress, actions = learner.bandit, learner.progress, offered(request.actions)
    if actions is None and not 0 < len(bandit.catalog.entries) <= MAX_ACTIONS:
        raise ValueError(f"give actions, or store between 1 and {MAX_ACTIONS:,} items to choose from")
    # The holdout's calls are decided too, so that they are checked like any other.
    decision = bandit.choose(actions, request.context, user=request.user, k=request.k, exclude=request.exclude or None)
    listed, share = decision.candidates, progress.settings.holdout
    if spot < share * 2**64:
        answer, packed = _first_listed(learner, request, event_id, actions, list(listed))
        return answer, Lesson(packed, HOLDOUT, 1.0, len(listed), True, True, spot % GROUPS)
    packed, chances = decision.packed(), decision.slot_probabilities if request.k > 1 else [decision.probability]
    answer = Answer(event_id, decision.action, chances[0], decision.ranking)
    if request.k > 1:
        answer.actions, answer.slot_probabilities = decision.actions, chances
    if request.probabilities:
        answer.probabilities = list(map(decision.probabilities.__getitem__, answer.ranking))
    is_first = decision.action == listed[0]
    return answer, Lesson(packed, progress.lineage, chances[0], len(listed), is_first, share > 0, spot % GROUPS)


def _first_listed(
    learner: Learner, request: Rank, event_id: str, actions: Any, listed: list[str | int]
) -> tuple[Answer, PackedDecision]:
    shown, catalog = listed[: request.k], learner.bandit.catalog
    answer = Answer(event_id, shown[0], 1.0, listed, holdout=True)
    if request.k > 1:
        answer.actions, answer.slot_probabilities = shown, [1.0] * len(shown)
    if request.probabilities:
        answer.probabilities = [1.0, *itertools.repeat(0.0, len(listed) - 1)]
    features = {one: actions[one] if isinstance(actions, dict) else catalog.features_of(one) for one in shown}
    return answer, PackedDecision(shown, pack((request.user, request.context)), pack(features))
