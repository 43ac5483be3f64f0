"""Probabilities for a log that recorded none: declared uniform, or estimated."""

import copy
import math
from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, Singles2
from armwise.compiled.calls import reserve
from armwise.compiled.dice import scramble
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find
from armwise.data.logs.base import Log
from armwise.features.batch import LogBatch, load_event
from armwise.features.event import Event
from armwise.features.keys import KIND_BITS, NOBODY, TAG
from armwise.features.names import Names

Source: TypeAlias = Literal["logged", "uniform", "estimated"]

_CELLS = 1 << 20
# By learner: its step for an action's own weights, and for its weights on context.
_STEPS = np.array([[0.0, 0.0], [0.5, 0.0], [0.5, 0.1], [0.5, 0.7]])
_LEARNERS = len(_STEPS)
_KEPT = 1 - 1 / 5_000
_FLOOR = 0.01
_MOST_SCALES = 100_000


def batches_with_probabilities(log: Log, source: Source) -> Iterator[LogBatch]:
    model = LoggerModel() if source == "estimated" else None
    for batch in log.batches():
        if source != "logged":
            batch = copy.copy(batch)
            batch.probabilities = model.read(batch) if model else 1 / np.diff(batch.pool_spans).ravel()
        yield batch


class LoggerModel(State):
    """Guesses the logger's next choice from its earlier ones, so it follows a logger that changes.

    Softmax regressions on hashed action × feature weights learn by AdaGrad. One stays uniform, one knows only
    actions and slots, and two use the context and user too; they are mixed by their recent likelihoods.
    """

    event: Event
    cells: Singles2  # by hash: each learner's weight, then its sum of squared gradients
    fits: Floats
    logits: Floats2  # by candidate and learner
    keys: Ints  # the event's features, hashed; the first two are not context
    values: Floats
    numbers: Table
    moments: Floats2  # by row of `numbers`: count, mean and variance

    def __init__(self) -> None:
        super().__init__(
            event=Event(Names()),
            cells=np.zeros((_CELLS, 2 * _LEARNERS), np.float32),
            fits=np.zeros(_LEARNERS),
            logits=np.zeros((0, _LEARNERS)),
            numbers=Table(),
            moments=np.zeros((0, 3)),
        )

    def read(self, batch: LogBatch) -> Floats:
        """Each shown action's estimated probability."""
        chances = np.empty(batch.size)
        _estimate(self, batch, chances)
        return chances


@inline
def _standardised(model: LoggerModel, key: int, value: float) -> float:
    row = find(model.numbers, key)
    if row < 0:
        if model.numbers.rows >= _MOST_SCALES:
            return 0.0
        row = add(model.numbers, key)
        reserve(model, "moments", row + 1)
    moments = model.moments[row]
    moments[0] += 1.0
    off = value - moments[1]
    moments[1] += off / moments[0]
    moments[2] += (off * (value - moments[1]) - moments[2]) / moments[0]
    # A number that never varies tells something by being there.
    return float(min(max((value - moments[1]) / math.sqrt(moments[2]), -5.0), 5.0)) if moments[2] > 0.0 else 1.0


@kernel
def _gather(model: LoggerModel, slot: int) -> int:
    """List the event's features: a constant, the slot, the user and the context."""
    event, context, count = model.event, model.event.context, 2
    reserve(model, "keys", context.count + 3)
    reserve(model, "values", context.count + 3)
    keys, values = model.keys, model.values
    keys[0], values[0], keys[1], values[1] = 0, 1.0, scramble(slot + 1), 1.0
    if event.user != NOBODY:
        keys[count], values[count] = scramble(event.user), 1.0
        count += 1
    for entry in range(context.count):
        key, value = context.keys[entry], context.values[entry]
        value = min(max(value, -5.0), 5.0) if key & KIND_BITS == TAG else _standardised(model, key, value)
        if value != 0.0:
            keys[count], values[count] = scramble(key), value
            count += 1
    return count


@inline
def _cell(feature: int, action: int) -> int:
    return ((feature ^ action) >> 3) & (_CELLS - 1)


@kernel
def _estimate(model: LoggerModel, batch: LogBatch, chances: Floats) -> None:
    event, cells, fits = model.event, model.cells, model.fits
    for index in range(batch.size):
        load_event(event, batch, index)
        features = _gather(model, batch.slots[index] if len(batch.slots) else 0)
        reserve(model, "logits", event.count)
        keys, values, logits, actions, shown = model.keys, model.values, model.logits, event.keys, batch.shown[index]
        for candidate in range(event.count):
            for learner in range(_LEARNERS):
                logits[candidate, learner] = 0.0
            for entry in range(features):
                cell = _cell(keys[entry], actions[candidate])
                for learner in range(_LEARNERS):
                    logits[candidate, learner] += cells[cell, learner] * values[entry]
        best, mixed, shares = -math.inf, 0.0, 0.0
        for learner in range(_LEARNERS):
            best = max(best, fits[learner])
        for learner in range(_LEARNERS):
            top, total = -math.inf, 0.0
            for candidate in range(event.count):
                top = max(top, logits[candidate, learner])
            for candidate in range(event.count):
                logits[candidate, learner] = math.exp(logits[candidate, learner] - top)
                total += logits[candidate, learner]
            chance = (1.0 - _FLOOR) * logits[shown, learner] / total + _FLOOR / event.count
            # From here on they are the log-likelihood's gradients.
            for candidate in range(event.count):
                logits[candidate, learner] = (candidate == shown) - logits[candidate, learner] / total
            share = math.exp(fits[learner] - best)
            mixed, shares = mixed + share * chance, shares + share
            fits[learner] = _KEPT * fits[learner] + math.log(chance)
        chances[index] = mixed / shares
        for candidate in range(event.count):
            for entry in range(features):
                cell, kind = _cell(keys[entry], actions[candidate]), int(entry >= 2)
                for learner in range(_LEARNERS):
                    slope = logits[candidate, learner] * values[entry]
                    squares = cells[cell, _LEARNERS + learner] + slope * slope
                    cells[cell, _LEARNERS + learner] = squares
                    cells[cell, learner] += _STEPS[learner, kind] * slope / math.sqrt(1.0 + squares)
