"""Ridge regressions kept as a triangular square root S of the covariance (P = S Sᵀ) and weights θ.

Updating S (Carlson 1973) instead of P keeps every variance positive, and keeps its precision when
features differ in size as much as a Unix time and an indicator do.
"""

import math

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Floats3
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, padded, prefetch, repeat, store, total
from armwise.compiled.memory import memory_limit, require_room
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find, remove

PROJECTED, _KEEP, _MIX, GAIN, _UNIT, _WORK = range(6)  # rows of `work`; the first is Sᵀx, and GAIN is Px
_TOGETHER = 5  # candidates that share each load of S; their sums just fit the vector registers


def widened(array: Floats, *row_shape: int) -> Floats:
    """An array whose rows are padded with zeros to a shape; the same one if they have it."""
    more = [(0, wanted - held) for wanted, held in zip(row_shape, array.shape[1:], strict=True)]
    return array if array.shape[1:] == row_shape else np.pad(array, [(0, 0), *more])


class Regressions(State):
    """One regression per owner: an action, a user or a cluster."""

    ridge: float
    owners: Table
    roots: Floats3  # by owner: S, upper triangular
    weights: Floats2  # by owner: θ
    work: Floats2
    bytes_allowed: int
    wanted_owners: int
    owner_name: str
    scratch = ("ridge", "work", "bytes_allowed", "wanted_owners")

    def __init__(self, ridge: float, owner_name: str) -> None:
        super().__init__(ridge=ridge, owners=Table(), bytes_allowed=memory_limit(), owner_name=owner_name)

    def widen(self, width: int) -> None:
        old = self.roots.shape[1]
        width = padded(max(width, old + old // 8))
        roots = widened(self.roots, width, width)
        roots[:, range(old, width), range(old, width)] = self.ridge**-0.5
        self.roots, self.weights = roots, widened(self.weights, width)

    def fit_work(self, width: int) -> None:
        self.work = np.zeros((_WORK, width))

    def refuse(self, width: int) -> None:
        require_room(
            8 * self.wanted_owners * padded(width) ** 2,
            f"a covariance of {width:,} features for each of {self.wanted_owners:,} {self.owner_name}s",
            "use the policy auto, which keeps none, or scope=global, which keeps one",
        )

    def forget(self, key: int) -> None:
        row = remove(self.owners, key)
        if row >= 0:
            self.roots[row], self.weights[row] = 0, 0


@inline
def require_fit(regressions: Regressions, owners: int, width: int) -> None:
    """Refuse a model that would grow too large, before any of it is allocated."""
    if 8.0 * owners * padded(width) ** 2 > regressions.bytes_allowed:
        regressions.wanted_owners = owners
        call_python(regressions, "refuse", width)


@inline
def owners_with(regressions: Regressions, key: int) -> int:
    """How many regressions there are once this owner has one."""
    return regressions.owners.rows - regressions.owners.free + (find(regressions.owners, key) < 0)


@kernel
def open_regression(regressions: Regressions, key: int, width: int) -> int:
    """The row of an owner's regression, made or widened as needed."""
    if regressions.weights.shape[1] < max(width, 1):
        call_python(regressions, "widen", max(width, 1))
    prepare_work(regressions)
    row = find(regressions.owners, key)
    if row < 0:
        reserve(regressions, "roots", regressions.owners.rows + 1)
        reserve(regressions, "weights", regressions.owners.rows + 1)
        row = add(regressions.owners, key)
        for column in range(regressions.weights.shape[1]):
            regressions.roots[row, column, column] = 1.0 / math.sqrt(regressions.ridge)
    return row


@inline
def prefetch_small(roots: Floats3, weights: Floats2, row: int, width: int) -> None:
    """Start loading a regression that is small enough for its cache misses to be most of its cost."""
    for column in range(0, width if row >= 0 and width <= 4 * LANES else 0, LANES):
        prefetch(weights, (row, column))
        for feature in range(min(column + LANES, width)):
            prefetch(roots, (row, feature, column))


@inline
def dot(left: Floats, right: Floats, width: int) -> float:
    """A product of two zero-padded vectors."""
    sums = repeat(0.0)
    for column in range(0, width, LANES):
        sums += load(left, column) * load(right, column)
    return total(sums)


@kernel
def project(root: Floats2, x: Floats, width: int, out: Floats) -> float:
    """Write Sᵀx and return its squared length, which is the variance xᵀPx."""
    for column in range(0, width, LANES):
        store(out, column, 0.0)
    # Non-zero features are taken four at a time, to pass over `out` a quarter as often.
    a = b = c = held = 0
    for feature in range(width):
        if x[feature] == 0.0:
            continue
        held += 1
        if held < 4:
            a, b, c = b, c, feature
            continue
        xa, xb, xc, xd, held = x[a], x[b], x[c], x[feature], 0
        for column in range(a // LANES * LANES, width, LANES):
            sums = load(root, (a, column)) * xa + load(root, (b, column)) * xb + load(root, (c, column)) * xc
            store(out, column, load(out, column) + sums + load(root, (feature, column)) * xd)
    for _ in range(held):
        for column in range(c // LANES * LANES, width, LANES):
            store(out, column, load(out, column) + load(root, (c, column)) * x[c])
        b, c = a, b
    return dot(out, out, width)


@kernel
def _add_variances(root: Floats2, matrix: Floats2, width: int, out: Floats) -> None:
    count, last = len(matrix), len(matrix) - 1
    for first in range(0, count, _TOGETHER):
        b, c, d, e = min(first + 1, last), min(first + 2, last), min(first + 3, last), min(first + 4, last)
        x0, x1, x2, x3, x4 = matrix[first], matrix[b], matrix[c], matrix[d], matrix[e]
        v0 = v1 = v2 = v3 = v4 = repeat(0.0)
        for column in range(0, width, LANES):
            f0 = f1 = f2 = f3 = f4 = repeat(0.0)
            for feature in range(min(column + LANES, width)):
                s = load(root, (feature, column))
                f0 += s * x0[feature]
                f1 += s * x1[feature]
                f2 += s * x2[feature]
                f3 += s * x3[feature]
                f4 += s * x4[feature]
            v0, v1, v2, v3, v4 = v0 + f0 * f0, v1 + f1 * f1, v2 + f2 * f2, v3 + f3 * f3, v4 + f4 * f4
        sums = out[first] + total(v0), out[b] + total(v1), out[c] + total(v2), out[d] + total(v3), out[e] + total(v4)
        out[first], out[b], out[c], out[d], out[e] = sums


@inline
def prepare_work(regressions: Regressions) -> None:
    if regressions.work.shape[1] != regressions.weights.shape[1]:
        call_python(regressions, "fit_work", regressions.weights.shape[1])


@kernel
def add_forecasts(
    regressions: Regressions, row: int, matrix: Floats2, width: int, means: Floats, variances: Floats
) -> None:
    """Add θ·x and xᵀPx for each row x of a matrix, under one regression, or under the prior if `row` is -1.

    `variances` is empty if none are wanted.
    """
    wanted = min(len(matrix), len(variances))
    if row < 0:
        prior = 1.0 / regressions.ridge
        for at in range(wanted):
            variances[at] += dot(matrix[at], matrix[at], width) * prior
        return
    prepare_work(regressions)
    root, weights = regressions.roots[row], regressions.weights[row]
    for at in range(len(matrix)):
        means[at] += dot(weights, matrix[at], width)
    if wanted > 2:
        _add_variances(root, matrix, width, variances)
        return
    for at in range(wanted):
        variances[at] += project(root, matrix[at], width, regressions.work[PROJECTED])


@kernel
def update(regressions: Regressions, row: int, x: Floats, width: int, target: float, weight: float) -> float:
    """Add one weighted observation: A += weight·xxᵀ, b += weight·target·x.

    Returns the target's variance 1/weight + xᵀPx, and leaves Px in `work[GAIN]`, both as they were before.
    """
    project(regressions.roots[row], x, width, regressions.work[PROJECTED])
    return update_projected(regressions, row, x, width, target, weight)


@kernel
def update_projected(regressions: Regressions, row: int, x: Floats, width: int, target: float, weight: float) -> float:
    """`update`, for a caller that has just projected x into `work[PROJECTED]`."""
    root, weights, work = regressions.roots[row], regressions.weights[row], regressions.work
    f, keep, mix, gains = work[PROJECTED], work[_KEEP], work[_MIX], work[GAIN]
    before = 1.0 / weight
    for column in range(width):
        keep[column] = before
        before += f[column] * f[column]
    for column in range(width):
        scale = 1.0 / math.sqrt(keep[column] * (keep[column] + f[column] * f[column]))
        keep[column] *= scale
        mix[column] = f[column] * scale
    step = (target - dot(weights, x, width)) / before
    # Each row is one serial sum, so four run together. Padding rows and the lower triangle stay as they are.
    for first in range(0, width, 4):
        a, b, c, d = root[first], root[first + 1], root[first + 2], root[first + 3]
        gain_a = gain_b = gain_c = gain_d = 0.0
        for column in range(np.uint64(first), np.uint64(width)):
            kept, mixed, weight = keep[column], mix[column], f[column]
            a[column], gain_a = kept * a[column] - mixed * gain_a, gain_a + a[column] * weight
            b[column], gain_b = kept * b[column] - mixed * gain_b, gain_b + b[column] * weight
            c[column], gain_c = kept * c[column] - mixed * gain_c, gain_c + c[column] * weight
            d[column], gain_d = kept * d[column] - mixed * gain_d, gain_d + d[column] * weight
        for offset, gain in enumerate((gain_a, gain_b, gain_c, gain_d)):
            weights[first + offset] += gain * step
            gains[first + offset] = gain
    return before


@kernel
def fade(regressions: Regressions, row: int, width: int, forgetting: float) -> None:
    """Weaken the past towards the prior: A ← (1 − f)A + f·ridge·I and b ← (1 − f)b."""
    root, unit, scale = regressions.roots[row], regressions.work[_UNIT], 1.0 / math.sqrt(1.0 - forgetting)
    for feature in range(width):
        for column in range(feature, width):
            root[feature, column] *= scale
    for feature in range(width):
        unit[feature] = 1.0
        update(regressions, row, unit, width, 0.0, forgetting * regressions.ridge)
        unit[feature] = 0.0
