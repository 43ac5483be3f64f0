"""Ridge regression per action, per user, per cluster of users, or one for everybody."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from armwise.compiled.arrays import Floats, Ints
from armwise.compiled.calls import reserve
from armwise.compiled.dice import normal
from armwise.compiled.kernel import allocating_kernel, inline, kernel
from armwise.compiled.lanes import LANES, load, padded, repeat, total
from armwise.compiled.table import find
from armwise.features.columns import Columns, enrol, lay_out
from armwise.features.event import Event
from armwise.features.keys import id_key
from armwise.features.places import find_candidates
from armwise.models.base import Model, Setting
from armwise.models.clusters import Clusters, cluster_of
from armwise.models.covariance import (
    Regressions,
    dot,
    fade,
    open_regression,
    prefetch_small,
    prepare_work,
    project,
    require_fit,
    update,
    variances,
)

Scope = Literal["action", "user", "cluster", "global"]
_ACTION, _USER, _CLUSTER, _GLOBAL = range(4)
WEIGHT_DRAWS = 32
_AHEAD = 8  # candidates between a prefetch and its use


class Ridge(Model):
    scope: int
    forgetting: float
    draw_scale: float
    columns: Columns
    regressions: Regressions
    clusters: Clusters
    rows: Ints  # by candidate: its regression
    scratch = ("rows",)

    def forget_actions(self, keys: list[int]) -> None:
        for key in keys if self.scope == _ACTION else ():
            self.regressions.forget(key)

    def forget_user(self, key: int) -> None:
        self.clusters.forget(key)
        if self.scope == _USER:
            self.regressions.forget(key)


@dataclass(frozen=True)
class RidgeRecipe:
    """With `draw_scale`, the spread is each candidate's share of wins over draws of the shared weights."""

    ridge: float
    scope: Scope
    intercept: bool
    forgetting: float
    clusters: int
    draw_scale: float | None = None

    def build(self, setting: Setting) -> Model:
        return Ridge(
            _predict if self.draw_scale is None else _predict_by_draws,
            _learn,
            scope=get_args(Scope).index(self.scope),
            forgetting=self.forgetting,
            draw_scale=self.draw_scale or 0.0,
            columns=Columns(crossed=self.scope != "action", intercept=self.intercept),
            regressions=Regressions(self.ridge, "model" if self.scope == "global" else self.scope),
            clusters=Clusters(setting.graph if self.scope == "cluster" else None, self.clusters, setting.seed),
        )


@inline
def _owner(model: Ridge, event: Event, candidate: int) -> int:
    if model.scope == _ACTION:
        return int(event.keys[candidate])
    if model.scope == _USER:
        return event.user
    return id_key(cluster_of(model.clusters, event.user) + 1)


@kernel
def _predict_by_action(model: Ridge, event: Event, center: Floats, spread: Floats) -> None:
    """Write each laid-out candidate's mean and variance under its own regression."""
    regressions, matrix, width, count = model.regressions, model.columns.matrix, model.columns.table.rows, event.count
    reserve(model, "rows", count)
    roots, weights, rows = regressions.roots, regressions.weights, model.rows
    find_candidates(regressions.owners, event, rows)
    for candidate in range(count):
        row, x = rows[candidate], matrix[candidate]
        if row < 0:
            center[candidate], spread[candidate] = 0.0, dot(x, x, width) * (1.0 / regressions.ridge)
            continue
        if width <= LANES:
            prefetch_small(regressions, rows[min(candidate + _AHEAD, count - 1)], width)
            projected = repeat(0.0)
            for feature in range(width):
                projected += load(roots, (row, feature, 0)) * x[feature]
            spread[candidate] = total(projected * projected)
        else:
            spread[candidate] = project(roots[row], x, width, regressions.work[0])
        center[candidate] = dot(weights[row], x, width)


@kernel
def _predict(model: Ridge, event: Event, center: Floats, spread: Floats) -> None:
    columns, regressions, count = model.columns, model.regressions, event.count
    row, prior = find(regressions.owners, _owner(model, event, 0)), 1.0 / regressions.ridge
    prefetch_small(regressions, row, columns.table.rows)
    unknown = lay_out(columns, event, 0, count)
    matrix, novelty, width = columns.matrix, columns.novelty, columns.table.rows
    shared = model.scope != _ACTION
    require_fit(regressions, 1 if shared else count, width + unknown)
    prepare_work(regressions)
    if not shared:
        _predict_by_action(model, event, center, spread)
    elif row >= 0:
        variances(regressions.roots[row], matrix, count, width, spread)
        for candidate in range(count):
            center[candidate] = dot(regressions.weights[row], matrix[candidate], width)
    else:
        for candidate in range(count):
            center[candidate], spread[candidate] = 0.0, dot(matrix[candidate], matrix[candidate], width) * prior
    for candidate in range(count):
        spread[candidate] = math.sqrt(spread[candidate] + novelty[candidate] * prior)


@allocating_kernel
def _predict_by_draws(model: Ridge, event: Event, center: Floats, spread: Floats) -> None:
    _predict(model, event, center, spread)
    regressions, matrix, count, width = (
        model.regressions,
        model.columns.matrix,
        event.count,
        model.columns.table.rows,
    )
    row, prior = find(regressions.owners, _owner(model, event, 0)), 1.0 / math.sqrt(regressions.ridge)
    projected, noise, scores = (
        np.zeros((count, padded(width))),
        np.zeros(padded(width) + LANES),
        np.empty(count),
    )
    for candidate in range(count):
        spread[candidate] = 0.0
        if row >= 0:
            project(regressions.roots[row], matrix[candidate], width, projected[candidate])
        else:
            for column in range(width):
                projected[candidate, column] = matrix[candidate, column] * prior
    for _ in range(WEIGHT_DRAWS):
        for column in range(width):
            noise[column] = normal(event.dice)
        best, ties = -math.inf, 0
        for candidate in range(count):
            shift = dot(projected[candidate], noise, width)
            if model.columns.novelty[candidate] > 0.0:
                shift += math.sqrt(model.columns.novelty[candidate]) * prior * normal(event.dice)
            scores[candidate] = center[candidate] + model.draw_scale * shift
            best = max(best, scores[candidate])
        for candidate in range(count):
            ties += scores[candidate] == best
        for candidate in range(count):
            spread[candidate] += (scores[candidate] == best) / ties


@kernel
def _learn(model: Ridge, event: Event, candidate: int, reward: float, exposure: float) -> float:
    columns, regressions, owner = model.columns, model.regressions, _owner(model, event, candidate)
    unknown = lay_out(columns, event, candidate, candidate + 1)
    owners = regressions.owners.rows - regressions.owners.free + (find(regressions.owners, owner) < 0)
    require_fit(regressions, owners, columns.table.rows + unknown)
    if unknown > 0:
        enrol(columns, event, candidate)
    x, width = columns.matrix[candidate], columns.table.rows
    row = open_regression(regressions, owner, width)
    expected = dot(regressions.weights[row], x, width)
    if model.forgetting > 0.0:
        fade(regressions, row, width, model.forgetting)
    update(regressions, row, x, width, reward / exposure, exposure)
    return expected
