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
    summaries: Floats2  # by action: the mean reward and 1/√trials, which would be most of a prediction's cost
    summarised: float  # the trials that they stand for
    scratch: ClassVar[tuple[str, ...]] = ("places", "summaries", "summarised")

    def __init__(self, predict: Callable[..., None], learn: Callable[..., float], **fields: Any) -> None:
        super().__init__(predict, learn, actions=Table(), places=Places(), **fields)
        self.totals, self.summaries = np.zeros((0, 2)), np.zeros((0, 2))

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
def _summarise(model: Counts, first: int, stop: int) -> None:
    reserve(model, "summaries", stop)
    for row in range(first, stop):
        trials = model.totals[row, 0]
        mean, root = (model.totals[row, 1] / trials, 1.0 / math.sqrt(trials)) if trials > 0 else (0.0, 0.0)
        model.summaries[row, 0], model.summaries[row, 1] = mean, root
    model.summarised = model.trials


@inline
def _look_up(model: Counts, event: Event) -> None:
    if model.summarised != model.trials:
        _summarise(model, 0, model.actions.rows)
    find_candidates(model.places, model.actions, event)


@kernel
def _predict_bound(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    _look_up(model, event)
    rows, summaries, reach = model.places.rows, model.summaries, math.sqrt(2.0 * math.log(max(model.trials, 1.0)))
    for candidate in range(event.count):
        row = rows[candidate]
        center[candidate], spread[candidate] = (
            (summaries[row, 0], reach * summaries[row, 1]) if row >= 0 else (0.0, _UNTRIED)
        )


@kernel
def _predict_beta(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    _look_up(model, event)
    rows, totals = model.places.rows, model.totals
    for candidate in range(event.count):
        row = rows[candidate]
        trials, clicks = (totals[row, 0], totals[row, 1]) if row >= 0 else (0.0, 0.0)
        spread[candidate] = max(trials, clicks) + 2.0
        center[candidate] = (clicks + 1.0) / spread[candidate]


@kernel
def _predict_chances(model: Counts, event: Event, center: Floats, spread: Floats) -> None:
    _look_up(model, event)
    rows, summaries, keys, favourite = model.places.rows, model.summaries, event.keys, model.favourite
    for candidate in range(event.count):
        center[candidate] = summaries[rows[candidate], 0] if rows[candidate] >= 0 else 0.0
    for candidate in range(event.count):
        spread[candidate] = keys[candidate] == favourite


@kernel
def learn_counts(model: Counts, event: Event, candidate: int, reward: float, exposure: float) -> float:
    expected = mean_reward(model, event.keys[candidate])
    row = find_or_add(model.actions, event.keys[candidate])
    reserve(model, "totals", row + 1)
    model.totals[row, 0] += exposure
    model.totals[row, 1] += reward
    is_summarised = model.summarised == model.trials
    model.trials += exposure
    if is_summarised:
        _summarise(model, row, row + 1)
    return expected
