"""Online logistic regression per action, with a diagonal Laplace posterior (Chapelle and Li 2011).

Each weight keeps its curvature hⱼ = Σ p(1 − p)xⱼ², and has the variance 1/(precision + hⱼ). An event moves it
by a damped Newton step, sⱼxⱼ(r − p)/(1 + p(1 − p)Σsₖxₖ²) with sⱼ = 1/(λ + hⱼ). Under a prior, λ is the precision.
Without one it is ‖x‖²/learning_rate, so that the first step moves the logit alike whatever the features.

Eight neighbouring actions share each cell of the grid, and are predicted together.
"""

import math
from dataclasses import dataclass

import numpy as np

from armwise.compiled.arrays import Floats, Ints, Ints2, Singles, Singles2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, repeat, store
from armwise.compiled.table import find, find_again, find_or_add
from armwise.features.encoder import Features
from armwise.features.event import Event, any_features
from armwise.features.items import copy_features
from armwise.features.places import Places, find_candidates
from armwise.models.auto.scaling import Scaler, count_features, standardise
from armwise.models.base import LOGISTIC, Model, Setting
from armwise.models.grid import CAPACITY, CELL, COLUMN, START, ColumnTable, Grid, add_cell, find_cell, prune, use_row

INTERCEPT = 1  # the key of the constant feature
INTERCEPT_STIFFNESS = 0.25  # its ‖x‖² in λ: it must reach rare clicks' logits before other weights do
_MOST_CURVATURE = 65_536.0  # beyond it, steps would vanish in single precision
_LARGEST_LOGIT = 30.0
_ROW, _FIRST, _MASK = range(3)


