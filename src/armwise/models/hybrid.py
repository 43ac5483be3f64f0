"""HybridLinUCB's model: reward = z·β + x·θ, with β shared and a θ for each user or action.

This is Algorithm 2 of Li et al. (2010) without its inversions. Each owner also regresses z on x, giving G = A⁻¹B.
What x cannot explain, z − Gᵀx, is then one observation of β, with the owner's variance xᵀA⁻¹x as extra noise.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Floats3
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, padded, store
from armwise.compiled.table import find, row_of
from armwise.features.columns import Columns, enrol, lay_out
from armwise.features.event import Event
from armwise.features.keys import NOBODY
from armwise.models.base import Model, Setting
from armwise.models.budget import Budget, afford
from armwise.models.clusters import Embedding
from armwise.models.covariance import (
    GAIN,
    Regressions,
    add_forecasts,
    dot,
    open_regression,
    owners_with,
    update,
    widened,
)

LocalScope = Literal["user", "action"]


class Hybrid(Model):
    by_action: bool
    columns: Columns
    shared_columns: Columns
    embedding: Embedding
    regressions: Regressions
    shared: Regressions
    couplings: Floats3  # by owner: G
    budget: Budget
    remainders: Floats2  # by candidate: z − Gᵀx
    scratch = ("by_action", "budget", "remainders")

    def forget_actions(self, keys: list[int]) -> None:
        for key in keys if self.by_action else ():
            self._forget(key)

    def forget_user(self, key: int) -> None:
        self.embedding.forget(key)
        if not self.by_action:
            self._forget(key)

    def _forget(self, key: int) -> None:
        row = row_of(self.regressions.owners, key)
        if row >= 0:
            self.regressions.forget(key)
            self.couplings[row] = 0

    def fit_widths(self, shared_width: int) -> None:
        self.couplings = widened(self.couplings, self.regressions.weights.shape[1], shared_width)
        self.remainders = np.zeros((0, shared_width))


@dataclass(frozen=True)
class HybridRecipe:
    ridge: float
    scope: LocalScope
    embedding: int

    def build(self, setting: Setting) -> Model:
        return Hybrid(
            _predict,
            _learn,
            by_action=self.scope == "action",
            columns=Columns(crossed=self.scope != "action", intercept=True),
            shared_columns=Columns(crossed=True, intercept=True),
            embedding=Embedding(setting.graph, self.embedding, setting.seed),
            regressions=Regressions(self.ridge, self.scope),
            shared=Regressions(self.ridge, "model"),
            budget=Budget(
                f"hybrid_linucb's covariances, shared and for each {self.scope},",
                "use fewer features, or the policy auto, which keeps none",
            ),
        )


@inline
def _owner(model: Hybrid, event: Event, candidate: int) -> int:
    return int(event.keys[candidate]) if model.by_action else event.user


@inline
def _shared_width(model: Hybrid, unknown: int) -> int:
    return (model.shared_columns.table.rows + unknown) * int(model.embedding.places.shape[1])


@inline
def _crossed(model: Hybrid) -> Columns:
    """Where z is laid out. A user's x is crossed in the same way, and is laid out only once."""
    return model.shared_columns if model.by_action else model.columns


@inline
def _lay_out(model: Hybrid, event: Event, first: int, stop: int, owners: int) -> bool:
    """Returns whether some feature has no column yet."""
    unknown = lay_out(model.columns, event, first, stop)
    shared_unknown = lay_out(model.shared_columns, event, first, stop) if model.by_action else unknown
    width, shared_width = float(padded(model.columns.table.rows + unknown)), _shared_width(model, shared_unknown)
    afford(model.budget, owners * width * (width + shared_width) + float(shared_width) ** 2)
    return unknown + shared_unknown > 0


@inline
def _prepare(model: Hybrid, count: int) -> None:
    shared_width = model.shared.weights.shape[1]
    if model.remainders.shape[1] != shared_width or model.couplings.shape[1] != model.regressions.weights.shape[1]:
        call_python(model, "fit_widths", shared_width)
    reserve(model, "remainders", count)


