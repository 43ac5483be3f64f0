"""Weights of eight diagonal Bayesian regressions, which run side by side as vector lanes.

Every weight belongs to a pair: on the left a constant, a context feature, a bin or the user; on the right an
action's id or an item feature. A cell holds the pair's eight means, then its eight variances.
"""

import numpy as np

from armwise.compiled.arrays import Floats2, Ints, Singles, Singles2, Singles3, SmallInts
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, Lanes, larger, load, repeat, store
from armwise.compiled.state import State
from armwise.compiled.table import find
from armwise.features.encoder import Features
from armwise.models.grid import CAPACITY, CELL, COLUMN, START, ColumnTable, Grid, add_cell, find_cell, prune, use_row

CONSTANT, CONTEXT, BIN, USER = range(4)
MAX_CONTEXT_CELLS = 8_000_000


class Side(State):
    """The weights whose right half is an action's id, or those whose right half is an item feature."""

    columns: ColumnTable
    shared: Grid
    personal: Grid
    priors: Singles2  # by left group and lane
    first_priors: Singles2
    row_groups: SmallInts  # by row of `shared`
    faded_at: Ints  # the events at which `shared` and `personal` last drifted
    evidence: Singles3  # by group: the summed squared means, and how much of their priors the data has settled
    wanted: Ints  # the columns of this event, -1 where there is none yet
    count: int
    places: SmallInts  # by column: its place in `wanted` plus one, and 0 between events
    sums: Singles2  # by place: the weights' means summed over the left, then their variances
    scratch = ("evidence", "wanted", "count", "places", "sums")

    def __init__(self, priors: Floats2) -> None:
        super().__init__(
            columns=ColumnTable(), priors=priors, first_priors=priors, faded_at=[0, 0], sums=np.zeros((0, 2 * LANES))
        )
        self.evidence = np.zeros((len(priors), 3, LANES), np.float32)
        self.shared, self.personal = Grid(2 * LANES, MAX_CONTEXT_CELLS), Grid(2 * LANES)


class Terms(State):
    """The left halves of one event, in the order of their groups."""

    features: Features
    groups: SmallInts
    rows: Ints

    def __init__(self) -> None:
        self.features = Features()


@inline
def want(side: Side, column: int) -> int:
    """Ask for a column's sums; returns its place. Asking twice gives one place."""
    if column >= 0 and side.places[column] != 0:
        return int(np.int64(side.places[column])) - 1
    reserve(side, "wanted", side.count + 1)
    side.wanted[side.count] = column
    side.count += 1
    if column >= 0:
        side.places[column] = side.count
    return side.count - 1


@inline
def begin(side: Side) -> None:
    places, wanted = side.places, side.wanted
    for place in range(side.count):
        if wanted[place] >= 0:
            places[wanted[place]] = 0
    side.count = 0
    reserve(side, "places", side.columns.table.rows)


@kernel
def gather(side: Side, terms: Terms) -> None:
    """Sum each wanted column's weights over the event's terms. Untouched pairs count with their prior."""
    count, keys, values, groups, rows = side.count, terms.features.keys, terms.features.values, terms.groups, terms.rows
    reserve(side, "sums", count + 1)
    sums, wanted, places, untouched = side.sums, side.wanted, side.places, repeat(np.float32(0))
    for term in range(terms.features.count):
        untouched += load(side.priors, (groups[term], 0)) * (values[term] * values[term])
        rows[term] = find((side.personal if groups[term] == USER else side.shared).rows, keys[term])
    for place in range(count + 1):
        store(sums, (place, 0), 0.0)
        store(sums, (place, LANES), untouched)
    for term in range(terms.features.count):
        if rows[term] < 0:
            continue
        grid, row = side.personal if groups[term] == USER else side.shared, rows[term]
        cells, entries, start, capacity = grid.cells, grid.entries, grid.heads[row, START], grid.heads[row, CAPACITY]
        value = repeat(np.float32(values[term]))
        square, prior = value * value, load(side.priors, (groups[term], 0))
        if capacity <= 2 * count:
            for entry in range(np.uint64(start), np.uint64(start + capacity)):
                column = np.uint32(entries[entry, COLUMN])
                if column != 0:
                    place = np.uint32(places[np.uint64(column - 1)])
                    _add(sums, place, cells, np.uint32(entries[entry, CELL]), value, square, prior)
        else:
            for place in range(count):
                cell = find_cell(grid, row, wanted[place]) if wanted[place] >= 0 else -1
                if cell >= 0:
                    _add(sums, np.uint32(place + 1), cells, np.uint32(cell), value, square, prior)


