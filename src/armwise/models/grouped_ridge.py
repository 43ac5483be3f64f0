"""A ridge regression per user, whose covariance A⁻¹ = S Sᵀ is read as a matrix over item features.

A context crosses each item feature into a group of columns. One entry of the matrix then sums a whole block of
A⁻¹, since weighing the inside of a block would undo the cancellations that regression on a context relies on.

Forming the matrix costs d³. With many item features and no context it is therefore kept for each user and updated
in d².
"""

from typing import ClassVar

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Floats3, Ints
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, repeat, store, total
from armwise.compiled.table import find
from armwise.features.columns import Columns, enrol
from armwise.features.event import Event
from armwise.models.base import Model
from armwise.models.covariance import GAIN, Regressions, dot, update, widened

KEPT_ABOVE = 64  # item features
_DRIFT = 1e-12  # relative, on the diagonal; a kept row that has strayed further from S is formed anew


class GroupedRidge(Model):
    columns: Columns
    regressions: Regressions
    moments: Floats2  # by user: b
    groups: Ints  # by column: its item feature
    bases: Ints  # by item feature: its uncrossed column
    item_width: int
    crossings: Floats  # by column: the value of its context feature
    merged: Floats3  # by item feature: its rows of S, summed with the context and with b as weights
    formed: Floats2
    kept: Floats3  # by user: A⁻¹, with 0 on the diagonal of rows that must be formed first
    is_stale: Floats
    ones: Floats
    scratch: ClassVar[tuple[str, ...]] = ("crossings", "merged", "formed", "is_stale", "ones")

    def forget_row(self, row: int) -> None:
        self.moments[row], self.kept[row : row + 1] = 0, 0

    def widen(self, side: int) -> None:
        """Fit the arrays to the regressions' width, and to `side` item features."""
        width = self.regressions.weights.shape[1]
        self.moments, self.kept = widened(self.moments, width), widened(self.kept, side, side)
        self.crossings, self.merged = np.zeros(width), np.zeros((2, side, width))
        self.formed, self.is_stale, self.ones = np.zeros((side, side)), np.zeros(side), np.ones(side)


@inline
def has_context(model: GroupedRidge) -> bool:
    return model.item_width < model.columns.table.rows


@inline
def _is_kept(model: GroupedRidge) -> bool:
    return model.item_width > KEPT_ABOVE and not has_context(model)


@kernel
def enrol_grouped(model: GroupedRidge, event: Event, candidate: int) -> None:
    columns, known = model.columns, model.columns.table.rows
    enrol(columns, event, candidate)
    reserve(model, "groups", columns.table.rows)
    reserve(model, "bases", columns.table.rows)
    for column in range(known, columns.table.rows):
        if columns.sources[2 * column + 1] != 0:
            model.groups[column] = model.groups[find(columns.table, columns.sources[2 * column])]
        else:
            model.groups[column], model.bases[model.item_width] = model.item_width, column
            model.item_width += 1


@kernel
def split_row(model: GroupedRidge, x: Floats, item: Floats) -> None:
    """Pick the item's own features out of a crossed row, and read its context into `crossings`."""
    groups, bases, crossings = model.groups, model.bases, model.crossings
    for feature in range(model.item_width):
        item[feature] = x[bases[feature]]
    for column in range(model.columns.table.rows):
        if item[groups[column]] != 0.0:
            crossings[column] = x[column] / item[groups[column]]


@kernel
def _merge(model: GroupedRidge, user: int, weights: Floats, out: Floats2) -> None:
    """Sum the rows of S within each item feature's group."""
    root, width = model.regressions.roots[user], model.columns.table.rows
    for feature in range(model.item_width):
        for column in range(0, width, LANES):
            store(out, (feature, column), 0.0)
    for source in range(width):
        line, weight = out[model.groups[source]], weights[source]
        if weight != 0.0:
            for column in range(source // LANES * LANES, width, LANES):
                store(line, column, load(line, column) + load(root, (source, column)) * weight)


@kernel
def form(model: GroupedRidge, left: Floats2, right: Floats2, symmetric: bool, active: Floats, out: Floats2) -> None:
    """The active rows of left·rightᵀ. Each row of either is zero before its own number."""
    count = model.item_width
    for i in range(count):
        if active[i] == 0.0:
            continue
        stop = model.columns.table.rows
        while stop > i and left[i, stop - 1] == 0.0:
            stop -= 1
        for j in range(count):
            if symmetric and j < i and active[j] != 0.0:
                out[i, j] = out[j, i]
                continue
            sums = repeat(0.0)
            for column in range(max(i, j) // LANES * LANES, stop, LANES):
                sums += load(left, (i, column)) * load(right, (j, column))
            out[i, j] = total(sums)


@kernel
def _count_stale(model: GroupedRidge, kept: Floats2) -> int:
    stale = 0
    for i in range(model.item_width):
        model.is_stale[i] = kept[i, i] == 0.0
        stale += kept[i, i] == 0.0
    return stale


@kernel
def _mend(model: GroupedRidge, user: int, kept: Floats2) -> None:
    root, is_stale, count = model.regressions.roots[user], model.is_stale, model.item_width
    if _count_stale(model, kept) == 0:
        return
    form(model, root, root, True, is_stale, kept)
    for i in range(count):
        for j in range(count if is_stale[i] else 0):
            if not is_stale[j]:
                kept[j, i] = kept[i, j]


@inline
def turn_to(model: GroupedRidge, user: int) -> None:
    """Work out the part of `centre_terms` that all contexts share."""
    if has_context(model):
        _merge(model, user, model.moments[user], model.merged[1])


@inline
def centre_terms(model: GroupedRidge, user: int, active: Floats) -> tuple[Floats2, Floats]:
    """The active rows of A⁻¹, and b; or, with a context, of cᵀA⁻¹b by block, and ones."""
    if has_context(model):
        _merge(model, user, model.crossings, model.merged[0])
        form(model, model.merged[0], model.merged[1], False, active, model.formed)
        return model.formed, model.ones
    root, formed = model.regressions.roots[user], model.formed
    if not _is_kept(model) or user >= len(model.kept):
        form(model, root, root, True, active, formed)
    elif _count_stale(model, model.kept[user]) == 0:
        return model.kept[user], model.moments[user]
    else:
        # Others have brought new features. Only learning may write what is kept.
        for i in range(model.item_width):
            for column in range(0, model.item_width, LANES):
                store(formed, (i, column), load(model.kept, (user, i, column)))
        _mend(model, user, formed)
    return model.formed, model.moments[user]


@kernel
def regress(model: GroupedRidge, user: int, x: Floats, reward: float, exposure: float) -> None:
    regressions, width, moments = model.regressions, model.columns.table.rows, model.moments[user]
    if _is_kept(model):
        reserve(model, "kept", user + 1)
        _mend(model, user, model.kept[user])
    noise = update(regressions, user, x, width, reward / exposure, exposure)
    for column in range(width):
        moments[column] += reward * x[column]
    if not _is_kept(model):
        return
    root, kept, gain = regressions.roots[user], model.kept[user], regressions.work[GAIN]
    for i in range(width):
        if gain[i] != 0.0:
            share, start = gain[i] / noise, i // LANES * LANES
            for column in range(0, width, LANES):
                store(kept, (i, column), load(kept, (i, column)) - load(gain, column) * share)
            # Subtracting loses the precision that S keeps, once a feature is as large as a Unix time.
            variance = dot(root[i, start:], root[i, start:], width - start)
            if not abs(kept[i, i] - variance) <= _DRIFT * variance:
                kept[i, i] = 0.0
    _mend(model, user, kept)
