"""What `Bandit.choose` returns."""

import threading
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.kernel import unchecked
from armwise.engine.catalog import plain_id
from armwise.engine.notes import (
    CHANCE,
    DRAWER,
    HEADER,
    RECORD,
    Plan,
    Workspace,
    read_advice,
    read_chances,
    read_ranking,
    read_scores,
)
from armwise.ensembles.base import MEMBER, MEMBER_CHANCES, PROBABILITY
from armwise.features.items import ActionId
from armwise.features.wire import pack, revived, unpack

_Chance = Annotated[float, msgspec.Meta(ge=0, le=1 + 1e-9)]


class _Record(msgspec.Struct, omit_defaults=True):
    """A decision as JSON. The lists from `features` on go by slot, and the last two by `ranking`."""

    id: Annotated[str, msgspec.Meta(pattern="^[0-7][0-9a-f]{15}$")]
    actions: Annotated[list[ActionId], msgspec.Meta(min_length=1)]
    user: ActionId | None
    context: Any
    features: list[Any]
    slot_probabilities: list[Annotated[float, msgspec.Meta(gt=0, le=1)]]
    ranking: list[ActionId]
    probabilities: list[_Chance]
    scores: list[float]
    advice: list[list[Annotated[float, msgspec.Meta(ge=0)]]] | None = None


class PackedDecision(msgspec.Struct, array_like=True, gc=False):
    """Only what learning needs of a decision: far smaller and quicker to make than its JSON."""

    actions: list[ActionId]
    situation: bytes
    shown: bytes
    advice: bytes = b""


