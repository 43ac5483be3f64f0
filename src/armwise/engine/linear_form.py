"""Rank many events by one table of weights, where the models are linear and all events have the same candidates."""

import numpy as np

from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, find, find_or_add
from armwise.engine.core import Engine
from armwise.engine.probe import expected_rewards, one_feature_each
from armwise.engine.ranking import Ranking, keep_best
from armwise.features.batch import Batch

_MOST_WEIGHTS = 1 << 23


class LinearForm(State):
    features: Table
    largest: Floats  # by feature: its largest magnitude in the batch
    constants: Floats  # by candidate
    weights: Floats2  # by feature and candidate

    @classmethod
    def of(cls, engine: Engine, batch: Batch) -> "LinearForm | None":
        """For a batch that offers all its items. None if reading the weights would cost as much as the events do."""
        form, most = cls(features=Table()), min(batch.size // 2, _MOST_WEIGHTS // batch.items.count)
        if not all(model.is_linear for model in engine.models) or not _list_features(form, batch, most):
            return None
        # Each feature is tried at its full size, so that a tiny weight on a huge number is not lost in rounding.
        count = form.features.rows
        sizes = np.where(form.largest[:count] > 0, form.largest[:count], 1.0)
        (form.constants,) = expected_rewards(engine, batch.items, 1)
        tried = expected_rewards(engine, batch.items, count, **one_feature_each(form.features.keys[:count], sizes))
        form.weights = (tried - form.constants) / sizes[:, None] if count else tried
        return form


@kernel
def _list_features(form: LinearForm, batch: Batch, most: int) -> bool:
    keys, values = batch.context_keys, batch.context_values
    for entry in range(len(keys)):
        row = find_or_add(form.features, keys[entry])
        if row >= most:
            return False
        reserve(form, "largest", row + 1)
        form.largest[row] = max(form.largest[row], abs(values[entry]))
    return True


@kernel
def rank_linear(form: LinearForm, batch: Batch, first: int, stop: int, ranking: Ranking) -> None:
    constants, weights, keys, values = form.constants, form.weights, batch.context_keys, batch.context_values
    reserve(ranking, "expected", len(constants))
    expected = ranking.expected[: len(constants)]
    for index in range(first, stop):
        for candidate in range(len(expected)):
            expected[candidate] = constants[candidate]
        for entry in range(batch.context_spans[index, 0], batch.context_spans[index, 1]):
            row, value = weights[find(form.features, keys[entry])], values[entry]
            for candidate in range(len(expected)):
                expected[candidate] += value * row[candidate]
        keep_best(ranking, batch, index, expected)
