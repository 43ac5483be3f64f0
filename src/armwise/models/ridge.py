"""Ridge regression per action, per user, per cluster of users, or one for everybody."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.dice import normal
from armwise.compiled.kernel import allocating_kernel, inline, kernel
from armwise.compiled.lanes import LANES, load, padded, repeat, total
from armwise.compiled.table import find
from armwise.features.columns import Columns, enrol, lay_out
from armwise.features.event import Event, any_features
from armwise.features.keys import id_key
from armwise.features.places import Places, find_candidates
from armwise.models.base import Model, Setting
from armwise.models.clusters import Clusters, cluster_of
from armwise.models.covariance import (
    PROJECTED,
    Regressions,
    add_forecasts,
    dot,
    fade,
    open_regression,
    owners_with,
    prefetch_small,
    prepare_work,
    project,
    require_fit,
    update,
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
    places: Places
    scratch = ("places",)

    @property
    def is_linear(self) -> bool:
        return self.scope in (_ACTION, _GLOBAL)

    def forget_actions(self, keys: list[int]) -> None:
        self.places.forget()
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
        shared = _predict_shared if self.draw_scale is None else _predict_by_draws
        return Ridge(
            _predict_by_action if self.scope == "action" else shared,
            _learn,
            scope=get_args(Scope).index(self.scope),
            forgetting=self.forgetting,
            draw_scale=self.draw_scale or 0.0,
            columns=Columns(crossed=self.scope != "action", intercept=self.intercept),
            regressions=Regressions(self.ridge, "model" if self.scope == "global" else self.scope),
            clusters=Clusters(setting.graph if self.scope == "cluster" else None, self.clusters, setting.seed),
            places=Places(),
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
    columns, regressions, count = model.columns, model.regressions, event.count
    # Where no item has features, the first candidate's row serves them all.
    step = int(any_features(event))
    unknown = lay_out(columns, event, 0, count if step else 1)
    matrix, novelty, width, prior = columns.matrix, columns.novelty, columns.table.rows, 1.0 / regressions.ridge
    require_fit(regressions, count, width + unknown)
    prepare_work(regressions)
    find_candidates(model.places, regressions.owners, event)
    roots, weights, rows = regressions.roots, regressions.weights, model.places.rows
    if event.means_only:
        for candidate in range(count):
            row = rows[candidate]
            center[candidate] = dot(weights[row], matrix[candidate * step], width) if row >= 0 else 0.0
        return
    for candidate in range(count):
        row, at = rows[candidate], np.uint64(candidate * step)
        if row < 0:
            mean, variance = 0.0, dot(matrix[at], matrix[at], width) * prior
        elif width <= LANES:
            prefetch_small(roots, weights, rows[np.uint64(min(candidate + _AHEAD, count - 1))], width)
            projected = repeat(0.0)
            for feature in range(width):
                projected += load(roots, (row, feature, 0)) * matrix[at, feature]
            mean, variance = total(load(weights, (row, 0)) * load(matrix, (at, 0))), total(projected * projected)
        else:
            mean = dot(weights[row], matrix[at], width)
            variance = project(roots[row], matrix[at], width, regressions.work[PROJECTED])
        center[candidate], spread[candidate] = mean, variance + novelty[at] * prior
    for candidate in range(count):
        spread[candidate] = math.sqrt(spread[candidate])


@kernel
def _predict_shared(model: Ridge, event: Event, center: Floats, spread: Floats) -> None:
    columns, regressions, count = model.columns, model.regressions, event.count
    row, width = find(regressions.owners, _owner(model, event, 0)), columns.table.rows
    prefetch_small(regressions.roots, regressions.weights, row, width)
    require_fit(regressions, 1, width + lay_out(columns, event, 0, count))
    novelty, prior = columns.novelty, 1.0 / regressions.ridge
    for candidate in range(count):
        center[candidate], spread[candidate] = 0.0, novelty[candidate] * prior
    spread = spread[: 0 if event.means_only else count]
    add_forecasts(regressions, row, columns.matrix[:count], width, center, spread)
    for candidate in range(len(spread)):
        spread[candidate] = math.sqrt(spread[candidate])


@allocating_kernel
def _predict_by_draws(model: Ridge, event: Event, center: Floats, spread: Floats) -> None:
    _predict_shared(model, event, center, spread)
    if event.means_only:
        return
    regressions, matrix, count, width = model.regressions, model.columns.matrix, event.count, model.columns.table.rows
    row, prior = find(regressions.owners, _owner(model, event, 0)), 1.0 / math.sqrt(regressions.ridge)
    projected, noise, scores = np.zeros((count, padded(width))), np.zeros(padded(width)), np.empty(count)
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
    require_fit(regressions, owners_with(regressions, owner), columns.table.rows + unknown)
    if unknown > 0:
        enrol(columns, event, candidate)
    x, width = columns.matrix[candidate], columns.table.rows
    row = open_regression(regressions, owner, width)
    expected = dot(regressions.weights[row], x, width)
    if model.forgetting > 0.0:
        fade(regressions, row, width, model.forgetting)
    update(regressions, row, x, width, reward / exposure, exposure)
    return expected
