"""The pool: eight learners over all of an event's features, which differ in their priors and their drift."""

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, Singles, Singles2
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import kernel
from armwise.compiled.lanes import LANES, larger, load, repeat, smaller, store, total
from armwise.compiled.state import State
from armwise.compiled.table import find, find_or_add
from armwise.features.encoder import Features, append
from armwise.features.event import Event
from armwise.features.items import IS_DENSE, START, STOP, copy_features
from armwise.features.keys import NOBODY
from armwise.models.auto.pairs import (
    BIN,
    CONSTANT,
    CONTEXT,
    USER,
    Side,
    Terms,
    Touched,
    begin,
    gather,
    move,
    moved,
    sums_at,
    touch,
    want,
)
from armwise.models.auto.priors import fade_weights, learn_priors
from armwise.models.auto.rewards import Outcome, assess
from armwise.models.auto.scaling import (
    CLIP,
    Scaler,
    bin_features,
    count_features,
    scale_features,
    scaled,
    shift_and_scale,
)
from armwise.models.grid import drop_row

# Prior variances, one column a learner. Rows: constant, context, bin, user.
ACTION_PRIORS = [
    [0.25, 0.25, 0.25, 0.25, 1.0, 0.5, 4.0, 32.0],
    [0.03, 0.25, 0.25, 0.05, 0.2, 2.0, 16.0, 128.0],
    [0.01, 0.05, 0.05, 0.02, 0.05, 2.0, 16.0, 128.0],
    [0.02, 0.05, 0.02, 0.05, 1.0, 0.5, 0.1, 0.1],
]
ITEM_PRIORS = [
    [0.1, 0.25, 0.25, 0.5, 1.0, 1.0, 2.0, 4.0],
    [0.1, 1.0, 1.5, 3.0, 0.5, 4.0, 2.0, 4.0],
    [0.01, 0.05, 0.1, 0.1, 0.05, 0.2, 0.2, 0.2],
    [0.02, 0.05, 0.02, 0.05, 6.0, 2.0, 0.1, 0.1],
]
DRIFTS = [0, 0, 6e-5, 2e-5, 0, 5e-6, 0, 0]  # the share of a weight that fades per event
INTERCEPT_PRIOR = 4.0
COMMON = 0.5  # the value of an item feature that all items have: it carries what lifts every action alike
FIRST_REVIEW, REVIEW_PACE = 50, 1.2  # priors are learned whenever the events have grown by this factor
CONVICTION = [2, 2, 4, 4, 2, 4, 2, 1e9]
ALWAYS = 6  # the key of the constant term
MAX_ITEM_FEATURES = 1_000_000
TRIALS, LAST_SEEN = range(2)
_SHIFT, _SCALE, _MEAN, _VARIANCE = range(4)


class Pool(State):
    context_scaler: Scaler
    item_scaler: Scaler
    actions: Side
    features: Side
    intercept: Singles2  # its means and its variances
    history: Floats2  # by action: its TRIALS, and the event in which it was LAST_SEEN
    steps: Singles2  # each lane's g and h for the event being learned
    conviction: Singles
    drifts: Singles
    next_review: int
    context: Features  # the event's scaled context
    bins: Features
    terms: Terms
    item: Features
    rights: Features
    touched_actions: Touched
    touched_features: Touched
    belief: Singles2
    listed_places: Ints
    dense: Floats2  # for the items' dense columns: shift, scale, mean weight and variance
    scratch = (
        *("context", "bins", "terms", "item", "rights", "touched_actions", "touched_features"),
        *("belief", "listed_places", "dense"),
    )

    def __init__(self) -> None:
        super().__init__(
            context_scaler=Scaler(),
            item_scaler=Scaler(),
            terms=Terms(),
            conviction=CONVICTION,
            next_review=FIRST_REVIEW,
            drifts=DRIFTS,
        )
        self.actions, self.features = Side(np.array(ACTION_PRIORS)), Side(np.array(ITEM_PRIORS))
        self.intercept = np.array([[0] * LANES, [INTERCEPT_PRIOR] * LANES], np.float32)
        self.steps, self.belief = np.array([[0] * LANES] * 2, np.float32), np.zeros((2, LANES), np.float32)
        self.context, self.bins, self.item, self.rights = Features(), Features(), Features(), Features()
        self.history, self.touched_actions, self.touched_features = np.zeros((0, 2)), Touched(), Touched()

    def fit_dense(self, width: int) -> None:
        self.dense = np.zeros((4, width))

    def stretch(self, factor: float, shift: float) -> None:
        """Turn every logit into factor·logit + shift."""
        self.intercept[0] = factor * self.intercept[0] + shift
        for side in (self.actions, self.features) if factor != 1 else ():
            for grid in (side.shared, side.personal):
                grid.cells[: grid.cells_used, :LANES] *= factor

    def forget_actions(self, keys: list[int]) -> list[int]:
        """Returns the columns that the actions had."""
        columns = self.actions.columns.retire(keys, (self.actions.shared, self.actions.personal))
        self.history[columns] = 0
        return columns

    def forget_user(self, key: int) -> None:
        drop_row(self.actions.personal, key)
        drop_row(self.features.personal, key)


