"""AdaLinUCB's model: a ridge regression per user, seen through a learned filter W.

For an item's features a, with M = σ(aaᵀ) ⊙ W ⊙ A⁻¹, the centre is aᵀMb and the variance aᵀMa.

A context crosses each item feature into a group of columns, and one entry of the filter then covers a whole
block of A⁻¹. Filtering inside a block would undo the cancellations that regression on a context relies on.
"""

import math
from dataclasses import dataclass

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Floats3, Ints
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import address_of, inline, kernel
from armwise.compiled.lanes import LANES, larger, load, padded, repeat, store, total
from armwise.compiled.table import find, row_of
from armwise.features.columns import Columns, enrol, lay_out
from armwise.features.event import Event
from armwise.features.keys import key_of
from armwise.models.base import Model, Setting
from armwise.models.budget import Budget, afford
from armwise.models.covariance import Regressions, dot, open_regression, owners_with, update
from armwise.models.gate import TERMS, accumulate, gate, pass_through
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
_PLAIN, _FILTERED, _FILTERED_COVARIANCE, _SLOPE, _GRADIENT, _SQUARES = range(6)
_ITEM, _PASSED, _ACTIVE, _MOMENTS, _VECTORS = range(5)


class PreferenceFilter(Model):
    learning_rate: float
    every: int
    sigmoid: bool
    columns: Columns
    regressions: Regressions
    windows: Windows
    moments: Floats2  # by user: b
    offsets: Floats3  # by user: W − 1, over item features
    groups: Ints  # by column: its item feature
    bases: Ints  # by item feature: its uncrossed column
    item_width: int
    least_reward: float
    most_reward: float
    budget: Budget
    squares: Floats3
    vectors: Floats2
    terms: Floats2
    crossings: Floats  # by column: the value of its context feature
    merged: Floats3  # by item feature: its rows of S, summed with the context and with b as weights
    scratch = ("learning_rate", "every", "sigmoid", "budget", "squares", "vectors", "terms", "crossings", "merged")

    def filter_of(self, user_key: int) -> Floats2 | None:
        """A user's W, with a row and a column for each of `columns`; None if the user is unknown."""
        row, groups = row_of(self.regressions.owners, user_key), self.groups[: self.columns.table.rows]
        return None if row < 0 else 1 + self.offsets[row][np.ix_(groups, groups)]

    def forget_user(self, key: int) -> None:
        row = row_of(self.regressions.owners, key)
        if row >= 0:
            self.regressions.forget(key)
            self.windows.forget(row)
            self.moments[row], self.offsets[row] = 0, 0

    def fit_widths(self, item_width: int) -> None:
        width, held = self.regressions.weights.shape[1], self.offsets.shape[1]
        if width > self.moments.shape[1]:
            self.moments = np.pad(self.moments, ((0, 0), (0, width - self.moments.shape[1])))
            self.windows.widen(width)
        if item_width > held:
            more = padded(max(item_width, held + held // 8)) - held
            self.offsets = np.pad(self.offsets, ((0, 0), (0, more), (0, more)))
        side = self.offsets.shape[1]
        self.squares, self.vectors = np.zeros((_SQUARES, side, side)), np.zeros((_VECTORS, side))
        self.terms, self.crossings, self.merged = np.zeros((TERMS, side)), np.zeros(width), np.zeros((2, side, width))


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
            sigmoid=self.sigmoid,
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
def _has_context(model: PreferenceFilter) -> bool:
    return model.item_width < model.columns.table.rows


@inline
def _prepare(model: PreferenceFilter) -> None:
    if model.item_width > model.terms.shape[1] or len(model.crossings) != model.regressions.weights.shape[1]:
        call_python(model, "fit_widths", model.item_width)


@inline
def _afford(model: PreferenceFilter, users: int, unknown: int, rows: int) -> None:
    width = float(padded(model.columns.table.rows + unknown))
    side = float(padded(model.item_width + unknown))
    afford(model.budget, users * (width * width + side * side) + rows * width)


@inline
def _read_item(model: PreferenceFilter, x: Floats, item: Floats) -> None:
    """Pick the item's own features out of a row."""
    if _has_context(model):
        for feature in range(model.item_width):
            item[feature] = x[model.bases[feature]]
    else:
        for column in range(0, model.item_width, LANES):
            store(item, column, load(x, column))


@inline
def _note(model: PreferenceFilter, x: Floats) -> None:
    """Mark the item features that a row uses, and read its context off it."""
    item, active = model.vectors[_ITEM], model.vectors[_ACTIVE]
    _read_item(model, x, item)
    for column in range(0, model.item_width, LANES):
        values = load(item, column)
        store(active, column, larger(load(active, column), larger(values, 0.0 - values)))
    if _has_context(model):
        for column in range(model.columns.table.rows):
            if item[model.groups[column]] != 0.0:
                model.crossings[column] = x[column] / item[model.groups[column]]


@inline
def _clear_notes(model: PreferenceFilter) -> None:
    for column in range(0, model.item_width, LANES):
        store(model.vectors, (_ACTIVE, column), 0.0)


@kernel
def _merge(model: PreferenceFilter, user: int, weights: Floats, out: Floats2) -> None:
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
def _products(model: PreferenceFilter, left: Floats2, right: Floats2, symmetric: bool, out: Floats2) -> None:
    """The active rows of left·rightᵀ. Each row of either is zero before its own number."""
    active, count, width = model.vectors[_ACTIVE], model.item_width, model.columns.table.rows
    for i in range(count):
        if active[i] == 0.0:
            continue
        for j in range(count):
            if symmetric and j < i and active[j] != 0.0:
                out[i, j] = out[j, i]
                continue
            sums = repeat(0.0)
            for column in range(max(i, j) // LANES * LANES, width, LANES):
                sums += load(left, (i, column)) * load(right, (j, column))
            out[i, j] = total(sums)


@inline
def _apply_filter(model: PreferenceFilter, user: int, source: Floats2, out: Floats2) -> None:
    offsets, active, count = model.offsets[user], model.vectors[_ACTIVE], model.item_width
    for feature in range(count):
        if active[feature] != 0.0:
            for column in range(0, count, LANES):
                store(out, (feature, column), load(source, (feature, column)) * (load(offsets, (feature, column)) + 1))


@kernel
def _reduce(model: PreferenceFilter, user: int) -> None:
    """Write the item × item matrix of the noted rows, plain and filtered: A⁻¹, or with a context cᵀA⁻¹b by block."""
    plain = model.squares[_PLAIN]
    if _has_context(model):
        _merge(model, user, model.crossings, model.merged[0])
        _products(model, model.merged[0], model.merged[1], False, plain)
    else:
        _products(model, model.regressions.roots[user], model.regressions.roots[user], True, plain)
    _apply_filter(model, user, plain, model.squares[_FILTERED])


@inline
def _begin(model: PreferenceFilter, user: int, moments: Floats) -> None:
    """Write what turns a row that passed the filtered matrix into a centre: b, or ones if the matrix holds b."""
    if _has_context(model):
        _merge(model, user, model.moments[user], model.merged[1])
    for feature in range(model.item_width):
        moments[feature] = 1.0 if _has_context(model) else model.moments[user, feature]


@kernel
def _predict(model: PreferenceFilter, event: Event, center: Floats, spread: Floats) -> None:
    columns, count, sigmoid = model.columns, event.count, model.sigmoid
    _afford(model, 1, lay_out(columns, event, 0, count), 0)
    _prepare(model)
    matrix, width, prior = columns.matrix, model.item_width, 1.0 / model.regressions.ridge
    user = find(model.regressions.owners, event.user)
    if user < 0:
        for candidate in range(count):
            x, variance = matrix[candidate], columns.novelty[candidate]
            for column in range(columns.table.rows):
                if x[column] != 0.0:
                    variance += x[column] ** 2 * gate(x[model.bases[model.groups[column]]] ** 2, sigmoid)
            center[candidate], spread[candidate] = 0.0, math.sqrt(variance * prior)
        return
    _clear_notes(model)
    for candidate in range(count):
        _note(model, matrix[candidate])
    squares, item, passed, moments = (
        model.squares,
        model.vectors[_ITEM],
        model.vectors[_PASSED],
        model.vectors[_MOMENTS],
    )
    _begin(model, user, moments)
    _reduce(model, user)
    if _has_context(model):
        _products(model, model.merged[0], model.merged[0], True, squares[_PLAIN])
        _apply_filter(model, user, squares[_PLAIN], squares[_FILTERED_COVARIANCE])
    for candidate in range(count):
        _read_item(model, matrix[candidate], item)
        pass_through(squares[_FILTERED], item, width, sigmoid, model.terms, passed)
        center[candidate] = dot(passed, moments, width)
        if _has_context(model):
            pass_through(squares[_FILTERED_COVARIANCE], item, width, sigmoid, model.terms, passed)
        # A filtered covariance need not be positive.
        spread[candidate] = math.sqrt(max(dot(passed, item, width), 0.0) + columns.novelty[candidate] * prior)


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
    windows, width, sigmoid, squares = model.windows, model.item_width, model.sigmoid, model.squares
    features, links, passed, active = windows.features, windows.links, model.vectors[_PASSED], model.vectors[_ACTIVE]
    slope, gradient, plain, offsets = squares[_SLOPE], squares[_GRADIENT], squares[_PLAIN], model.offsets[user]
    item, moments, row = model.vectors[_ITEM], model.vectors[_MOMENTS], windows.queues[user, OLDEST]
    _begin(model, user, moments)
    while row:
        # Rows share their matrices while they share a context: a trial's do, and without contexts all do.
        stop, ends = row, False
        _clear_notes(model)
        while stop and not ends:
            _note(model, features[stop])
            stop, ends = links[stop, NEXT], _has_context(model) and links[stop, ENDS_TRIAL] != 0
        _reduce(model, user)
        while row != stop:
            _read_item(model, features[row], item)
            pass_through(squares[_FILTERED], item, width, sigmoid, model.terms, passed)
            error = _error(model, row, dot(passed, moments, width))
            if error != 0.0:
                accumulate(slope, item, width, sigmoid, model.terms, error)
            row = links[row, NEXT]
        for feature in range(width):
            if active[feature] != 0.0:
                for column in range(0, width, LANES):
                    at = (feature, column)
                    store(gradient, at, load(gradient, at) + load(slope, at) * load(plain, at) * load(moments, column))
                    store(slope, at, 0.0)
    rate = model.learning_rate / windows.queues[user, ROWS]
    for feature in range(width):
        for column in range(0, width, LANES):
            at = (feature, column)
            moved = larger(load(offsets, at) - load(gradient, at) * rate, -_FARTHEST)
            store(offsets, at, 0.0 - larger(0.0 - moved, -_FARTHEST))
            store(gradient, at, 0.0)


@kernel
def _enrol(model: PreferenceFilter, event: Event, candidate: int) -> None:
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
            _enrol(model, event, other)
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
    x, width, moments = model.columns.matrix[candidate], model.columns.table.rows, model.moments[user]
    # The gate shrinks centres, so slots are judged against the unfiltered estimate.
    expected = dot(model.regressions.weights[user], x, width)
    update(model.regressions, user, x, width, reward / exposure, exposure)
    for column in range(width):
        moments[column] += reward * x[column]
    _slide(model, event, user, candidate, reward, exposure)
    return expected


@kernel
def _revisit(model: PreferenceFilter, event: Event, candidate: int, reward: float) -> None:
    if find(model.regressions.owners, event.user) >= 0:
        _slide(model, event, _open(model, event, candidate), candidate, reward, 1.0)