class Logistic(Model):
    precision: float
    learning_rate: float  # 0 where the prior regularises learning
    grid: Grid  # by feature and block of actions: eight weights, then their eight curvatures
    actions: ColumnTable
    scaler: Scaler
    listed: Features
    found: Ints2  # by feature being predicted from: its _ROW in the grid, and that row's _FIRST entry and _MASK
    used: Ints  # by feature being learned: its cell
    places: Places
    values: Singles
    sums: Singles2  # by block: the context's part of eight logits, then of their variances
    summed_at: Ints  # by block: the prediction that `sums` was worked out for
    predictions: int
    scratch = ("listed", "found", "used", "places", "values", "sums", "summed_at", "predictions")

    def forget_actions(self, keys: list[int]) -> None:
        self.places.forget()
        retired = self.actions.retired.tolist() + self.actions.retire(keys, ())
        if retired and not len(self.actions.retired):
            kept = np.ones((self.actions.table.rows // LANES + 1, LANES), np.float32)
            kept.flat[retired] = 0
            _clear_lanes(self.grid, kept)


@dataclass(frozen=True)
class LogisticRecipe:
    """Without a `learning_rate`, the prior of this `precision` regularises learning too."""

    precision: float
    learning_rate: float | None
    max_weights: int

    def build(self, setting: Setting) -> Model:
        return Logistic(
            _predict,
            _learn,
            link=LOGISTIC,
            precision=self.precision,
            learning_rate=self.learning_rate or 0.0,
            grid=Grid(2 * LANES, self.max_weights // LANES),
            actions=ColumnTable(),
            scaler=Scaler(),
            found=np.zeros((0, 3)),
            places=Places(),
            listed=Features(),
            sums=np.zeros((0, 2 * LANES)),
        )


@kernel
def _clear_lanes(grid: Grid, kept: Singles2) -> None:
    for row in range(grid.rows.rows):
        for at in range(grid.heads[row, START], grid.heads[row, START] + grid.heads[row, CAPACITY]):
            block, cell = grid.entries[at, COLUMN] - 1, grid.entries[at, CELL]
            if block >= 0:
                for lane in range(2 * LANES):
                    grid.cells[cell, lane] *= kept[block, lane % LANES]


@kernel
def _list_context(listed: Features, context: Features) -> None:
    """The intercept, then the context."""
    listed.count = context.count + 1
    reserve(listed, "keys", listed.count)
    reserve(listed, "values", listed.count)
    keys, values, context_keys, context_values = listed.keys, listed.values, context.keys, context.values
    keys[0], values[0] = INTERCEPT, 1.0
    for entry in range(context.count):
        keys[entry + 1], values[entry + 1] = context_keys[entry], context_values[entry]


@kernel
def _look_up_context(model: Logistic, context: Features) -> tuple[int, float, float]:
    """List the features that have weights. Returns how many, their squared length, and that of the others."""
    listed = model.listed
    _list_context(listed, context)
    standardise(model.scaler, listed, 0)
    reserve(model, "found", listed.count)
    reserve(model, "values", listed.count)
    found, values, keys, scaled, heads = model.found, model.values, listed.keys, listed.values, model.grid.heads
    table, count, known, unknown = model.grid.rows, 0, 0.0, 0.0
    for entry in range(listed.count):
        # Features that every event has got their rows in this order.
        row, value = find_again(table, keys[entry], entry), scaled[entry]
        if row < 0:
            unknown += value * value
        elif value != 0.0:
            found[count, _ROW], found[count, _FIRST], values[count] = row, heads[row, START], value
            found[count, _MASK] = heads[row, CAPACITY] - 1
            count, known = count + 1, known + value * value
    return count, known, unknown


@kernel
def _sum_block(model: Logistic, block: int, count: int) -> None:
    grid, found, values, cells, entries = model.grid, model.found, model.values, model.grid.cells, model.grid.entries
    precision, untouched = np.float32(model.precision), np.float32(0.0)
    logits, variances = repeat(untouched), repeat(untouched)
    for entry in range(count):
        # A block nearly always lies where a search for it starts.
        at, value = np.uint64(found[entry, _FIRST] + (block & found[entry, _MASK])), values[entry]
        cell = int(np.int64(entries[at, CELL]))
        if entries[at, COLUMN] != block + 1:
            cell = find_cell(grid, found[entry, _ROW], block)
            if cell < 0:
                untouched += value * value
                continue
        logits += load(cells, (cell, 0)) * value
        variances += value * value / (load(cells, (cell, LANES)) + precision)
    store(model.sums, (block, 0), logits)
    store(model.sums, (block, LANES), variances + untouched / precision)


@kernel
def _item_part(model: Logistic, event: Event, candidate: int, column: int) -> tuple[float, float]:
    """What a candidate's own features add to its logit and variance."""
    listed, grid, logit, variance = model.listed, model.grid, 0.0, 0.0
    listed.count = 0
    copy_features(event.items, event.rows[candidate], listed)
    standardise(model.scaler, listed, event.context.count + 1)
    for entry in range(listed.count):
        row, value = find(grid.rows, listed.keys[entry]), listed.values[entry]
        cell, curvature = find_cell(grid, row, column // LANES) if row >= 0 and column >= 0 else -1, 0.0
        if cell >= 0:
            logit += grid.cells[cell, column % LANES] * value
            curvature = grid.cells[cell, LANES + column % LANES]
        variance += value * value / (model.precision + curvature)
    return logit, variance


@kernel
def _predict(model: Logistic, event: Event, center: Floats, spread: Floats) -> None:
    reserve(model, "sums", model.actions.table.rows // LANES + 1)
    reserve(model, "summed_at", model.actions.table.rows // LANES + 1)
    find_candidates(model.places, model.actions.table, event)
    count, known, unknown = _look_up_context(model, event.context)
    model.predictions += 1
    sums, summed_at, now, columns = model.sums, model.summed_at, model.predictions, model.places.rows
    untried, unseen = known / model.precision, unknown / model.precision
    for candidate in range(len(center)):
        column = columns[candidate]
        if column < 0:
            center[candidate], spread[candidate] = 0.0, untried
            continue
        block, lane = column >> 3, column & 7
        if summed_at[block] != now:
            summed_at[block] = now
            _sum_block(model, block, count)
        center[candidate], spread[candidate] = sums[block, lane], sums[block, LANES + lane]
    if any_features(event):
        for candidate in range(len(center)):
            logit, variance = _item_part(model, event, candidate, columns[candidate])
            center[candidate] += logit
            spread[candidate] += variance
    for candidate in range(len(center)):
        spread[candidate] = math.sqrt(spread[candidate] + unseen)


@inline
def _open_cells(model: Logistic, event: Event, candidate: int, block: int) -> int:
    """List the cell and scaled value of every feature of an event, the intercept first. Returns how many."""
    listed, grid = model.listed, model.grid
    _list_context(listed, event.context)
    copy_features(event.items, event.rows[candidate], listed)
    count_features(model.scaler, listed)
    standardise(model.scaler, listed, 0)
    reserve(model, "used", listed.count)
    reserve(model, "values", listed.count)
    keys, scaled, cells, values = listed.keys, listed.values, model.used, model.values
    for entry in range(listed.count):
        row, values[entry] = use_row(grid, keys[entry], entry), scaled[entry]
        cell = find_cell(grid, row, block)
        cells[entry] = cell if cell >= 0 else add_cell(grid, row, block)
    return listed.count


@kernel
def _learn(model: Logistic, event: Event, candidate: int, reward: float, exposure: float) -> float:
    prune(model.grid)
    column = find_or_add(model.actions.table, event.keys[candidate])
    count = _open_cells(model, event, candidate, column // LANES)
    cells, used, values, steps, lane = model.grid.cells, model.used, model.values, model.listed.values, column % LANES
    logit, length, reach = 0.0, 0.0, 0.0
    for entry in range(count):
        logit += cells[used[entry], lane] * np.float64(values[entry])
        length += values[entry] * values[entry]
    for entry in range(count):
        stiffness = model.precision
        if model.learning_rate > 0.0:
            stiffness = (length if entry > 0 else INTERCEPT_STIFFNESS) / model.learning_rate
        steps[entry] = values[entry] / (stiffness + cells[used[entry], LANES + lane])
        reach += steps[entry] * values[entry]
    chance = 1.0 / (1.0 + math.exp(-min(max(logit, -_LARGEST_LOGIT), _LARGEST_LOGIT)))
    curvature = exposure * chance * (1.0 - chance)
    push = (reward - exposure * chance) / (1.0 + curvature * reach)
    for entry in range(count):
        cell = used[entry]
        cells[cell, lane] += steps[entry] * push
        cells[cell, LANES + lane] = min(cells[cell, LANES + lane] + curvature * values[entry] ** 2, _MOST_CURVATURE)
    return chance
