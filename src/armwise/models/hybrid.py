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
    Regressions,
    dot,
    open_regression,
    owners_with,
    project,
    update,
    variances,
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
    projected: Floats
    scratch = ("by_action", "budget", "remainders", "projected")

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
        width, (_, rows, columns) = self.regressions.weights.shape[1], self.couplings.shape
        if (rows, columns) != (width, shared_width):
            self.couplings = np.pad(self.couplings, ((0, 0), (0, width - rows), (0, shared_width - columns)))
        self.remainders, self.projected = np.zeros((0, shared_width)), np.zeros(width)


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
def _lay_out(model: Hybrid, event: Event, first: int, stop: int, owners: int) -> bool:
    """Returns whether some feature has no column yet."""
    unknown, shared_unknown = (
        lay_out(model.columns, event, first, stop),
        lay_out(model.shared_columns, event, first, stop),
    )
    width, shared_width = float(padded(model.columns.table.rows + unknown)), _shared_width(model, shared_unknown)
    afford(model.budget, owners * width * (width + shared_width) + float(shared_width) ** 2)
    return unknown + shared_unknown > 0


@inline
def _prepare(model: Hybrid, count: int) -> None:
    shared_width = model.shared.weights.shape[1]
    if model.remainders.shape[1] != shared_width or len(model.projected) != model.regressions.weights.shape[1]:
        call_python(model, "fit_widths", shared_width)
    reserve(model, "remainders", count)


@kernel
def _write_remainder(model: Hybrid, candidate: int, row: int, place: Floats, out: Floats) -> None:
    x, crossed, width = model.columns.matrix[candidate], model.shared_columns.matrix[candidate], _shared_width(model, 0)
    for column in range(model.shared_columns.table.rows):
        for axis in range(len(place)):
            out[column * len(place) + axis] = crossed[column] * place[axis]
    if row >= 0:
        coupling = model.couplings[row]
        for feature in range(model.columns.table.rows):
            value = x[feature]
            if value != 0.0:
                for column in range(0, width, LANES):
                    store(out, column, load(out, column) - load(coupling, (feature, column)) * value)


@kernel
def _predict(model: Hybrid, event: Event, center: Floats, spread: Floats) -> None:
    regressions, shared, count = model.regressions, model.shared, event.count
    _lay_out(model, event, 0, count, count if model.by_action else 1)
    _prepare(model, count)
    width, shared_width, prior = model.columns.table.rows, _shared_width(model, 0), 1.0 / regressions.ridge
    place, remainders, reach = model.embedding.places[find(model.embedding.users, event.user)], model.remainders, 0.0
    for value in place:
        reach += value * value
    for candidate in range(count):
        row = find(regressions.owners, _owner(model, event, candidate))
        _write_remainder(model, candidate, row, place, remainders[candidate])
        center[candidate] = dot(shared.weights[0], remainders[candidate], shared_width) if shared_width else 0.0
        spread[candidate] = 0.0
    if shared_width:
        variances(shared.roots[0], remainders, count, shared_width, spread)
    for candidate in range(count):
        row, x = find(regressions.owners, _owner(model, event, candidate)), model.columns.matrix[candidate]
        novelty = model.columns.novelty[candidate] + reach * model.shared_columns.novelty[candidate]
        if row >= 0:
            center[candidate] += dot(regressions.weights[row], x, width)
            spread[candidate] += project(regressions.roots[row], x, width, model.projected)
        else:
            novelty += dot(x, x, width)
        spread[candidate] = math.sqrt(spread[candidate] + novelty * prior)


@kernel
def _learn(model: Hybrid, event: Event, candidate: int, reward: float, exposure: float) -> float:
    regressions, shared, owner = model.regressions, model.shared, _owner(model, event, candidate)
    if _lay_out(model, event, candidate, candidate + 1, owners_with(regressions, owner)):
        enrol(model.columns, event, candidate)
        enrol(model.shared_columns, event, candidate)
    width, shared_width, target = model.columns.table.rows, _shared_width(model, 0), reward / exposure
    row = open_regression(regressions, owner, width)
    open_regression(shared, NOBODY, shared_width)
    _prepare(model, 1)
    reserve(model, "couplings", row + 1)
    x, remainder, root = model.columns.matrix[candidate], model.remainders[0], regressions.roots[row]
    place = model.embedding.places[find(model.embedding.users, event.user)]
    _write_remainder(model, candidate, row, place, remainder)
    local = dot(regressions.weights[row], x, width)
    expected = local + dot(shared.weights[0], remainder, shared_width)
    noise = 1.0 / exposure + project(root, x, width, model.projected)
    coupling = model.couplings[row]
    for feature in range(width):
        gain = dot(root[feature], model.projected, width) / noise
        for column in range(0, shared_width, LANES):
            store(coupling, (feature, column), load(coupling, (feature, column)) + load(remainder, column) * gain)
    update(shared, 0, remainder, shared_width, target - local, 1.0 / noise)
    update(regressions, row, x, width, target, exposure)
    return expected
