"""Find the cells of one shown action's pairs, and move them by its outcome."""

import numpy as np

from armwise.compiled.arrays import Singles2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, Lanes, larger, load, prefetch, store
from armwise.compiled.table import find
from armwise.features.encoder import Features
from armwise.models.auto.pairs import Side, Terms, Weights, find_rows, kind_of, part_of, summarise_row, summary
from armwise.models.grid import (
    CAPACITY,
    CELL,
    COLUMN,
    FILLED,
    START,
    add_cell,
    add_row,
    count_use,
    entry_of,
    find_cell,
    prune,
)


@kernel
def _open_cells(side: Side, weights: Weights, terms: Terms, term: int, rights: Features) -> None:
    """Make a term's row, and the cells that it lacks."""
    grid, key, group = weights.grid, terms.features.keys[term], terms.groups[term]
    row = find(grid.rows, key)
    side.rows[term] = row = row if row >= 0 else add_row(grid, key)
    reserve(weights, "groups", row + 1)
    weights.groups[row] = group
    capacity = grid.heads[row, CAPACITY] if grid.heads[row, FILLED] else 0
    for column in rights.keys[: rights.count]:
        if find_cell(grid, row, column) < 0:
            cell = add_cell(grid, row, column)
            store(grid.cells, (cell, LANES), load(side.priors, (kind_of(side, group, column), 0)))
    if grid.heads[row, CAPACITY] != capacity:
        summarise_row(side, weights, row)


@kernel
def _list_cells(side: Side, weights: Weights, terms: Terms, rights: Features, first: int, stop: int) -> int:
    """Note the pairs of the terms from `first` on. Returns the first term that lacks a cell, or `stop`."""
    heads, entries, cells, rows = weights.grid.heads, weights.grid.entries, weights.grid.cells, side.rows
    values, groups, touched, pair_values = terms.features.values, terms.groups, side.touched, side.touched_values
    columns, right_values, count = rights.keys, rights.values, rights.count
    for term in range(first, stop):
        row = rows[term]
        if row < 0:
            return term
        start, capacity = heads[row, START], heads[row, CAPACITY]
        for right in range(count):
            at, entry = np.uint64(term * count + right), np.uint64(entry_of(entries, start, capacity, columns[right]))
            if entries[entry, COLUMN] != columns[right] + 1:
                return term
            prefetch(cells, (entries[entry, CELL], 0))
            touched[at, 0], touched[at, 1] = entry, entries[entry, CELL]
            touched[at, 2], pair_values[at] = (
                kind_of(side, groups[term], columns[right]),
                values[term] * right_values[right],
            )
        count_use(heads, row)
    return stop


@kernel
def touch(side: Side, terms: Terms, rights: Features, belief: Singles2) -> None:
    """List, and make where new, the cells of all pairs; `rights` holds columns. Adds their sums to `belief`."""
    prune(side.shared.grid)
    find_rows(side, terms)
    side.shared_touches, side.touches = terms.shared * rights.count, terms.features.count * rights.count
    reserve(side, "touched", side.touches)
    reserve(side, "touched_values", side.touches)
    for is_personal in range(2):
        weights, term, stop = part_of(side, is_personal, terms.shared, terms.features.count)
        while term < stop:
            term = _list_cells(side, weights, terms, rights, term, stop)
            if term < stop:
                _open_cells(side, weights, terms, term, rights)
    mean, variance, touched, values = load(belief, (0, 0)), load(belief, (1, 0)), side.touched, side.touched_values
    for is_personal in range(2):
        weights, first, stop = part_of(side, is_personal, side.shared_touches, side.touches)
        cells = weights.grid.cells
        for at in range(np.uint64(first), np.uint64(stop)):
            mean += load(cells, (touched[at, 1], 0)) * values[at]
            variance += load(cells, (touched[at, 1], LANES)) * (values[at] * values[at])
    store(belief, (0, 0), mean)
    store(belief, (1, 0), variance)


@inline
def moved(mean: Lanes, variance: Lanes, value: float, steps: Singles2) -> tuple[Lanes, Lanes]:
    """One weight after an event; `steps` holds each lane's g and h."""
    gain = variance * value
    return mean + gain * load(steps, (0, 0)), larger(variance - gain * gain * load(steps, (1, 0)), variance * 1e-3)


@kernel
def move(side: Side, steps: Singles2) -> None:
    touched, values, priors, mix = side.touched, side.touched_values, side.priors, load(side.mix, 0)
    for is_personal in range(2):
        weights, first, stop = part_of(side, is_personal, side.shared_touches, side.touches)
        cells, means, savings = weights.grid.cells, weights.means, weights.savings
        for at in range(np.uint64(first), np.uint64(stop)):
            entry, cell, prior = np.uint64(touched[at, 0]), touched[at, 1], load(priors, (touched[at, 2], 0))
            mean, variance = moved(load(cells, (cell, 0)), load(cells, (cell, LANES)), values[at], steps)
            store(cells, (cell, 0), mean)
            store(cells, (cell, LANES), variance)
            means[entry], savings[entry] = summary(mean, variance, prior, mix)
    side.shared_touches = side.touches = 0