@kernel
def _list_terms(pool: Pool, event: Event) -> None:
    scale_features(pool.context_scaler, event.context, pool.context)
    bin_features(pool.context_scaler, event.context, pool.bins)
    terms, listed, size = pool.terms, pool.terms.features, pool.context.count + pool.bins.count + 2
    if len(terms.rows) < size:
        reserve(listed, "keys", size)
        reserve(listed, "values", size)
        reserve(terms, "groups", size)
        reserve(terms, "rows", size)
    keys, values, groups, at = listed.keys, listed.values, terms.groups, 1
    keys[0], values[0], groups[0] = ALWAYS, 1.0, CONSTANT
    for group, source in ((CONTEXT, pool.context), (BIN, pool.bins)):
        source_keys, source_values = source.keys, source.values
        for entry in range(source.count):
            keys[at], values[at], groups[at] = source_keys[entry], source_values[entry], group
            at += 1
    keys[at], values[at], groups[at] = event.user, 1.0, USER
    listed.count = at + (event.user != NOBODY)


@kernel
def _add_item_features(pool: Pool, event: Event, mix: Singles, means: Floats, variances: Floats) -> None:
    side, items, scaler, weights = pool.features, event.items, pool.item_scaler, load(mix, 0)
    rows, table, listed, at = items.rows, side.columns.table, items.listed, 0
    if pool.dense.shape[1] != items.dense.shape[1]:
        call_python(pool, "fit_dense", items.dense.shape[1])
    begin(side)
    want(side, find(table, ALWAYS))
    reserve(pool, "listed_places", items.width)
    for column in range(items.width):
        pool.listed_places[column] = want(side, find(table, items.dense_keys[column]))
    at = items.width
    for candidate in range(event.count if listed.count else 0):
        start, stop = rows[event.rows[candidate], START], rows[event.rows[candidate], STOP]
        reserve(pool, "listed_places", at + stop - start)
        for entry in range(start, stop):
            pool.listed_places[at] = want(side, find(table, listed.keys[entry]))
            at += 1
    gather(side, pool.terms)
    mean, variance = sums_at(side, 0)
    store(pool.belief, (0, 0), load(pool.intercept, (0, 0)) + mean * COMMON)
    store(pool.belief, (1, 0), load(pool.intercept, (1, 0)) + variance * COMMON**2)
    if items.width == 0 and listed.count == 0:
        return
    dense, values, places = pool.dense, items.dense, pool.listed_places
    for column in range(dense.shape[1]):
        dense[_MEAN, column] = dense[_VARIANCE, column] = 0.0
        if column < items.width:
            dense[_SHIFT, column], dense[_SCALE, column] = shift_and_scale(scaler, items.dense_keys[column])
            mean, variance = sums_at(side, places[column])
            dense[_MEAN, column] = total(mean * weights) * scaler.shrink
            dense[_VARIANCE, column] = total(variance * weights) * scaler.shrink**2
    at = items.width
    for candidate in range(event.count):
        row = event.rows[candidate]
        if rows[row, IS_DENSE]:
            sum_mean = sum_variance = repeat(0.0)
            for column in range(0, dense.shape[1], LANES):
                z = (load(values, (row, column)) - load(dense, (_SHIFT, column))) * load(dense, (_SCALE, column))
                z = smaller(larger(z, -CLIP), CLIP)
                sum_mean += z * load(dense, (_MEAN, column))
                sum_variance += z * z * load(dense, (_VARIANCE, column))
            means[candidate] += total(sum_mean)
            variances[candidate] += total(sum_variance)
        for entry in range(rows[row, START], rows[row, STOP]):
            value = scaled(scaler, listed.keys[entry], listed.values[entry])
            mean, variance = sums_at(side, places[at])
            means[candidate] += total(mean * weights) * value
            variances[candidate] += total(variance * weights) * value * value
            at += 1


