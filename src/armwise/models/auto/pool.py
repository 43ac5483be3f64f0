"""The pool: eight learners over all of an event's features, which differ in their priors and their drift."""

import math

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, Singles, Singles2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, store, total
from armwise.compiled.state import State
from armwise.compiled.table import find, find_or_add
from armwise.features.encoder import Features, append
from armwise.features.event import Event
from armwise.features.keys import NOBODY
from armwise.models.auto.gathering import gather, gathered
from armwise.models.auto.item_side import ItemSide, add_item_beliefs, touch_item
from armwise.models.auto.pairs import BIN, CONSTANT, CONTEXT, USER, Side, Terms
from armwise.models.auto.rewards import Outcome, assess
from armwise.models.auto.scaling import Scaler, bin_features, count_features, scale_features
from armwise.models.auto.touching import move, moved, touch
from armwise.models.auto.upkeep import cells_of, keep_up

# First prior variances, one column a learner. Rows: constant, context, bin, user.
ACTION_PRIORS = (
    (0.25, 0.25, 0.25, 0.25, 2.0, 0.5, 4.0, 32.0),
    (0.03, 0.25, 0.25, 0.05, 0.2, 2.0, 16.0, 128.0),
    (0.01, 0.05, 0.05, 0.02, 0.05, 2.0, 16.0, 128.0),
    (0.02, 0.05, 0.02, 0.05, 2.0, 0.5, 2.0, 0.1),
)
ITEM_PRIORS = (
    (0.1, 0.25, 0.25, 0.5, 2.0, 1.0, 2.0, 4.0),
    (0.1, 1.0, 1.5, 3.0, 0.5, 4.0, 2.0, 4.0),
    (0.01, 0.05, 0.1, 0.1, 0.05, 0.2, 0.2, 0.2),
    (0.02, 0.05, 0.02, 0.05, 8.0, 2.0, 16.0, 0.1),
)
COMMON_PRIORS = np.vstack([np.array(ITEM_PRIORS[:USER]) / 4, (0.005, 0.01, 0.005, 0.01, 0.5, 0.5, 0.02, 0.02)])
INTERCEPT_PRIOR = 4.0
DRIFTS = (0, 0, 6e-5, 2e-5, 0, 1e-5, 0, 0)  # the share of a weight that fades per event
CONVICTION = (2, 2, 4, 4, 2, 30, 2, 1e9)  # the last learner keeps its wide priors, for rewards without noise
FIRST_REVIEW, REVIEW_PACE = 50, 1.2  # priors are learned whenever the events have grown by this factor
ALWAYS = 6  # the key of the constant term, and of the common column
COMMON = 0
TRIALS, LAST_SEEN = range(2)


class Pool(State):
    scaler: Scaler
    actions: Side
    items: ItemSide
    intercept: Singles2  # its means and its variances
    history: Floats2  # by action: its TRIALS, and the event in which it was LAST_SEEN
    drifts: Singles
    conviction: Singles
    last_upkeep: int
    next_review: int
    context: Features  # the event's scaled context
    bins: Features
    terms: Terms
    rights: Features
    belief: Singles2  # each lane's logit and variance for the event being learned
    steps: Singles2
    asked_keys: Ints  # the candidates whose columns `actions.wanted` holds, while the table has `asked_rows` rows
    asked_rows: int
    scratch = ("context", "bins", "terms", "rights", "belief", "steps", "asked_keys", "asked_rows")

    def __init__(self) -> None:
        super().__init__(scaler=Scaler(), drifts=DRIFTS, conviction=CONVICTION, next_review=FIRST_REVIEW)
        self.actions = Side(np.vstack([ACTION_PRIORS, COMMON_PRIORS]), add_common=ALWAYS)
        self.items, self.history = ItemSide(np.array(ITEM_PRIORS)), np.zeros((1, 2))
        self.intercept = np.array([[0] * LANES, [INTERCEPT_PRIOR] * LANES], np.float32)
        self.belief, self.steps = np.zeros((2, LANES), np.float32), np.zeros((2, LANES), np.float32)
        self.context, self.bins, self.rights, self.terms = Features(), Features(), Features(), Terms()

    def forget_actions(self, keys: list[int]) -> list[int]:
        """Returns the columns that the actions had."""
        side = self.actions
        columns = side.columns.retire(keys, (side.shared.grid, side.personal.grid))
        self.history[columns], self.asked_rows = 0, 0
        if columns and not len(side.columns.retired):
            keep_up(side, side.mix, np.ones(LANES, np.float32), self.conviction[:0], 1.0)
        return columns

    def forget_user(self, key: int) -> None:
        self.actions.personal.forget(key)
        self.items.side.personal.forget(key)


