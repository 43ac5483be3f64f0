"""Each action's trials and total reward: all that policies without context need."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.table import Table, find, find_or_add, remove
from armwise.features.event import Event
from armwise.features.keys import key_of
from armwise.models.base import Model, Setting

_UNTRIED = 1e150  # beats any reward, and stays finite when scaled


class Counts(Model):
    actions: Table
    totals: Floats2  # by action: trials, reward
    trials: float
    favourite: int

    def __init__(self, predict: Callable[..., None], learn: Callable[..., float], **fields: Any) -> None:
        super().__init__(predict, learn, actions=Table(), totals=np.zeros((0, 2)), **fields)

    def forget_actions(self, keys: list[int]) -> None:
        rows = [remove(self.actions, key) for key in keys]
        self.totals[[row for row in rows if row >= 0]] = 0


@dataclass(frozen=True)
class CountsRecipe:
    """`spread` is what the explorer gets beside each mean."""

    spread: Literal["hoeffding", "beta", "chances"]
    favourite: str | int | None = None

    def build(self, setting: Setting) -> Model:
        predict = {"hoeffding": _predict_bound, "beta": _predict_beta, "chances": _predict_chances}[self.spread]
        return Counts(predict, learn_counts, favourite=0 if self.favourite is None else key_of(self.favourite))


@inline
def _totals(model: Counts, key: int) -> tuple[float, float]:
    row = find(model.actions, key)
    return (model.totals[row, 0], model.totals[row, 1]) if row >= 0 else (0.0, 0.0)


@inline
def mean_reward(model: Counts, key: int) -> float:
    trials, reward = _totals(model, key)
    return reward / trials if trials > 0 else 0.0


@kernel
def _predict_bound(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    doubled_log = 2.0 * math.log(max(model.trials, 1.0))
    for candidate in range(event.count):
        trials, reward = _totals(model, event.keys[candidate])
        center[candidate] = reward / trials if trials > 0 else 0.0
        spread[candidate] = math.sqrt(doubled_log / trials) if trials > 0 else _UNTRIED


@kernel
def _predict_beta(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    for candidate in range(event.count):
        trials, clicks = _totals(model, event.keys[candidate])
        spread[candidate] = max(trials, clicks) + 2.0
        center[candidate] = (clicks + 1.0) / spread[candidate]


@kernel
def _predict_chances(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    for candidate in range(event.count):
        center[candidate] = mean_reward(model, event.keys[candidate])
        spread[candidate] = event.keys[candidate] == model.favourite


@kernel
def learn_counts(model: Counts, event: Event, candidate: int, reward: float, exposure: float) -> float:
    expected = mean_reward(model, event.keys[candidate])
    row = find_or_add(model.actions, event.keys[candidate])
    reserve(model, "totals", row + 1)
    model.totals[row, 0] += exposure
    model.totals[row, 1] += reward
    model.trials += exposure
    return expected
