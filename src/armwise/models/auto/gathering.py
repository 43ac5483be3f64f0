"""Sum the summaries of an event's pairs, for all candidates at once."""

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, store
from armwise.models.auto.pairs import Side, Terms, Weights, find_rows, kind_of, part_of
from armwise.models.grid import (
    CAPACITY,
    COLUMN,
    START,
    entry_of,
)


@inline
def _add_summaries(side: Side, weights: Weights, values: Floats, first: int, stop: int) -> None:
    count, columns, means, savings, wanted = side.count, side.columns.table.rows, side.means, side.savings, side.wanted
    heads, entries, rows = weights.grid.heads, weights.grid.entries, side.rows
    row_means, row_savings = weights.means, weights.savings
    for term in range(first, stop):
        if rows[term] < 0:
            continue
        value, start, capacity = np.float32(values[term]), heads[rows[term], START], heads[rows[term], CAPACITY]
        square = value * value
        if capacity >= columns and columns <= 16 * count:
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


@kernel
def gather(side: Side, terms: Terms) -> tuple[float, float]:
    """Sum the wanted columns' summaries over the terms. Returns an ordinary and the common column's prior sum."""
    find_rows(side, terms)
    reserve(side, "means", side.columns.table.rows + 1 + LANES)
    reserve(side, "savings", side.columns.table.rows + 1 + LANES)
    values, groups, priors, prior, common_prior = terms.features.values, terms.groups, side.mixed_priors, 0.0, 0.0
    to_common = kind_of(side, 0, 0)
    for term in range(terms.features.count):
        prior += priors[groups[term]] * values[term] ** 2
        common_prior += priors[groups[term] + to_common] * values[term] ** 2
    # Columns that nobody wants collect rubbish, which spares the scans a test.
    means, savings, wanted = side.means, side.savings, side.wanted
    for at in range(side.count):
        means[wanted[at] + 1] = savings[wanted[at] + 1] = 0.0
    for is_personal in range(2):
        weights, first, stop = part_of(side, is_personal, terms.shared, terms.features.count)
        _add_summaries(side, weights, values, first, stop)
    return prior, common_prior


@inline
def gathered(side: Side, column: int, prior: float) -> tuple[float, float]:
    """A column's summed mean and variance; -1 is a column that has never been learned."""
    at = np.uint64(column + 1)
    return float(side.means[at]), max(prior - side.savings[at], 0.0)
