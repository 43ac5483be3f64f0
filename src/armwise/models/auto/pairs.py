"""Weights of eight diagonal Bayesian regressions, which run side by side as vector lanes.

Every weight belongs to a pair: on the left a constant, a context feature, a bin or the user; on the right an
action's id, an item feature, or nothing. A cell holds the pair's eight means, then its eight variances.
Choosing never reads cells: each has a summary, averaged over the lanes, that lies beside its row's entries.
"""

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, Ints2, Singles, Singles2, Singles3, SmallInts
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, Lanes, larger, load, prefetch, store, total
from armwise.compiled.state import State
from armwise.compiled.table import add, find, prefetch_key, row_of
from armwise.features.encoder import Features
from armwise.models.grid import (
    CAPACITY,
    CELL,
    COLUMN,
    FILLED,
    START,
    ColumnTable,
    Grid,
    add_cell,
    drop_row,
    entry_of,
    prune,
    use_row,
)

CONSTANT, CONTEXT, BIN, USER, GROUPS = range(5)
MAX_CONTEXT_CELLS = 8_000_000
_CACHED_ROWS = 4096


class Weights(State):
    grid: Grid
    groups: SmallInts  # by row
    means: Singles  # by entry: the summary's mean
    savings: Singles  # by entry: how far the summary's variance is below the prior

    def forget(self, key: int) -> None:
        row = row_of(self.grid.rows, key)
        if row >= 0:
            start, capacity = self.grid.heads[row, [START, CAPACITY]]
            self.means[start : start + capacity] = self.savings[start : start + capacity] = 0
            drop_row(self.grid, key)


class Side(State):
    """The weights whose right half is an action's id, or those whose right half is an item feature."""

    columns: ColumnTable
    shared: Weights
    personal: Weights
    priors: Singles2  # by kind and lane; the kind is the left group, plus GROUPS in the `common` column
    first_priors: Singles2
    common: int  # the column whose right half is nothing, so that it lifts all actions alike; or -1
    mix: Singles  # the lanes' weights in the summaries
    mixed_priors: Singles
    wanted: Ints  # the distinct columns of this event, -1 where there is none yet
    count: int
    means: Singles  # by column plus one: summaries summed over the event's terms
    savings: Singles
    touched: Ints2  # for the event being learned: each pair's entry, cell and kind
    touched_values: Singles
    touches: int
    evidence: Singles3
    scratch = ("wanted", "count", "means", "savings", "touched", "touched_values", "touches", "evidence")

    def __init__(self, priors: Floats2, add_common: int = 0) -> None:
        super().__init__(priors=priors, first_priors=priors, mixed_priors=priors.mean(axis=1))
        self.columns, self.mix = ColumnTable(), np.full(LANES, 1 / LANES, np.float32)
        self.common = add(self.columns.table, add_common) if add_common else -1
        self.shared, self.personal = Weights(grid=Grid(2 * LANES, MAX_CONTEXT_CELLS)), Weights(grid=Grid(2 * LANES))
        self.touched, self.evidence = np.zeros((0, 3), np.int64), np.zeros((len(priors), 3, LANES), np.float32)


class Terms(State):
    """The left halves of one event."""

    features: Features
    groups: SmallInts
    rows: Ints

    def __init__(self) -> None:
        self.features = Features()


@inline
def kind_of(side: Side, group: int, column: int) -> int:
    return group + GROUPS * (column == side.common)


@inline
def summarise(side: Side, weights: Weights, entry: int, kind: int, mean: Lanes, variance: Lanes) -> None:
    mix = load(side.mix, 0)
    weights.means[entry] = total(mean * mix)
    weights.savings[entry] = total((load(side.priors, (kind, 0)) - variance) * mix)


