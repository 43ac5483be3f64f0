"""Logged events that a policy has met, held until their rewards are due."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from armwise.bandit import Bandit
from armwise.compiled.arrays import Bytes, Floats, Floats2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.engine.batches import check_rewards, reading
from armwise.engine.core import Engine, foresee, teach
from armwise.engine.notes import notes_size
from armwise.engine.slots import NO_SLOT
from armwise.features.batch import LogBatch, load_event


class Trail(State):
    """What a policy made of one batch."""

    batch: LogBatch
    weights: Floats  # by event: its importance weight
    lessons: Bytes  # by event: 1 if it is to be learned
    advice: Floats2
    met: int
    learned: int


class Walker(State):
    """A bandit on its way through a log. A subclass's kernel meets events, and calls `catch_up` before each."""

    engine: Engine
    slates: bool  # a slot gets what the policy has left after the slots above it, instead of its first choice
    notes: Floats
    seen: int

    def __init__(self, bandit: Bandit, **fields: Any) -> None:
        super().__init__(engine=bandit.engine, **fields)
        self._policy = bandit.policy
        self._waiting: deque[Trail] = deque()

    def walk(self, batch: LogBatch, meet: Callable[[Any, Trail, Trail], None], advice_width: int = 0) -> Floats:
        """Run `meet(self, trail, due)` over a batch, and return its events' weights."""
        check_rewards(batch.rewards, self._policy.clicks_only, repr(self._policy))
        trail = Trail(
            batch=batch,
            weights=np.zeros(batch.size),
            lessons=np.zeros(batch.size, np.uint8),
            advice=np.zeros((batch.size, advice_width)),
        )
        self._waiting.append(trail)
        while trail.met < batch.size:
            due = self._waiting[0]
            with reading(self.engine, batch, due.batch):
                meet(self, trail, due)
            if due.learned == due.batch.size:
                self._waiting.popleft()
        return trail.weights


@inline
def catch_up(walker: Walker, due: Trail) -> bool:
    """Learn the events whose rewards have arrived. False once `due` is used up, and the next trail is needed."""
    batch = due.batch
    while due.learned < due.met and (len(batch.due) == 0 or batch.due[due.learned] <= walker.seen):
        if due.lessons[due.learned]:
            _learn(walker.engine, due, due.learned)
        due.learned += 1
    return due.learned < batch.size


@kernel
def _learn(engine: Engine, trail: Trail, index: int) -> None:
    batch, shown = trail.batch, trail.batch.shown[index]
    load_event(engine.told, batch, index)
    engine.told.has_rewards = False
    slot = batch.slots[index] if len(batch.slots) else NO_SLOT
    teach(engine, shown, slot, batch.rewards[index], trail.advice[index], engine.told.rows[shown])


@inline
def look_at(walker: Walker, batch: LogBatch, index: int) -> int:
    """Forecast an event into the walker's notes, for a slate that ends with it. Returns its slot there."""
    engine = walker.engine
    load_event(engine.asked, batch, index)
    slot = min(batch.slots[index], engine.asked.count - 1) if walker.slates and len(batch.slots) else 0
    reserve(walker, "notes", notes_size(len(engine.plan.floors), engine.plan.models, engine.asked.count, slot + 1))
    foresee(engine, slot + 1, walker.notes)
    return int(slot)


@inline
def logged_chance(batch: LogBatch, index: int) -> float:
    """The chance that the shown action had; a batch without probabilities counts as uniform."""
    if len(batch.probabilities):
        return float(batch.probabilities[index])
    return float(1.0 / (batch.pool_spans[index, 1] - batch.pool_spans[index, 0]))