@kernel
def _list_terms(pool: Pool, event: Event) -> None:
    scale_features(pool.scaler, event.context, pool.context)
    bin_features(pool.scaler, event.context, pool.bins)
    terms, listed, size = pool.terms, pool.terms.features, pool.context.count + pool.bins.count + 2
    reserve(listed, "keys", size)
    reserve(listed, "values", size)
    reserve(terms, "groups", size)
    keys, values, groups, at = listed.keys, listed.values, terms.groups, 1
    keys[0], values[0], groups[0] = ALWAYS, 1.0, CONSTANT
    for group, source in ((CONTEXT, pool.context), (BIN, pool.bins)):
        source_keys, source_values = source.keys, source.values
        for entry in range(source.count):
            keys[at], values[at], groups[at] = source_keys[entry], source_values[entry], group
            at += 1
    keys[at], values[at], groups[at] = event.user, 1.0, USER
    terms.shared, listed.count = at, at + (event.user != NOBODY)


@inline
def _find_columns(pool: Pool, event: Event) -> None:
    """Put the candidates' columns, then the common one, in `actions.wanted`. Most pools repeat the last."""
    side, count, keys, table = pool.actions, event.count, event.keys, pool.actions.columns.table
    reserve(side, "wanted", count + 1)
    reserve(pool, "asked_keys", count)
    wanted, asked, size = side.wanted, pool.asked_keys, table.rows - table.free
    changes = int(side.count != count + 1 or pool.asked_rows != size)
    for candidate in range(count):
        changes += asked[candidate] != keys[candidate]
    for candidate in range(count if changes else 0):
        wanted[candidate], asked[candidate] = find(table, keys[candidate]), keys[candidate]
    wanted[count], side.count, pool.asked_rows = COMMON, count + 1, size


@kernel
def predict_pool(pool: Pool, event: Event, means: Floats, variances: Floats) -> float:
    """Write each candidate's logit and its own variance. Returns the variance that all candidates share."""
    _list_terms(pool, event)
    _find_columns(pool, event)
    side, mix = pool.actions, load(pool.actions.mix, 0)
    prior, common_prior = gather(side, pool.terms)
    common, common_variance = gathered(side, COMMON, common_prior)
    common += total(load(pool.intercept, (0, 0)) * mix)
    wanted = side.wanted
    for candidate in range(event.count):
        mean, variances[candidate] = gathered(side, wanted[candidate], prior)
        means[candidate] = mean + common
    if event.items.width > 0 or event.items.listed.count > 0:
        add_item_beliefs(pool.items, pool.terms, event, means, variances)
    return common_variance + total(load(pool.intercept, (1, 0)) * mix)


@kernel
def open_lesson(pool: Pool, event: Event, candidate: int) -> int:
    """Register an event's features and put each learner's belief in `pool.belief`. Returns the action's column."""
    count_features(pool.scaler, event.context)
    _list_terms(pool, event)
    store(pool.belief, (0, 0), load(pool.intercept, (0, 0)))
    store(pool.belief, (1, 0), load(pool.intercept, (1, 0)))
    touch_item(pool.items, pool.terms, event, candidate, pool.belief)
    column, pool.rights.count = find_or_add(pool.actions.columns.table, event.keys[candidate]), 0
    append(pool.rights, COMMON, 1.0)
    append(pool.rights, column, 1.0)
    touch(pool.actions, pool.terms, pool.rights, pool.belief)
    reserve(pool, "history", column + 1)
    pool.history[column, TRIALS] += 1.0
    pool.history[column, LAST_SEEN] = pool.scaler.events
    return column


@kernel
def close_lesson(pool: Pool, outcome: Outcome, losses: Floats) -> None:
    """Learn the opened event's outcome, and write each learner's loss on it."""
    steps, belief, intercept = pool.steps, pool.belief, pool.intercept
    for lane in range(LANES):
        losses[lane], steps[0, lane], steps[1, lane] = assess(belief[0, lane], belief[1, lane], outcome)
    move(pool.items.side, steps)
    move(pool.actions, steps)
    mean, variance = moved(load(intercept, (0, 0)), load(intercept, (1, 0)), 1.0, steps)
    store(intercept, (0, 0), mean)
    store(intercept, (1, 0), variance + load(pool.drifts, 0))


@inline
def needs_upkeep(pool: Pool) -> bool:
    """A pass costs what the pool holds, so passes come ever more seldom and their cost per event stays flat."""
    cells = cells_of(pool.actions) + cells_of(pool.items.side)
    wait = max(min(cells // 16, pool.last_upkeep // 4), (cells - 200_000) // 8)
    return pool.scaler.events - pool.last_upkeep > wait


@kernel
def keep_pool_up(pool: Pool, mix: Singles, factor: float) -> None:
    """Adopt new weights for the lanes, and multiply every weight by `factor`."""
    now, kept = pool.scaler.events, pool.steps[0]
    for lane in range(LANES):
        kept[lane] = math.exp((pool.last_upkeep - now) * pool.drifts[lane])
    conviction = pool.conviction[: LANES if now >= pool.next_review else 0]
    keep_up(pool.actions, mix, kept, conviction, factor)
    keep_up(pool.items.side, mix, kept, conviction, factor)
    pool.last_upkeep = now
    if len(conviction) > 0:
        pool.next_review = int(now * REVIEW_PACE)