@kernel
def summarise_row(side: Side, weights: Weights, row: int) -> None:
    grid, start = weights.grid, weights.grid.heads[row, START]
    if len(weights.savings) < grid.entries_used + LANES:
        reserve(weights, "means", grid.entries_used + LANES)
        reserve(weights, "savings", grid.entries_used + LANES)
    for entry in range(start, start + grid.heads[row, CAPACITY]):
        column, cell = grid.entries[entry, COLUMN] - 1, grid.entries[entry, CELL]
        weights.means[entry] = weights.savings[entry] = 0.0
        if column >= 0:
            mean, variance = load(grid.cells, (cell, 0)), load(grid.cells, (cell, LANES))
            summarise(side, weights, entry, kind_of(side, weights.groups[row], column), mean, variance)


@inline
def _weights_of(side: Side, group: int) -> Weights:
    return side.personal if group == USER else side.shared


@inline
def _find_rows(side: Side, terms: Terms) -> None:
    """In a large grid every step of a look-up misses the cache, so each is started for all terms at once."""
    count, keys, groups, rows = terms.features.count, terms.features.keys, terms.groups, terms.rows
    is_large = side.shared.grid.rows.rows + side.personal.grid.rows.rows > _CACHED_ROWS
    for term in range(count if is_large else 0):
        prefetch_key(_weights_of(side, groups[term]).grid.rows, keys[term])
    for term in range(count):
        grid = _weights_of(side, groups[term]).grid
        rows[term] = find(grid.rows, keys[term])
        if is_large and rows[term] >= 0:
            prefetch(grid.heads, (rows[term], 0))
    for term in range(count if is_large else 0):
        if rows[term] >= 0:
            weights = _weights_of(side, groups[term])
            start = weights.grid.heads[rows[term], START]
            prefetch(weights.grid.entries, (start, 0))
            prefetch(weights.means, start)
            prefetch(weights.savings, start)


@kernel
def gather(side: Side, terms: Terms) -> tuple[float, float]:
    """Sum the wanted columns' summaries over the terms. Returns an ordinary and the common column's prior sum."""
    count, columns, values, groups = side.count, side.columns.table.rows, terms.features.values, terms.groups
    reserve(side, "means", columns + 1 + LANES)
    reserve(side, "savings", columns + 1 + LANES)
    means, savings, wanted, rows, prior, common_prior = side.means, side.savings, side.wanted, terms.rows, 0.0, 0.0
    for term in range(terms.features.count):
        prior += side.mixed_priors[groups[term]] * values[term] ** 2
        common_prior += side.mixed_priors[kind_of(side, groups[term], 0)] * values[term] ** 2
    _find_rows(side, terms)
    # Columns that nobody wants collect rubbish, which spares the scans a test.
    for at in range(count):
        means[wanted[at] + 1] = savings[wanted[at] + 1] = 0.0
    for term in range(terms.features.count):
        if rows[term] < 0:
            continue
        weights, value = _weights_of(side, groups[term]), np.float32(values[term])
        entries, row_means, row_savings, square = weights.grid.entries, weights.means, weights.savings, value * value
        start, capacity = weights.grid.heads[rows[term], START], weights.grid.heads[rows[term], CAPACITY]
        if LANES <= capacity >= columns and columns <= 16 * count:
            # A row with room for every column holds each at its own number.
            for column in range(0, columns, LANES):
                store(means, column + 1, load(means, column + 1) + load(row_means, start + column) * value)
                store(savings, column + 1, load(savings, column + 1) + load(row_savings, start + column) * square)
        elif capacity <= 4 * count:
            for entry in range(np.uint64(start), np.uint64(start + capacity)):
                means[np.uint32(entries[entry, COLUMN])] += row_means[entry] * value
                savings[np.uint32(entries[entry, COLUMN])] += row_savings[entry] * square
        else:
            for at in range(count):
                found = entry_of(entries, start, capacity, wanted[at]) if wanted[at] >= 0 else start
                if entries[found, COLUMN] == wanted[at] + 1:
                    means[wanted[at] + 1] += row_means[found] * value
                    savings[wanted[at] + 1] += row_savings[found] * square
    return prior, common_prior


@inline
def gathered(side: Side, column: int, prior: float) -> tuple[float, float]:
    """A column's summed mean and variance; -1 is a column that has never been learned."""
    at = np.uint64(column + 1)
    return float(side.means[at]), max(prior - side.savings[at], 0.0)


