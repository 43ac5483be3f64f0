"""Run an engine over batches."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.engine.core import Engine, teach
from armwise.engine.slots import NO_SLOT
from armwise.features.batch import Batch, LogBatch, load_situation
from armwise.features.encoder import LARGEST_NUMBER
from armwise.features.event import resize
from armwise.features.items import KEY
from armwise.models.base import revisit


@contextmanager
def reading(engine: Engine, asked: Batch, told: Batch) -> Iterator[None]:
    """Point the engine's events at batches, so that kernels can `load_event` from them.

    Inside, give `teach` the candidate's item row as its source.
    """
    events = (engine.asked, engine.told)
    before = [(event.items, event.names, event.ids) for event in events]
    for event, batch in zip(events, (asked, told), strict=True):
        event.items, event.names, event.ids, event.offered = batch.items, batch.names, None, None
    try:
        yield
    finally:
        engine.ledger.name_newcomers(told.items.ids)
        for event, held in zip(events, before, strict=True):
            event.items, event.names, event.ids = held


def check_rewards(rewards: Floats, clicks_only: bool, policy: str) -> None:
    """Refuse a column of rewards that a policy cannot learn."""
    faulty = (rewards != 0) & (rewards != 1) if clicks_only else ~(np.abs(rewards) <= LARGEST_NUMBER)
    if faulty.any():
        raise reward_error(float(rewards[faulty.argmax()]), policy)


def reward_error(reward: object, policy: str) -> ValueError:
    if isinstance(reward, float) and abs(reward) <= LARGEST_NUMBER:
        return ValueError(f"{policy} learns clicks only: a reward must be 0 or 1, not {reward:g}; use the policy auto")
    return ValueError(f"a reward must be a finite number within ±1e30, not {reward!r:.60}")


@kernel
def absorb(engine: Engine, batch: LogBatch, again: bool) -> None:
    """Learn events that something else decided, or show them `again` to the models that gain from that."""
    event, no_advice = engine.told, batch.rewards[:0]
    event.has_rewards = False
    for index in range(batch.size):
        load_situation(event, batch, index)
        resize(event, 1)
        row = batch.pool_rows[batch.pool_spans[index, 0] + batch.shown[index]]
        event.rows[0], event.keys[0] = row, batch.items.rows[row, KEY]
        slot = batch.slots[index] if len(batch.slots) else NO_SLOT
        if not again:
            teach(engine, 0, slot, batch.rewards[index], no_advice, row)
            continue
        for model in range(engine.plan.models):
            revisit(engine.models[model], event, 0, batch.rewards[index])