@kernel
def _write_remainders(model: Hybrid, first: int, stop: int, row: int, place: Floats) -> None:
    """For a range of candidates that have one owner."""
    matrix, crossed, remainders, couplings = (
        model.columns.matrix,
        _crossed(model).matrix,
        model.remainders,
        model.couplings,
    )
    width, crossed_width, axes = model.columns.table.rows, model.shared_columns.table.rows, len(place)
    for candidate in range(first, stop):
        x, out = matrix[np.uint64(candidate)], remainders[np.uint64(candidate)]
        if axes == 1:
            for column in range(0, crossed_width, LANES):
                store(out, column, load(crossed, (candidate, column)))
        else:
            for column in range(crossed_width):
                for axis in range(axes):
                    out[column * axes + axis] = crossed[candidate, column] * place[axis]
        for feature in range(width if row >= 0 else 0):
            value = x[feature]
            if value != 0.0:
                for column in range(0, crossed_width * axes, LANES):
                    store(out, column, load(out, column) - load(couplings, (row, feature, column)) * value)


@kernel
def _predict(model: Hybrid, event: Event, center: Floats, spread: Floats) -> None:
    regressions, shared, count = model.regressions, model.shared, event.count
    _lay_out(model, event, 0, count, count if model.by_action else 1)
    _prepare(model, count)
    matrix, width, prior = model.columns.matrix, model.columns.table.rows, 1.0 / regressions.ridge
    place, reach = model.embedding.places[find(model.embedding.users, event.user)], 0.0
    for value in place:
        reach += value * value
    novelty, shared_novelty, step = model.columns.novelty, _crossed(model).novelty, 1 if model.by_action else count
    for candidate in range(count):
        center[candidate], spread[candidate] = 0.0, (novelty[candidate] + reach * shared_novelty[candidate]) * prior
    spread = spread[: 0 if event.means_only else count]
    for first in range(0, count, step):
        row = find(regressions.owners, _owner(model, event, first))
        _write_remainders(model, first, first + step, row, place)
        add_forecasts(regressions, row, matrix[first : first + step], width, center[first:], spread[first:])
    add_forecasts(
        shared, find(shared.owners, NOBODY), model.remainders[:count], _shared_width(model, 0), center, spread
    )
    for candidate in range(len(spread)):
        spread[candidate] = math.sqrt(spread[candidate])


@kernel
def _learn(model: Hybrid, event: Event, candidate: int, reward: float, exposure: float) -> float:
    regressions, shared, owner = model.regressions, model.shared, _owner(model, event, candidate)
    if _lay_out(model, event, candidate, candidate + 1, owners_with(regressions, owner)):
        enrol(model.columns, event, candidate)
        enrol(model.shared_columns, event, candidate)
    width, shared_width, target = model.columns.table.rows, _shared_width(model, 0), reward / exposure
    row = open_regression(regressions, owner, width)
    open_regression(shared, NOBODY, shared_width)
    _prepare(model, candidate + 1)
    reserve(model, "couplings", row + 1)
    x, remainder, coupling = model.columns.matrix[candidate], model.remainders[candidate], model.couplings[row]
    _write_remainders(
        model, candidate, candidate + 1, row, model.embedding.places[find(model.embedding.users, event.user)]
    )
    local = dot(regressions.weights[row], x, width)
    expected = local + dot(shared.weights[0], remainder, shared_width)
    noise = update(regressions, row, x, width, target, exposure)
    for feature in range(width):
        gain = regressions.work[GAIN, feature] / noise
        for column in range(0, shared_width if gain != 0.0 else 0, LANES):
            store(coupling, (feature, column), load(coupling, (feature, column)) + load(remainder, column) * gain)
    update(shared, 0, remainder, shared_width, target - local, 1.0 / noise)
    return expected
