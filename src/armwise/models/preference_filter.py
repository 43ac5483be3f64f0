"""AdaLinUCB's model: a ridge regression per user, seen through a learned filter W.

For an item's features a, with M = σ(aaᵀ) ⊙ W ⊙ A⁻¹, the centre is aᵀMb and the variance aᵀMa.
"""

import math
from dataclasses import dataclass

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Floats3, Ints
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import address_of, inline, kernel
from armwise.compiled.lanes import LANES, larger, largest, load, padded, repeat, smaller, store
from armwise.compiled.table import find, row_of
from armwise.features.columns import Columns, lay_out
from armwise.features.event import Event
from armwise.features.keys import key_of
from armwise.models.base import Model, Setting
from armwise.models.budget import Budget, afford
from armwise.models.covariance import Regressions, dot, open_regression, owners_with, widened
from armwise.models.gate import Gate, add_gradient, gate_of, pass_through
from armwise.models.grouped_ridge import (
    KEPT_ABOVE,
    GroupedRidge,
    centre_terms,
    enrol_grouped,
    form,
    has_context,
    regress,
    split_row,
    turn_to,
)
from armwise.models.windows import (
    ENDS_TRIAL,
    EXPOSURE,
    IS_FULL,
    NEXT,
    OLDEST,
    RECEIVED,
    REWARD,
    ROWS,
    Windows,
    push,
    size_for,
    trim,
)

_EDGE = 0.001  # the log-loss has no gradient outside (0, 1), and too steep a one this near its ends
_FARTHEST = 1e6  # keeps a filter finite under any learning rate


