"""The pass over all weights: it learns priors, lets drifting learners fade, and renews the summaries."""

from armwise.compiled.arrays import Singles
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, larger, load, smaller, store, total
from armwise.models.auto.pairs import Side, Weights, fit_summaries, kind_of, summarise
from armwise.models.grid import CAPACITY, CELL, COLUMN, START

_SQUARES, _SETTLED, _OLD_PRIOR = range(3)
LARGEST_CHANGE = 2.0
_SAMPLED_ROWS = 10_000


@inline
def cells_of(side: Side) -> int:
    shared, personal = side.shared.grid, side.personal.grid
    return shared.cells_used - shared.spares + personal.cells_used - personal.spares


@kernel
def _weigh_evidence(side: Side, weights: Weights) -> None:
    """Add up squared means, and how much of each prior the data has settled. The oldest rows know most."""
    grid, evidence = weights.grid, side.evidence
    for row in range(min(grid.rows.rows, _SAMPLED_ROWS)):
        for entry in range(grid.heads[row, START], grid.heads[row, START] + grid.heads[row, CAPACITY]):
            if grid.entries[entry, COLUMN] != 0:
                kind, cell = (
                    kind_of(side, weights.groups[row], grid.entries[entry, COLUMN] - 1),
                    grid.entries[entry, CELL],
                )
                mean = load(grid.cells, (cell, 0))
                settled = larger(1.0 - load(grid.cells, (cell, LANES)) / load(side.priors, (kind, 0)), 0.0)
                store(evidence, (kind, _SQUARES, 0), load(evidence, (kind, _SQUARES, 0)) + mean * mean)
                store(evidence, (kind, _SETTLED, 0), load(evidence, (kind, _SETTLED, 0)) + settled)


@kernel
def _renew(side: Side, weights: Weights, kept: Singles, factor: float) -> None:
    fit_summaries(weights)
    grid, cells, entries, keep = weights.grid, weights.grid.cells, weights.grid.entries, load(kept, 0)
    for row in range(grid.rows.rows):
        for entry in range(grid.heads[row, START], grid.heads[row, START] + grid.heads[row, CAPACITY]):
            if entries[entry, COLUMN] == 0:
                weights.means[entry] = weights.savings[entry] = 0.0
                continue
            kind, cell = kind_of(side, weights.groups[row], entries[entry, COLUMN] - 1), entries[entry, CELL]
            old, new = load(side.evidence, (kind, _OLD_PRIOR, 0)), load(side.priors, (kind, 0))
            variance = load(cells, (cell, LANES))
            # The same data under the new prior; then a wander about it that keeps a correlation of `keep`.
            ratio = 1.0 / (larger(1.0 - variance / old, 0.0) + variance / new)
            mean, variance = load(cells, (cell, 0)) * ratio * keep * factor, variance * ratio
            variance += (new - variance) * (1.0 - keep * keep)
            store(cells, (cell, 0), mean)
            store(cells, (cell, LANES), variance)
            summarise(side, weights, entry, kind, mean, variance)


@kernel
def keep_up(side: Side, mix: Singles, kept: Singles, conviction: Singles, factor: float) -> None:
    """Priors follow MacKay's evidence update, where a lane's first prior counts as `conviction` settled weights.

    With no convictions they stay as they are. Means are multiplied by `factor`.
    """
    evidence, priors = side.evidence, side.priors
    for kind in range(len(priors)):
        store(evidence, (kind, _OLD_PRIOR, 0), load(priors, (kind, 0)))
    if len(conviction) > 0:
        for kind in range(len(priors)):
            store(evidence, (kind, _SQUARES, 0), load(conviction, 0) * load(side.first_priors, (kind, 0)))
            store(evidence, (kind, _SETTLED, 0), load(conviction, 0))
        _weigh_evidence(side, side.shared)
        _weigh_evidence(side, side.personal)
        for kind in range(len(priors)):
            old = load(priors, (kind, 0))
            wanted = load(evidence, (kind, _SQUARES, 0)) / load(evidence, (kind, _SETTLED, 0))
            store(priors, (kind, 0), smaller(larger(wanted, old / LARGEST_CHANGE), old * LARGEST_CHANGE))
    store(side.mix, 0, load(mix, 0))
    for kind in range(len(priors)):
        side.mixed_priors[kind] = total(load(priors, (kind, 0)) * load(mix, 0))
    _renew(side, side.shared, kept, factor)
    _renew(side, side.personal, kept, factor)
