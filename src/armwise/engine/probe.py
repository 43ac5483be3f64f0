"""Ask any policy's models what-if questions, without taking a turn."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.kernel import kernel
from armwise.engine.core import Engine
from armwise.features.batch import Batch, load_event
from armwise.features.event import Event
from armwise.features.items import Items
from armwise.models.base import Model, expected_reward, predict


def expected_rewards(engine: Engine, items: Items, events: int, **columns: Any) -> Floats2:
    """By event and candidate, for a `Batch`'s columns whose pools are of one size.

    Hold the bandit's lock meanwhile: models share their working arrays.
    """
    batch, event = Batch(events, items=items, names=engine.encoder.names, **columns), Event(engine.encoder.names)
    event.items, event.means_only = items, True
    expected = np.zeros((events, batch.pool_spans[0, 1] - batch.pool_spans[0, 0] if events else 0))
    center, spread = np.zeros((2, expected.shape[1]))
    for model, weight in zip(engine.models, np.bincount(engine.plan.model_of, engine.mixer.weights), strict=True):
        if weight > 0:
            _add_expected(model, event, batch, weight, center, spread, expected)
    return expected


def one_feature_each(keys: ArrayLike, values: ArrayLike) -> dict[str, Any]:
    """The columns of contexts that hold a single feature."""
    spans = np.arange(np.size(keys))[:, None] + np.arange(2)
    return {"context_spans": spans, "context_keys": keys, "context_values": values}


@kernel
def _add_expected(
    model: Model, event: Event, batch: Batch, weight: float, center: Floats, spread: Floats, out: Floats2
) -> None:
    for index in range(batch.size):
        load_event(event, batch, index)
        predict(model, event, center, spread)
        for candidate in range(event.count):
            out[index, candidate] += weight * expected_reward(model.link, model.low, model.span, center[candidate])
