"""Many events in columns: what every world and every log reader yields."""

from typing import Any

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, Ints2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import kernel
from armwise.compiled.state import State
from armwise.features.event import Event, resize
from armwise.features.items import KEY, Items
from armwise.features.keys import NOBODY
from armwise.features.names import Names


class Batch(State):
    """Events point into flat arrays by start and stop, so that they can share contexts and pools."""

    size: int
    users: Ints  # by event: the key of its user
    context_spans: Ints2  # by event: start and stop in the next two
    context_keys: Ints
    context_values: Floats
    pool_spans: Ints2  # by event: start and stop in `pool_rows`
    pool_rows: Ints  # rows of `items`
    items: Items
    names: Names

    def __init__(self, size: int, **columns: Any) -> None:
        """Without users nobody is named, without spans contexts are empty and every item is a candidate."""
        rows = np.arange(1, columns["items"].count)
        defaults = {
            "users": np.full(size, NOBODY),
            "context_spans": np.zeros((size, 2), np.int64),
            "pool_spans": np.tile([0, len(rows)], (size, 1)),
            "pool_rows": rows,
        }
        super().__init__(size=size, **(defaults | columns))


class WorldBatch(Batch):
    """Events with what every candidate would earn."""

    outcome_starts: Ints  # by event: where its candidates' entries start in the next two
    rewards: Floats
    expected: Floats
    noticed: Floats2  # by event and slot: 1 if the user looked at it; no columns if they always do


class LogBatch(Batch):
    """Events with what was shown and what it earned."""

    shown: Ints  # by event: the position in its pool
    rewards: Floats
    probabilities: Floats  # empty if the log has none
    slots: Ints  # by event, counted from 0; empty if the log has none
    weights: Floats  # by event: how many it stands for, where the logger dropped some; empty for 1 each
    due: Ints  # by event: how many of the whole log's events pass before its reward is known; empty for at once


def spans_of(offsets: Ints) -> Ints2:
    """Starts and stops of consecutive runs."""
    return np.column_stack([offsets[:-1], offsets[1:]])


def entries_of(starts: Ints, lengths: Ints) -> Ints:
    """Every index of some runs, one run after the other."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts + lengths - np.cumsum(lengths), lengths))


@kernel
def load_situation(event: Event, batch: Batch, index: int) -> None:
    """Fill an event's user and context from a batch."""
    event.user = batch.users[index]
    start, context = batch.context_spans[index, 0], event.context
    context.count = batch.context_spans[index, 1] - start
    reserve(context, "keys", context.count)
    reserve(context, "values", context.count)
    keys, values = context.keys, context.values
    from_keys, from_values = batch.context_keys, batch.context_values
    for entry in range(context.count):
        keys[entry], values[entry] = from_keys[start + entry], from_values[start + entry]


@kernel
def load_event(event: Event, batch: Batch, index: int) -> None:
    """Fill an event from a batch; Python must have pointed it at the batch's items."""
    load_situation(event, batch, index)
    start = batch.pool_spans[index, 0]
    resize(event, batch.pool_spans[index, 1] - start)
    keys, rows, pool, items = event.keys, event.rows, batch.pool_rows, batch.items.rows
    for candidate in range(event.count):
        rows[candidate] = pool[start + candidate]
        keys[candidate] = items[rows[candidate], KEY]