@inline
def _add(sums: Singles2, at: int, cells: Singles2, cell: int, value: Lanes, square: Lanes, prior: Lanes) -> None:
    # Row 0 of the sums takes what no candidate wants, which spares the scan a branch.
    store(sums, (at, 0), load(sums, (at, 0)) + value * load(cells, (cell, 0)))
    store(sums, (at, LANES), load(sums, (at, LANES)) + square * (load(cells, (cell, LANES)) - prior))


@inline
def sums_at(side: Side, place: int) -> tuple[Lanes, Lanes]:
    return load(side.sums, (place + 1, 0)), larger(load(side.sums, (place + 1, LANES)), 0.0)


class Touched(State):
    """The cells that one event updates: where each is, and its feature's value."""

    cells: Ints
    values: Singles
    groups: SmallInts
    count: int


@kernel
def touch(side: Side, terms: Terms, rights: Features, touched: Touched, belief: Singles2) -> None:
    """List, and make where new, the cells of all pairs; `rights` holds columns. Adds their sums to `belief`."""
    prune(side.shared)
    size = terms.features.count * rights.count
    reserve(touched, "cells", size)
    reserve(touched, "values", size)
    reserve(touched, "groups", size)
    keys, values, rows, at = terms.features.keys, terms.features.values, terms.rows, 0
    for term in range(terms.features.count if rights.count else 0):
        rows[term] = use_row(side.personal if terms.groups[term] == USER else side.shared, keys[term])
        if terms.groups[term] != USER:
            reserve(side, "row_groups", rows[term] + 1)
            side.row_groups[rows[term]] = terms.groups[term]
    mean, variance = load(belief, (0, 0)), load(belief, (1, 0))
    for term in range(terms.features.count):
        group = terms.groups[term]
        grid = side.personal if group == USER else side.shared
        for right in range(rights.count):
            cell = find_cell(grid, rows[term], rights.keys[right])
            if cell < 0:
                cell = add_cell(grid, rows[term], rights.keys[right])
                store(grid.cells, (cell, LANES), load(side.priors, (group, 0)))
            value = np.float32(values[term] * rights.values[right])
            touched.cells[at], touched.values[at], touched.groups[at] = cell, value, group
            mean += load(grid.cells, (cell, 0)) * value
            variance += load(grid.cells, (cell, LANES)) * (value * value)
            at += 1
    touched.count = at
    store(belief, (0, 0), mean)
    store(belief, (1, 0), variance)


@inline
def moved(mean: Lanes, variance: Lanes, value: float, steps: Singles2) -> tuple[Lanes, Lanes]:
    """One weight after an event; `steps` holds each lane's g and h."""
    gain = variance * value
    variance = larger(variance - gain * gain * load(steps, (1, 0)), variance * 1e-3)
    return mean + gain * load(steps, (0, 0)), variance


@kernel
def move(side: Side, touched: Touched, steps: Singles2) -> None:
    shared, personal = side.shared.cells, side.personal.cells
    for at in range(touched.count):
        cells, cell = personal if touched.groups[at] == USER else shared, touched.cells[at]
        mean, variance = moved(load(cells, (cell, 0)), load(cells, (cell, LANES)), touched.values[at], steps)
        store(cells, (cell, 0), mean)
        store(cells, (cell, LANES), variance)