@kernel
def _open_cell(side: Side, weights: Weights, row: int, group: int, column: int) -> None:
    reserve(weights, "groups", row + 1)
    weights.groups[row] = group
    grid, capacity, is_new = weights.grid, weights.grid.heads[row, CAPACITY], weights.grid.heads[row, FILLED] == 0
    cell = add_cell(grid, row, column)
    store(grid.cells, (cell, LANES), load(side.priors, (kind_of(side, group, column), 0)))
    if is_new or grid.heads[row, CAPACITY] != capacity:
        summarise_row(side, weights, row)


@kernel
def touch(side: Side, terms: Terms, rights: Features, belief: Singles2) -> None:
    """List, and make where new, the cells of all pairs; `rights` holds columns. Adds their sums to `belief`."""
    prune(side.shared.grid)
    side.touches = terms.features.count * rights.count
    reserve(side, "touched", side.touches)
    reserve(side, "touched_values", side.touches)
    keys, values, groups, touched = terms.features.keys, terms.features.values, terms.groups, side.touched
    columns, right_values, count, pair_values = rights.keys, rights.values, rights.count, side.touched_values
    for term in range(terms.features.count):
        group, weights, right = groups[term], _weights_of(side, groups[term]), 0
        grid = weights.grid
        row = use_row(grid, keys[term])
        start, capacity = grid.heads[row, START], grid.heads[row, CAPACITY]
        while right < count:
            entry = entry_of(grid.entries, start, capacity, columns[right])
            if grid.entries[entry, COLUMN] != columns[right] + 1:
                _open_cell(side, weights, row, group, columns[right])
                if grid.heads[row, CAPACITY] != capacity:
                    # The row has moved, and with it the entries noted so far.
                    start, capacity, right = grid.heads[row, START], grid.heads[row, CAPACITY], 0
                continue
            at, cell = term * count + right, grid.entries[entry, CELL]
            prefetch(grid.cells, (cell, 0))
            touched[at, 0], touched[at, 1], touched[at, 2] = entry, cell, kind_of(side, group, columns[right])
            pair_values[at] = values[term] * right_values[right]
            right += 1
    mean, variance = load(belief, (0, 0)), load(belief, (1, 0))
    for at in range(side.touches):
        cells, value = _weights_of(side, touched[at, 2] & (GROUPS - 1)).grid.cells, pair_values[at]
        mean += load(cells, (touched[at, 1], 0)) * value
        variance += load(cells, (touched[at, 1], LANES)) * (value * value)
    store(belief, (0, 0), mean)
    store(belief, (1, 0), variance)


@inline
def moved(mean: Lanes, variance: Lanes, value: float, steps: Singles2) -> tuple[Lanes, Lanes]:
    """One weight after an event; `steps` holds each lane's g and h."""
    gain = variance * value
    return mean + gain * load(steps, (0, 0)), larger(variance - gain * gain * load(steps, (1, 0)), variance * 1e-3)


@kernel
def move(side: Side, steps: Singles2) -> None:
    touched, values = side.touched, side.touched_values
    for at in range(side.touches):
        entry, cell, kind = touched[at, 0], touched[at, 1], touched[at, 2]
        weights = _weights_of(side, kind & (GROUPS - 1))
        cells = weights.grid.cells
        mean, variance = moved(load(cells, (cell, 0)), load(cells, (cell, LANES)), values[at], steps)
        store(cells, (cell, 0), mean)
        store(cells, (cell, LANES), variance)
        summarise(side, weights, entry, kind, mean, variance)
    side.touches = 0


@kernel
def measure_rows(weights: Weights, keys: Ints, out: Floats) -> None:
    """Each key's largest weight."""
    for at in range(len(keys)):
        row = find(weights.grid.rows, keys[at])
        if row >= 0:
            start = weights.grid.heads[row, START]
            for entry in range(start, start + weights.grid.heads[row, CAPACITY]):
                out[at] = max(out[at], abs(weights.means[entry]))
