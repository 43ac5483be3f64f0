"""Each action's trials and total reward: all that policies without context need."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.table import Table, find, find_or_add, remove
from armwise.features.event import Event
from armwise.features.keys import key_of
from armwise.features.places import Places, find_candidates
from armwise.models.base import Model, Setting

_UNTRIED = 1e150  # beats any reward, and stays finite when scaled


class Counts(Model):
    actions: Table
    totals: Floats2  # by action: trials, reward
    trials: float
    favourite: int
    places: Places
    scratch: ClassVar[tuple[str, ...]] = ("places",)

    def __init__(self, predict: Callable[..., None], learn: Callable[..., float], **fields: Any) -> None:
        super().__init__(predict, learn, actions=Table(), places=Places(), totals=np.zeros((0, 2)), **fields)

    def forget_actions(self, keys: list[int]) -> None:
        self.places.forget()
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
def mean_reward(model: Counts, key: int) -> float:
    row = find(model.actions, key)
    return float(model.totals[row, 1] / model.totals[row, 0]) if row >= 0 and model.totals[row, 0] > 0 else 0.0


@kernel
def _gather(model: Counts, event: Event, rewards: Floats, trials: Floats) -> None:
    """Copy out each candidate's totals, so that the arithmetic on them runs in vector registers."""
    find_candidates(model.places, model.actions, event)
    rows, totals = model.places.rows, model.totals
    for candidate in range(event.count):
        row = rows[candidate]
        trials[candidate], rewards[candidate] = (totals[row, 0], totals[row, 1]) if row >= 0 else (0.0, 0.0)


@kernel
def _predict_bound(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    _gather(model, event, center, spread)
    doubled_log = 2.0 * math.log(max(model.trials, 1.0))
    for candidate in range(event.count):
        trials = spread[candidate]
        center[candidate] = center[candidate] / trials if trials > 0 else 0.0
        spread[candidate] = math.sqrt(doubled_log / trials) if trials > 0 else _UNTRIED


@kernel
def _predict_beta(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    _gather(model, event, center, spread)
    for candidate in range(event.count):
        spread[candidate] = max(spread[candidate], center[candidate]) + 2.0
        center[candidate] = (center[candidate] + 1.0) / spread[candidate]


@kernel
def _predict_chances(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    _gather(model, event, center, spread)
    keys, favourite = event.keys, model.favourite
    for candidate in range(event.count):
        center[candidate] = center[candidate] / spread[candidate] if spread[candidate] > 0 else 0.0
        spread[candidate] = keys[candidate] == favourite


@kernel
def learn_counts(model: Counts, event: Event, candidate: int, reward: float, exposure: float) -> float:
    expected = mean_reward(model, event.keys[candidate])
    row = find_or_add(model.actions, event.keys[candidate])
    reserve(model, "totals", row + 1)
    model.totals[row, 0] += exposure
    model.totals[row, 1] += reward
    model.trials += exposure
    return expected
