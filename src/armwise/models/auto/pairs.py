"""Weights of eight diagonal Bayesian regressions, which run side by side as vector lanes.

Every weight belongs to a pair: on the left a constant, a context feature, a bin or the user; on the right an
action's id, an item feature, or nothing. A cell holds the pair's eight means, then its eight variances.
Choosing never reads cells: each has a summary, averaged over the lanes, that lies beside its row's entries.
"""

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, Ints2, Singles, Singles2, Singles3, SmallInts
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, Lanes, load, prefetch, total
from armwise.compiled.state import State
from armwise.compiled.table import add, find, find_again, prefetch_key, row_of
from armwise.features.encoder import Features
from armwise.features.keys import KIND_BITS, TAG
from armwise.models.grid import (
    CAPACITY,
    CELL,
    COLUMN,
    START,
    ColumnTable,
    Grid,
    drop_row,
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
    rows: Ints  # by term
    touched: Ints2  # for the event being learned: each pair's entry, cell and kind
    touched_values: Singles
    touches: int
    shared_touches: int  # the first ones; the rest are personal
    evidence: Singles3
    scratch = (
        *("wanted", "count", "means", "savings", "rows"),
        *("touched", "touched_values", "touches", "shared_touches", "evidence"),
    )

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
    shared: int  # how many come before the user's

    def __init__(self) -> None:
        self.features = Features()


@inline
def kind_of(side: Side, group: int, column: int) -> int:
    return group + GROUPS * (column == side.common)


@inline
def summary(mean: Lanes, variance: Lanes, prior: Lanes, mix: Lanes) -> tuple[float, float]:
    return total(mean * mix), total((prior - variance) * mix)


@inline
def summarise(side: Side, weights: Weights, entry: int, kind: int, mean: Lanes, variance: Lanes) -> None:
    weights.means[entry], weights.savings[entry] = summary(
        mean, variance, load(side.priors, (kind, 0)), load(side.mix, 0)
    )


@inline
def fit_summaries(weights: Weights) -> None:
    """Give every entry room for its summary. Call it after anything that may have moved rows."""
    reserve(weights, "means", weights.grid.entries_used + LANES)
    reserve(weights, "savings", weights.grid.entries_used + LANES)


@kernel
def summarise_row(side: Side, weights: Weights, row: int) -> None:
    fit_summaries(weights)
    grid, start = weights.grid, weights.grid.heads[row, START]
    for entry in range(start, start + grid.heads[row, CAPACITY]):
        column, cell = grid.entries[entry, COLUMN] - 1, grid.entries[entry, CELL]
        weights.means[entry] = weights.savings[entry] = 0.0
        if column >= 0:
            mean, variance = load(grid.cells, (cell, 0)), load(grid.cells, (cell, LANES))
            summarise(side, weights, entry, kind_of(side, weights.groups[row], column), mean, variance)


@inline
def part_of(side: Side, is_personal: int, shared: int, count: int) -> tuple[Weights, int, int]:
    """Of a list whose `shared` entries come first: one kind's weights, and where its entries start and stop."""
    return (side.personal, shared, count) if is_personal else (side.shared, 0, shared)


@kernel
def _find_some_rows(weights: Weights, keys: Ints, rows: Ints, first: int, stop: int) -> None:
    """In a large grid every step of a look-up misses the cache, so each is started for all terms at once."""
    table, heads = weights.grid.rows, weights.grid.heads
    is_large = table.rows > _CACHED_ROWS
    for term in range(first, stop if is_large else 0):
        prefetch_key(table, keys[term])
    for term in range(first, stop):
        rows[term] = find_again(table, keys[term], -1 if keys[term] & KIND_BITS == TAG else rows[term])
        if is_large and rows[term] >= 0:
            prefetch(heads, (rows[term], 0))
    for term in range(first, stop if is_large else 0):
        if rows[term] >= 0:
            start = heads[rows[term], START]
            prefetch(weights.grid.entries, (start, 0))
            prefetch(weights.means, start)
            prefetch(weights.savings, start)


@inline
def find_rows(side: Side, terms: Terms) -> None:
    reserve(side, "rows", terms.features.count)
    for is_personal in range(1 + (terms.shared < terms.features.count)):
        weights, first, stop = part_of(side, is_personal, terms.shared, terms.features.count)
        _find_some_rows(weights, terms.features.keys, side.rows, first, stop)


@kernel
def measure_rows(weights: Weights, keys: Ints, out: Floats) -> None:
    """Each key's largest weight."""
    for at in range(len(keys)):
        row = find(weights.grid.rows, keys[at])
        if row >= 0:
            start = weights.grid.heads[row, START]
            for entry in range(start, start + weights.grid.heads[row, CAPACITY]):
                out[at] = max(out[at], abs(weights.means[entry]))