class Decision:
    """What was drawn, with its own copy of all that learning needs, so that the reward may come much later."""

    __slots__ = ("_ids", "_notes", "_number", "_plan", "_pupil", "_shown", "_situation", "action", "actions")

    action: ActionId
    """The action drawn (for the first slot)."""
    actions: list[ActionId]
    """The actions drawn, by slot."""

    def __init__(
        self,
        actions: list[ActionId],
        number: int,
        situation: bytes,
        shown: bytes,
        ids: Sequence[ActionId],
        notes: Floats,
        plan: Plan,
    ) -> None:
        self.action, self.actions, self._number = actions[0], actions, number
        self._situation, self._shown, self._ids, self._notes, self._plan = situation, shown, ids, notes, plan
        self._pupil = 0  # the bandit that last learned it

    @property
    def id(self) -> str:
        return f"{self._number:016x}"

    @property
    def candidates(self) -> Sequence[ActionId]:
        """The ids that were on offer, in the order given, without the excluded ones."""
        return self._ids

    @property
    def probability(self) -> float:
        """The chance that `action` was drawn."""
        return self._notes.item(HEADER + CHANCE) or self.slot_probabilities[0]

    @property
    def slot_probabilities(self) -> list[float]:
        """The chance of each slot's action, given the slots before it."""
        known = self._by_slot(CHANCE)
        chances: list[float] = (known if known[0] else self._advice(everyone=False)[:, PROBABILITY]).tolist()
        return chances

    @property
    def probabilities(self) -> dict[ActionId, float]:
        """Every candidate's chance of the first slot."""
        return dict(zip(self._ids, self._read(read_chances).tolist(), strict=True))

    @property
    def scores(self) -> dict[ActionId, float]:
        """Every candidate's expected reward."""
        return dict(zip(self._ids, self._read(read_scores).tolist(), strict=True))

    @property
    def ranking(self) -> list[ActionId]:
        """The drawn actions, then the rest, best first."""
        ids = tuple(self._ids)
        return [ids[position] for position in self._read(read_ranking, np.int64).tolist()]

    def packed(self) -> PackedDecision:
        is_advised = len(self._plan.floors) > 1
        advice = self._advice(everyone=self._plan.shares_feedback).tobytes() if is_advised else b""
        return PackedDecision(self.actions, self._situation, self._shown, advice)

    def to_json(self) -> str:
        user, context = unpack(self._situation)
        ranking, probabilities, scores = self.ranking, self.probabilities, self.scores
        record = _Record(
            id=self.id,
            actions=[plain_id(action) for action in self.actions],
            user=user,
            context=context,
            features=list(unpack(self._shown).values()),
            slot_probabilities=self.slot_probabilities,
            ranking=[plain_id(action) for action in ranking],
            probabilities=[probabilities[action] for action in ranking],
            scores=[scores[action] for action in ranking],
            advice=self._whole_advice(),
        )
        return msgspec.json.encode(record).decode()

    @staticmethod
    def from_json(text: str | bytes) -> "Decision":
        try:
            return _Restored(msgspec.json.decode(text, type=_Record))
        except (msgspec.DecodeError, RecursionError, TypeError) as error:
            raise ValueError(f"this is not a decision's JSON: {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Decision.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        if len(self.actions) > 1:
            return f"Decision(actions={self.actions!r})"
        return f"Decision(action={self.action!r}, probability={self.probability:.4g})"

    def _lesson_advice(self, *, with_chances: bool) -> Floats2:
        """What an ensemble learns from; members' chances are worked out only when they are wanted."""
        if with_chances:
            return self._advice(everyone=True)
        advice = np.zeros((len(self.actions), MEMBER_CHANCES + len(self._plan.floors)))
        advice[:, MEMBER] = self._by_slot(DRAWER)
        return advice

    def _whole_advice(self) -> list[list[float]] | None:
        return self._advice(everyone=self._plan.shares_feedback).tolist() if len(self._plan.floors) > 1 else None

    def _advice(self, *, everyone: bool) -> Floats2:
        advice = np.empty((len(self.actions), MEMBER_CHANCES + len(self._plan.floors)))
        unchecked(read_advice)(self._plan, self._notes.copy(), _workspace(), everyone, advice)
        return advice

    def _by_slot(self, entry: int) -> Floats:
        return self._notes[HEADER + entry : HEADER + RECORD * len(self.actions) : RECORD]

    def _read(self, reader: Callable[[Plan, Floats, Workspace, Any], None], kind: type = np.float64) -> NDArray[Any]:
        values: NDArray[Any] = np.empty(len(self._ids), kind)
        unchecked(reader)(self._plan, self._notes, _workspace(), values)
        return values


class _Restored(Decision):
    """A decision read from JSON: everything was worked out when it was written."""

    __slots__ = ("_record",)

    def __init__(self, record: _Record) -> None:
        slots = len(record.actions)
        by_slot = (record.features, record.slot_probabilities, record.advice or record.actions)
        if any(len(listed) != slots for listed in by_slot) or len(set(map(str, record.actions))) != slots:
            raise TypeError("its lists must have one entry for each distinct action")
        if not len(record.ranking) == len(record.probabilities) == len(record.scores) or not int(record.id, 16):
            raise TypeError("its id, ranking, probabilities and scores do not match")
        self._record, self._number, self._pupil = record, int(record.id, 16), 0
        self.action, self.actions = record.actions[0], record.actions
        self._situation = pack((record.user, revived(record.context)))
        self._shown = pack(dict(zip(record.actions, map(revived, record.features), strict=True)))

    @property
    def candidates(self) -> Sequence[ActionId]:
        """JSON keeps them in the order of the ranking."""
        return self.ranking

    def packed(self) -> PackedDecision:
        advice = np.array(self._record.advice or [], float).tobytes()
        return PackedDecision(self.actions, self._situation, self._shown, advice)

    @property
    def probability(self) -> float:
        return self._record.slot_probabilities[0]

    @property
    def slot_probabilities(self) -> list[float]:
        return list(self._record.slot_probabilities)

    @property
    def probabilities(self) -> dict[ActionId, float]:
        return dict(zip(self._record.ranking, self._record.probabilities, strict=True))

    @property
    def scores(self) -> dict[ActionId, float]:
        return dict(zip(self._record.ranking, self._record.scores, strict=True))

    @property
    def ranking(self) -> list[ActionId]:
        return list(self._record.ranking)

    def _lesson_advice(self, *, with_chances: bool) -> Floats2:
        return np.array(self._record.advice or [[]], float)

    def _whole_advice(self) -> list[list[float]] | None:
        return self._record.advice


_local = threading.local()


def _workspace() -> Workspace:
    if not hasattr(_local, "workspace"):
        _local.workspace = Workspace()
    workspace: Workspace = _local.workspace
    return workspace
