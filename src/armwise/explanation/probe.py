"""Ask any policy's models what-if questions, without taking a turn."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.engine.core import Engine
from armwise.features.encoder import Encoder, Features
from armwise.features.event import Event
from armwise.features.items import Items, close_item, copy_features
from armwise.features.keys import NOBODY
from armwise.models.base import Model, expected_reward, predict

Valued = Mapping[int, float]
"""Features' values by key."""


class Probe:
    """Hold the bandit's lock while using one: models share their working arrays."""

    def __init__(self, engine: Engine) -> None:
        self._event = Event(engine.encoder.names)
        weights = np.bincount(engine.plan.model_of, engine.mixer.weights)
        self._models = [(model, weight) for model, weight in zip(engine.models, weights, strict=True) if weight > 0]

    def offer(self, candidates: Sequence[tuple[int, Valued]]) -> None:
        """Set the candidates: each an id's key and its features."""
        event, items = self._event, Items()
        for key, features in candidates:
            start, listed = items.listed.count, items.listed
            listed.count += len(features)
            for name, values in (("keys", list(features)), ("values", list(features.values()))):
                listed.grow(name, listed.count)
                getattr(listed, name)[start : listed.count] = values
            close_item(items, key, start)
        event.items, event.count = items, len(candidates)
        event.keys, event.rows = np.array([key for key, _ in candidates]), np.arange(1, len(candidates) + 1)

    def expect(self, context: Valued, user: int = NOBODY) -> Floats:
        """Each candidate's expected reward."""
        event = self._event
        event.context.keys, event.context.values = np.array(list(context), np.int64), np.array(list(context.values()))
        event.context.count, event.user = len(context), user
        expected = np.zeros(event.count)
        for model, weight in self._models:
            _add_expected(model, event, weight, np.empty(event.count), np.empty(event.count), expected)
        return expected


def valued(described: msgspec.Raw | None, encoder: Encoder) -> Valued:
    """An item's packed features, by key."""
    features = Features()
    copy_features(Items.of({0: described}, encoder), 1, features)
    return dict(zip(features.keys[: features.count].tolist(), features.values.tolist(), strict=False))


@kernel
def _add_expected(model: Model, event: Event, weight: float, center: Floats, spread: Floats, out: Floats) -> None:
    predict(model, event, center, spread)
    for candidate in range(event.count):
        out[candidate] += weight * expected_reward(model.link, model.low, model.span, center[candidate])
