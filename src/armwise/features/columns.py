"""Lay an event's candidates out as rows of a dense matrix, for models that keep a full covariance."""

import math
import warnings

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, padded, store
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find, find_or_add
from armwise.features.encoder import Features, append
from armwise.features.event import Event
from armwise.features.items import IS_DENSE, START, STOP, copy_features, has_features
from armwise.features.keys import KIND_BITS, TAG, field_of, pair_key
from armwise.features.places import find_after

MAX_VALUES_PER_FIELD = 500
INTERCEPT = 2


class Columns(State):
    """Gives each feature a column when it is first learned.

    Joined, a row is [1, context, item]: right for a model per action. Crossed, it is item × [1, context],
    with the action's id for an item that has no features: right for weights that actions share, under
    which the context alone could not change a ranking.
    """

    crossed: bool
    intercept: bool
    gated: bool  # whether novelty is weighed by σ(item feature²), as AdaLinUCB weighs variances
    table: Table
    sources: Ints  # two keys a column: the item's or only feature, and the context's feature or 0
    tags: Table  # the categories that were given columns
    fields: Table
    field_sizes: Ints
    matrix: Floats2  # by candidate, zero-padded to whole lanes
    novelty: Floats  # by candidate: the squared length of its features that have no column yet
    item: Features
    plain_layout: int  # a dense item layout that is known to be this table's first columns
    is_quiet: bool  # whether a full field passes without a warning
    scratch = ("is_quiet", "crossed", "intercept", "gated", "matrix", "novelty", "item", "plain_layout")

    def __init__(self, *, crossed: bool, intercept: bool, gated: bool = False) -> None:
        super().__init__(crossed=crossed, intercept=intercept, gated=gated, item=Features())
        self.table, self.tags, self.fields = Table(), Table(), Table()

    def widen(self, width: int) -> None:
        self.matrix = np.zeros((len(self.matrix), width))

    def warn_of_full_field(self, values: int) -> None:
        warnings.warn(
            f"a feature has more than {values} categories; this policy keeps a full covariance and "
            "ignores further ones: use the policy auto for such features",
            stacklevel=4,
        )


@kernel
def _is_ignored(columns: Columns, key: int, enrolling: bool) -> bool:
    """Whether a category came after its field was full. An id-like field would otherwise grow for ever."""
    if key & KIND_BITS != TAG or find(columns.tags, key) >= 0:
        return False
    field = find_or_add(columns.fields, field_of(key)) if enrolling else find(columns.fields, field_of(key))
    if field < 0:
        return False
    reserve(columns, "field_sizes", field + 1)
    if columns.field_sizes[field] >= MAX_VALUES_PER_FIELD:
        if not columns.is_quiet:
            columns.is_quiet = True
            call_python(columns, "warn_of_full_field", MAX_VALUES_PER_FIELD)
        return True
    if enrolling:
        add(columns.tags, key)
        columns.field_sizes[field] += 1
    return False


@inline
def _place(
    columns: Columns, left: int, right: int, own: float, by: float, at: int, enrolling: bool, is_id: bool
) -> int:
    """Write one entry of a row: the left feature's `own` value, times `by`. Returns 1 if it has no column yet."""
    value = own * by
    key = left if right == 0 else pair_key(left, right)
    column = find(columns.table, key)
    if column >= 0:
        if not enrolling:
            columns.matrix[at, column] += value
        return 0
    if (right != 0 and _is_ignored(columns, right, enrolling)) or (not is_id and _is_ignored(columns, left, enrolling)):
        return 0
    if enrolling:
        column = add(columns.table, key)
        reserve(columns, "sources", 2 * column + 2)
        columns.sources[2 * column], columns.sources[2 * column + 1] = left, right
    else:
        columns.novelty[at] += value * value / (1.0 + math.exp(-own * own) if columns.gated else 1.0)
    return 1


@kernel
def _walk(columns: Columns, event: Event, candidate: int, enrolling: bool) -> int:
    """Write a candidate's row, or give its features columns. Returns how many had none."""
    item, context, row = columns.item, event.context, event.rows[candidate]
    item.count, unknown = 0, 0
    by_id = columns.crossed and not has_features(event.items, row)
    if by_id:
        append(item, event.keys[candidate], 1.0)
    else:
        copy_features(event.items, row, item)
    for entry in range(item.count):
        if not by_id or columns.intercept:
            unknown += _place(columns, item.keys[entry], 0, item.values[entry], 1.0, candidate, enrolling, by_id)
    if not columns.crossed:
        item.count = 0
        append(item, INTERCEPT, 1.0)
        if columns.intercept:
            unknown += _place(columns, INTERCEPT, 0, 1.0, 1.0, candidate, enrolling, True)
    keys, values, matrix, table, crossed = context.keys, context.values, columns.matrix, columns.table, columns.crossed
    for entry in range(item.count):
        own_key, own, column = item.keys[entry], item.values[entry], -1
        for other in range(context.count):
            left, right = (own_key, keys[other]) if crossed else (keys[other], 0)
            # Nearly every entry has its column already, and takes this short way.
            column = -1 if enrolling else find_after(table, pair_key(left, right) if crossed else left, column)
            if column >= 0:
                matrix[candidate, column] += own * values[other]
            else:
                unknown += _place(columns, left, right, own, values[other], candidate, enrolling, by_id)
    return unknown


@inline
def _has_plain_layout(columns: Columns, event: Event) -> bool:
    items = event.items
    if not columns.crossed or event.context.count > 0 or items.width == 0:
        return False
    if columns.plain_layout != items.layout:
        for column in range(items.width):
            if find(columns.table, items.dense_keys[column]) != column:
                return False
        columns.plain_layout = items.layout
    return True


@kernel
def lay_out(columns: Columns, event: Event, first: int, stop: int) -> int:
    """Fill the matrix for a range of candidates. Returns the most features that one has without a column."""
    width = padded(max(columns.table.rows, 1))
    if columns.matrix.shape[1] != width:
        call_python(columns, "widen", width)
    reserve(columns, "matrix", stop)
    reserve(columns, "novelty", stop)
    matrix, novelty, rows, dense = columns.matrix, columns.novelty, event.items.rows, event.items.dense
    plain, unknown, blank = _has_plain_layout(columns, event), 0, -1
    for candidate in range(first, stop):
        row = event.rows[candidate]
        novelty[candidate] = 0.0
        if plain and rows[row, IS_DENSE] and rows[row, START] == rows[row, STOP]:
            for column in range(0, dense.shape[1], LANES):
                store(matrix, (candidate, column), load(dense, (row, column)))
            for column in range(dense.shape[1], width, LANES):
                store(matrix, (candidate, column), 0.0)
        elif blank >= 0 and not has_features(event.items, row):
            # Joined rows of items without features are all alike.
            for column in range(0, width, LANES):
                store(matrix, (candidate, column), load(matrix, (blank, column)))
            novelty[candidate] = novelty[blank]
        else:
            for column in range(0, width, LANES):
                store(matrix, (candidate, column), 0.0)
            unknown = max(unknown, _walk(columns, event, candidate, False))
            if not columns.crossed and not has_features(event.items, row):
                blank = candidate
    return unknown


@kernel
def enrol(columns: Columns, event: Event, candidate: int) -> None:
    """Give all of a candidate's features columns, and lay it out again."""
    # A warning may be raised as an error, which must not leave a model with more columns than weights.
    was_quiet, columns.is_quiet = columns.is_quiet, True
    _walk(columns, event, candidate, True)
    lay_out(columns, event, candidate, candidate + 1)
    columns.is_quiet = was_quiet