@kernel
def predict_pool(pool: Pool, event: Event, mix: Singles, means: Floats, variances: Floats) -> float:
    """Write each candidate's logit and its own variance, averaged over the learners by `mix`.

    Returns the variance that all candidates share. `pool.actions.wanted` is left holding their columns.
    """
    _list_terms(pool, event)
    side, keys, weights = pool.actions, event.keys, load(mix, 0)
    begin(side)
    reserve(side, "wanted", event.count)
    wanted, places, table = side.wanted, side.places, side.columns.table
    for candidate in range(event.count):
        wanted[candidate] = column = find(table, keys[candidate])
        if column >= 0:
            places[column] = candidate + 1
    side.count = event.count
    gather(side, pool.terms)
    for candidate in range(event.count):
        mean, variance = sums_at(side, candidate)
        means[candidate], variances[candidate] = total(mean * weights), total(variance * weights)
    _add_item_features(pool, event, mix, means, variances)
    common = total(load(pool.belief, (0, 0)) * weights)
    for candidate in range(event.count):
        means[candidate] += common
    return total(load(pool.belief, (1, 0)) * weights)


@kernel
def open_lesson(pool: Pool, event: Event, candidate: int) -> int:
    """Register an event's features and put each learner's belief in `pool.belief`. Returns the action's column."""
    item, rights, table = pool.item, pool.rights, pool.features.columns.table
    item.count = rights.count = 0
    copy_features(event.items, event.rows[candidate], item)
    count_features(pool.context_scaler, event.context)
    count_features(pool.item_scaler, item)
    _list_terms(pool, event)
    store(pool.belief, (0, 0), load(pool.intercept, (0, 0)))
    store(pool.belief, (1, 0), load(pool.intercept, (1, 0)))
    append(rights, find_or_add(table, ALWAYS), COMMON)
    for entry in range(item.count):
        value = scaled(pool.item_scaler, item.keys[entry], item.values[entry])
        if value != 0.0 and (table.rows < MAX_ITEM_FEATURES or find(table, item.keys[entry]) >= 0):
            append(rights, find_or_add(table, item.keys[entry]), value)
    touch(pool.features, pool.terms, rights, pool.touched_features, pool.belief)
    column, rights.count = find_or_add(pool.actions.columns.table, event.keys[candidate]), 0
    append(rights, column, 1.0)
    touch(pool.actions, pool.terms, rights, pool.touched_actions, pool.belief)
    reserve(pool, "history", column + 1)
    pool.history[column, TRIALS] += 1.0
    pool.history[column, LAST_SEEN] = pool.context_scaler.events
    return column


@kernel
def close_lesson(pool: Pool, outcome: Outcome, losses: Floats) -> None:
    """Learn the opened event's outcome, and write each learner's loss on it."""
    steps, belief, intercept = pool.steps, pool.belief, pool.intercept
    for lane in range(LANES):
        losses[lane], steps[0, lane], steps[1, lane] = assess(belief[0, lane], belief[1, lane], outcome)
    move(pool.features, pool.touched_features, steps)
    move(pool.actions, pool.touched_actions, steps)
    mean, variance = moved(load(intercept, (0, 0)), load(intercept, (1, 0)), np.float32(1), steps)
    store(intercept, (0, 0), mean)
    store(intercept, (1, 0), variance + load(pool.drifts, 0))
    fade_weights(pool.actions, pool.context_scaler.events, pool.drifts, steps[0])
    fade_weights(pool.features, pool.context_scaler.events, pool.drifts, steps[0])
    if pool.context_scaler.events >= pool.next_review:
        pool.next_review = int(pool.next_review * REVIEW_PACE)
        learn_priors(pool.actions, pool.conviction)
        learn_priors(pool.features, pool.conviction)