class PreferenceFilter(GroupedRidge):
    learning_rate: float
    every: int
    windows: Windows
    offsets: Floats3  # by user: W − 1, over item features
    least_reward: float
    most_reward: float
    budget: Budget
    gate: Gate
    gradient: Floats2
    sources: Ints  # by item in hand: its row of the candidates or of the windows
    errors: Floats
    unread: Floats
    scratch = ("learning_rate", "every", "budget", "gate", "gradient", "sources", "errors", "unread")

    def filter_of(self, user_key: int) -> Floats2 | None:
        """A user's W, with a row and a column for each of `columns`; None if the user is unknown."""
        row, groups = row_of(self.regressions.owners, user_key), self.groups[: self.columns.table.rows]
        return None if row < 0 else 1 + self.offsets[row][np.ix_(groups, groups)]

    def forget_user(self, key: int) -> None:
        row = row_of(self.regressions.owners, key)
        if row >= 0:
            self.regressions.forget(key)
            self.windows.forget(row)
            self.forget_row(row)
            self.offsets[row] = 0

    def fit_widths(self, item_width: int) -> None:
        held = self.offsets.shape[1]
        side = padded(max(item_width, held + held // 8)) if item_width > held else held
        self.widen(side)
        self.gate.widen(side)
        self.windows.features = widened(self.windows.features, self.moments.shape[1])
        self.offsets, self.gradient = widened(self.offsets, side, side), np.zeros((side, side))


@dataclass(frozen=True)
class FilterRecipe:
    ridge: float
    window: int
    user_windows: tuple[tuple[str, int], ...]
    learning_rate: float
    every: int
    sigmoid: bool

    def build(self, setting: Setting) -> Model:
        return PreferenceFilter(
            _predict,
            _learn,
            revisit_at=address_of(_revisit),
            learning_rate=self.learning_rate,
            every=self.every,
            gate=Gate(sigmoid=self.sigmoid),
            columns=Columns(crossed=True, intercept=True, gated=self.sigmoid),
            regressions=Regressions(self.ridge, "user"),
            windows=Windows(self.window, ((key_of(user), size) for user, size in self.user_windows)),
            most_reward=1.0,
            budget=Budget(
                "adalinucb's covariance, filter and window for each user",
                "use fewer features, or the policy auto, which keeps none of them",
            ),
        )


@inline
def _prepare(model: PreferenceFilter) -> None:
    if model.item_width > len(model.ones) or len(model.crossings) != model.regressions.weights.shape[1]:
        call_python(model, "fit_widths", model.item_width)


@inline
def _afford(model: PreferenceFilter, users: int, unknown: int, rows: int) -> None:
    width = float(padded(model.columns.table.rows + unknown))
    side = float(padded(model.item_width + unknown))
    afford(model.budget, users * (width * width + side * side * (1 + (side > KEPT_ABOVE))) + rows * width)


@inline
def _make_room(model: PreferenceFilter, count: int) -> None:
    reserve(model, "sources", count)
    reserve(model, "errors", count)
    reserve(model, "unread", count)
    reserve(model.gate, "items", count)
    reserve(model.gate, "peaks", count)


@kernel
def _take(model: PreferenceFilter, rows: Floats2, count: int) -> None:
    """Hand the gate the items of the rows that `sources` lists. They must share their context."""
    gate, sources, width, is_crossed = model.gate, model.sources, model.item_width, has_context(model)
    items, peaks, active, gate.count, gate.width = gate.items, gate.peaks, gate.active, count, width
    for column in range(0, width, LANES):
        store(active, column, 0.0)
    for item in range(count):
        if is_crossed:
            split_row(model, rows[sources[item]], items[item])
        peak = repeat(0.0)
        for column in range(0, width, LANES):
            values = load(items, (item, column)) if is_crossed else load(rows, (sources[item], column))
            sizes = larger(values, 0.0 - values)
            store(items, (item, column), values)
            store(active, column, larger(load(active, column), sizes))
            peak = larger(peak, sizes)
        peaks[item] = largest(peak)


@kernel
def _stranger_variances(model: PreferenceFilter, count: int, out: Floats) -> None:
    matrix, groups, bases, prior = model.columns.matrix, model.groups, model.bases, 1.0 / model.regressions.ridge
    for candidate in range(count):
        x, length = matrix[candidate], 0.0
        for column in range(model.columns.table.rows):
            if x[column] != 0.0:
                length += x[column] ** 2 * gate_of(x[bases[groups[column]]] ** 2, model.gate.sigmoid)
        out[candidate] = length * prior


@kernel
def _predict(model: PreferenceFilter, event: Event, center: Floats, spread: Floats) -> None:
    columns, gate, count = model.columns, model.gate, event.count
    _afford(model, 1, lay_out(columns, event, 0, count), 0)
    _prepare(model)
    _make_room(model, count)
    user, sources = find(model.regressions.owners, event.user), model.sources
    for candidate in range(count):
        sources[candidate], center[candidate] = candidate, 0.0
    if user < 0:
        _stranger_variances(model, 0 if event.means_only else count, spread)
    else:
        _take(model, columns.matrix, count)
        turn_to(model, user)
        offsets, (matrix, moments) = model.offsets[user], centre_terms(model, user, gate.active)
        pass_through(gate, matrix, offsets, moments, center, spread)
        if has_context(model) and not event.means_only:
            form(model, model.merged[0], model.merged[0], True, gate.active, model.formed)
            pass_through(gate, model.formed, offsets, moments, model.unread, spread)
    novelty, prior = columns.novelty, 1.0 / model.regressions.ridge
    for candidate in range(count):
        # A filtered covariance need not be positive.
        spread[candidate] = math.sqrt(max(spread[candidate], 0.0) + novelty[candidate] * prior)


@inline
def _error(model: PreferenceFilter, row: int, center: float) -> float:
    """The loss's slope at a window row's centre, with rewards scaled so that all so far lie in [0, 1]."""
    least, span, outcomes = model.least_reward, model.most_reward - model.least_reward, model.windows.outcomes
    chance = (center - least) / span
    miss = (outcomes[row, EXPOSURE] * min(max(center, least), model.most_reward) - outcomes[row, REWARD]) / span**2
    if not model.windows.links[row, IS_FULL]:
        return float(miss)
    return float(miss / (chance * (1.0 - chance))) if _EDGE < chance < 1.0 - _EDGE else 0.0


@kernel
def _descend(model: PreferenceFilter, user: int) -> None:
    """One gradient step on the mean loss of a user's window."""
    windows, gate, width = model.windows, model.gate, model.item_width
    _make_room(model, windows.queues[user, ROWS])
    links, sources, errors, gradient = windows.links, model.sources, model.errors, model.gradient
    offsets, row = model.offsets[user], windows.queues[user, OLDEST]
    turn_to(model, user)
    while row:
        # Rows share their matrix while they share a context: a trial's do, and without contexts all do.
        count, ends = 0, False
        while row and not ends:
            sources[count], ends = row, has_context(model) and links[row, ENDS_TRIAL] != 0
            count, row = count + 1, links[row, NEXT]
        _take(model, windows.features, count)
        matrix, moments = centre_terms(model, user, gate.active)
        pass_through(gate, matrix, offsets, moments, errors, model.unread)
        for item in range(count):
            errors[item] = _error(model, sources[item], errors[item])
        add_gradient(gate, matrix, moments, errors, gradient)
    rate = model.learning_rate / windows.queues[user, ROWS]
    for feature in range(width):
        for column in range(0, width if has_context(model) or gate.active[feature] != 0.0 else 0, LANES):
            at = (feature, column)
            store(offsets, at, smaller(larger(load(offsets, at) - load(gradient, at) * rate, -_FARTHEST), _FARTHEST))
            store(gradient, at, 0.0)


@inline
def _revealed(event: Event, candidate: int) -> tuple[int, int]:
    return (0, event.count) if event.has_rewards else (candidate, candidate + 1)


@kernel
def _open(model: PreferenceFilter, event: Event, candidate: int) -> int:
    """Lay out the candidates whose rewards are known, and return the user's row."""
    (first, stop), regressions = _revealed(event, candidate), model.regressions
    users, rows = owners_with(regressions, event.user), model.windows.held + stop - first
    unknown = lay_out(model.columns, event, first, stop)
    _afford(model, users, unknown, rows)
    if unknown > 0:
        for other in range(first, stop):
            _afford(model, users, lay_out(model.columns, event, other, other + 1), rows)
            enrol_grouped(model, event, other)
        if event.has_rewards:
            lay_out(model.columns, event, first, stop)
    user = open_regression(regressions, event.user, model.columns.table.rows)
    _prepare(model)
    reserve(model, "moments", user + 1)
    reserve(model, "offsets", user + 1)
    reserve(model.windows, "queues", user + 1)
    return user


@kernel
def _slide(model: PreferenceFilter, event: Event, user: int, candidate: int, reward: float, exposure: float) -> None:
    """Move the user's window on by this trial, and take the filter's step if it is due."""
    if model.learning_rate == 0.0:
        return
    (first, stop), windows, is_full = _revealed(event, candidate), model.windows, event.has_rewards
    trim(windows, user, size_for(windows, event.user) - 1)
    for other in range(first, stop):
        earned, seen = (event.rewards[other], 1.0) if is_full else (reward, exposure)
        model.least_reward, model.most_reward = min(model.least_reward, earned), max(model.most_reward, earned)
        push(windows, user, model.columns.matrix[other], earned, seen, is_full, other == stop - 1)
    if windows.queues[user, RECEIVED] % model.every == 0:
        _descend(model, user)


@kernel
def _learn(model: PreferenceFilter, event: Event, candidate: int, reward: float, exposure: float) -> float:
    user = _open(model, event, candidate)
    x = model.columns.matrix[candidate]
    # The gate shrinks centres, so slots are judged against the unfiltered estimate.
    expected = dot(model.regressions.weights[user], x, model.columns.table.rows)
    regress(model, user, x, reward, exposure)
    _slide(model, event, user, candidate, reward, exposure)
    return expected


@kernel
def _revisit(model: PreferenceFilter, event: Event, candidate: int, reward: float) -> None:
    if find(model.regressions.owners, event.user) >= 0:
        _slide(model, event, _open(model, event, candidate), candidate, reward, 1.0)
