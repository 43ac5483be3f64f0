"""Passes over all weights: learn each group's prior variance, and let drifting learners' weights fade.

A pass costs what the grid holds, so they come ever more seldom and their cost per event stays flat.
"""

import math

from armwise.compiled.arrays import Singles
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, Lanes, larger, load, smaller, store
from armwise.models.auto.pairs import USER, Side
from armwise.models.grid import CAPACITY, CELL, COLUMN, START, Grid

_SQUARES, _SETTLED, _NEW_PRIOR = range(3)
_MEASURE, _RESTATE, _FADE = range(3)
LARGEST_CHANGE = 2.0
LEAST_WAIT = 200
_CELLS_PER_EVENT = 8


@inline
def faded(mean: Lanes, variance: Lanes, prior: Lanes, kept: Lanes) -> tuple[Lanes, Lanes]:
    """A weight that has wandered about its prior, keeping a correlation of `kept` with what it was."""
    return mean * kept, variance + (prior - variance) * (1.0 - kept * kept)


@kernel
def _visit(side: Side, grid: Grid, is_personal: bool, task: int, kept: Singles) -> None:
    cells, entries, heads, evidence = grid.cells, grid.entries, grid.heads, side.evidence
    for row in range(grid.rows.rows):
        group = USER if is_personal else side.row_groups[row]
        prior = load(side.priors, (group, 0))
        squares = settled = prior * 0.0
        for entry in range(heads[row, START], heads[row, START] + heads[row, CAPACITY]):
            if entries[entry, COLUMN] == 0:
                continue
            cell = entries[entry, CELL]
            mean, variance = load(cells, (cell, 0)), load(cells, (cell, LANES))
            known = larger(1.0 - variance / prior, 0.0)
            if task == _MEASURE:
                squares, settled = squares + mean * mean, settled + known
                continue
            if task == _RESTATE:
                ratio = 1.0 / (known + variance / load(evidence, (group, _NEW_PRIOR, 0)))
                mean, variance = mean * ratio, variance * ratio
            else:
                mean, variance = faded(mean, variance, prior, load(kept, 0))
            store(cells, (cell, 0), mean)
            store(cells, (cell, LANES), variance)
        store(evidence, (group, _SQUARES, 0), load(evidence, (group, _SQUARES, 0)) + squares)
        store(evidence, (group, _SETTLED, 0), load(evidence, (group, _SETTLED, 0)) + settled)


@kernel
def learn_priors(side: Side, conviction: Singles) -> None:
    """MacKay's evidence update. `conviction` is, by lane, how many settled weights its first priors count for."""
    evidence, priors = side.evidence, side.priors
    for group in range(len(priors)):
        store(evidence, (group, _SQUARES, 0), load(conviction, 0) * load(side.first_priors, (group, 0)))
        store(evidence, (group, _SETTLED, 0), load(conviction, 0))
    _visit(side, side.shared, False, _MEASURE, conviction)
    _visit(side, side.personal, True, _MEASURE, conviction)
    for group in range(len(priors)):
        prior = load(priors, (group, 0))
        wanted = load(evidence, (group, _SQUARES, 0)) / load(evidence, (group, _SETTLED, 0))
        store(evidence, (group, _NEW_PRIOR, 0), smaller(larger(wanted, prior / LARGEST_CHANGE), prior * LARGEST_CHANGE))
    _visit(side, side.shared, False, _RESTATE, conviction)
    _visit(side, side.personal, True, _RESTATE, conviction)
    for group in range(len(priors)):
        store(priors, (group, 0), load(evidence, (group, _NEW_PRIOR, 0)))


@kernel
def fade_weights(side: Side, now: int, drifts: Singles, kept: Singles) -> None:
    """Apply each lane's drift per event to the grids that are due. `kept` is room to work in."""
    for which in range(2):
        grid, waited = side.personal if which else side.shared, now - side.faded_at[which]
        if waited >= max(LEAST_WAIT, (grid.cells_used - grid.spares) // _CELLS_PER_EVENT):
            for lane in range(LANES):
                kept[lane] = math.exp(-waited * drifts[lane])
            _visit(side, grid, which == 1, _FADE, kept)
            side.faded_at[which] = now
