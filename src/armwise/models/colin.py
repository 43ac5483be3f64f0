"""CoLin's model (Wu et al. 2016): ridge regression on w ⊗ x, where w is a cluster's column of the friend graph.

It is kept in terms of the weights that each cluster ends up with, Θw. Their prior covariance is WᵀW ⊗ I / ridge,
and an event touches one block of them, so choosing reads only that block of the covariance's square root.
"""

import math
from dataclasses import dataclass

import numpy as np

from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, padded, repeat, store
from armwise.features.columns import Columns, enrol, lay_out
from armwise.features.event import Event
from armwise.models.base import Model, Setting
from armwise.models.budget import Budget, afford
from armwise.models.clusters import Clusters, cluster_of, influence_of
from armwise.models.covariance import widened


class Collaborative(Model):
    columns: Columns
    clusters: Clusters
    prior_root: Floats2  # lower triangular L, with LᵀL = WᵀW / ridge
    root: Floats2  # lower triangular L, with covariance LᵀL; by cluster, then feature
    weights: Floats2  # by cluster
    budget: Budget
    gain: Floats
    across: Floats2  # by feature: its value for eight candidates; then their means and their variances
    scratch = ("budget", "gain", "across")

    def forget_user(self, key: int) -> None:
        self.clusters.forget(key)

    def widen(self, width: int) -> None:
        count, old = self.weights.shape
        width = max(width, old + old // 8)
        starts = np.arange(count) * width
        root, kept = np.zeros((count * width, padded(count * width))), (starts[:, None] + np.arange(old)).ravel()
        root[np.ix_(kept, kept)] = self.root[:, : len(kept)]
        for feature in range(old, width):
            root[np.ix_(starts + feature, starts + feature)] = self.prior_root
        self.root, self.weights = root, widened(self.weights, width)


@dataclass(frozen=True)
class CoLinRecipe:
    ridge: float
    clusters: int

    def build(self, setting: Setting) -> Model:
        clusters = Clusters(setting.graph, self.clusters, setting.seed)
        model = Collaborative(
            _predict,
            _learn,
            columns=Columns(crossed=True, intercept=True),
            clusters=clusters,
            budget=Budget("colin's covariance of every feature in every cluster", "use fewer clusters or features"),
            across=np.zeros((0, LANES)),
        )
        if setting.graph is not None:
            # QR with both axes reversed gives a lower triangle, and copes with clusters whose columns are equal.
            upper = np.linalg.qr(influence_of(clusters, setting.graph)[:, ::-1], mode="r")
            model.prior_root, model.weights = np.flip(upper) / math.sqrt(self.ridge), np.zeros((len(upper), 0))
        return model


@inline
def _lay_out(model: Collaborative, event: Event, first: int, stop: int) -> int:
    unknown = lay_out(model.columns, event, first, stop)
    afford(model.budget, float(len(model.weights) * (model.columns.table.rows + unknown)) ** 2)
    return unknown


@inline
def _product(line: Floats, x: Floats, width: int) -> float:
    result = 0.0
    for feature in range(width):
        result += line[feature] * x[feature]
    return result


@kernel
def _predict(model: Collaborative, event: Event, center: Floats, spread: Floats) -> None:
    count, cluster = event.count, cluster_of(model.clusters, event.user)
    _lay_out(model, event, 0, count)
    width, start = model.columns.table.rows, cluster * model.weights.shape[1]
    reserve(model, "across", width + 2)
    matrix, root, across, prior = model.columns.matrix, model.root, model.across, 0.0
    for other in range(len(model.prior_root)):
        prior += model.prior_root[other, cluster] ** 2
    weights, novelty, last = model.weights[cluster], model.columns.novelty, len(root) - 1
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for feature in range(width):
            for lane in range(lanes):
                across[feature, lane] = matrix[np.uint64(first + lane), feature]
        mean = variance = repeat(0.0)
        for feature in range(width):
            mean += load(across, (feature, 0)) * weights[feature]
        # Each row is one serial sum, so four run together.
        for row in range(start, 0 if event.means_only else len(root), 4):
            a, b = np.uint64(row), np.uint64(min(row + 1, last))
            c, d = np.uint64(min(row + 2, last)), np.uint64(min(row + 3, last))
            fa = fb = fc = fd = repeat(0.0)
            for feature in range(min(width, row - start + 4)):
                values, column = load(across, (feature, 0)), np.uint64(start + feature)
                fa, fb = fa + values * root[a, column], fb + values * root[b, column]
                fc, fd = fc + values * root[c, column], fd + values * root[d, column]
            variance += fa * fa + fb * fb * int(row < last)
            variance += fc * fc * int(row + 1 < last) + fd * fd * int(row + 2 < last)
        store(across, (width, 0), mean)
        store(across, (width + 1, 0), variance)
        for lane in range(lanes):
            at = np.uint64(first + lane)
            center[at], spread[at] = across[width, lane], across[width + 1, lane]
    for candidate in range(count):
        spread[candidate] = math.sqrt(spread[candidate] + novelty[candidate] * prior)


@kernel
def _learn(model: Collaborative, event: Event, candidate: int, reward: float, exposure: float) -> float:
    if _lay_out(model, event, candidate, candidate + 1) > 0:
        enrol(model.columns, event, candidate)
    width, cluster = model.columns.table.rows, cluster_of(model.clusters, event.user)
    if model.weights.shape[1] < width:
        call_python(model, "widen", width)
    reserve(model, "gain", model.root.shape[1])
    x, root, weights, gain = model.columns.matrix[candidate], model.root, model.weights, model.gain
    start, before = cluster * weights.shape[1], 1.0 / exposure
    for column in range(root.shape[1]):
        gain[column] = 0.0
    # Carlson's update as in `covariance.update`, transposed: at this size whole rows must go through the lanes.
    for row in range(start, len(root)):
        line = root[row]
        projected = _product(line[start:], x, width)
        if projected != 0.0:
            after = before + projected * projected
            scale = 1.0 / math.sqrt(before * after)
            keep, mix, before = before * scale, projected * scale, after
            for column in range(0, row + 1, LANES):
                old, gained = load(line, column), load(gain, column)
                store(line, column, old * keep - gained * mix)
                store(gain, column, gained + old * projected)
    expected = _product(weights[cluster], x, width)
    step = (reward / exposure - expected) / before
    for other in range(len(weights)):
        for feature in range(width):
            weights[other, feature] += gain[other * weights.shape[1] + feature] * step
    return expected
