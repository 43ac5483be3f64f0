"""The pool's weights on item features, which carry what is learned over to items never shown."""

import numpy as np

from armwise.compiled.arrays import Bytes, Floats, Floats2, Ints, Singles2
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, larger, load, repeat, smaller, total
from armwise.compiled.state import State
from armwise.compiled.table import find, find_or_add
from armwise.features.encoder import Features, append
from armwise.features.event import Event
from armwise.features.items import IS_DENSE, START, STOP, copy_features, has_features
from armwise.models.auto.gathering import gather, gathered
from armwise.models.auto.pairs import Side, Terms
from armwise.models.auto.scaling import CLIP, Scaler, count_features, scaled, shift_and_scale
from armwise.models.auto.touching import touch

MAX_ITEM_FEATURES = 1_000_000
_SHIFT, _SCALE, _MEAN, _VARIANCE = range(4)


class ItemSide(State):
    side: Side
    scaler: Scaler
    item: Features
    rights: Features
    columns: Ints  # of the event's dense features, then of each candidate's listed ones
    is_wanted: Bytes  # by column plus one; all 0 between events
    dense: Floats2  # for the items' dense features: shift, scale, mean weight and variance
    scratch = ("item", "rights", "columns", "is_wanted", "dense")

    def __init__(self, priors: Floats2) -> None:
        super().__init__(side=Side(priors), scaler=Scaler(), item=Features(), rights=Features())

    def fit_dense(self, width: int) -> None:
        self.dense = np.zeros((4, width))


@inline
def _list_column(part: ItemSide, key: int, at: int) -> None:
    side = part.side
    part.columns[at] = column = find(side.columns.table, key)
    if not part.is_wanted[column + 1]:
        part.is_wanted[column + 1], side.wanted[side.count] = 1, column
        side.count += 1


@inline
def _list_columns(part: ItemSide, event: Event) -> None:
    side, items, rows, at = part.side, event.items, event.items.rows, event.items.width
    for candidate in range(event.count if items.listed.count else 0):
        at += rows[event.rows[candidate], STOP] - rows[event.rows[candidate], START]
    reserve(part, "columns", at)
    reserve(side, "wanted", at)
    reserve(part, "is_wanted", side.columns.table.rows + 1)
    side.count, at = 0, items.width
    for place in range(items.width):
        _list_column(part, items.dense_keys[place], place)
    for candidate in range(event.count if items.listed.count else 0):
        for entry in range(rows[event.rows[candidate], START], rows[event.rows[candidate], STOP]):
            _list_column(part, items.listed.keys[entry], at)
            at += 1
    for place in range(side.count):
        part.is_wanted[side.wanted[place] + 1] = 0


@kernel
def add_item_beliefs(part: ItemSide, terms: Terms, event: Event, means: Floats, variances: Floats) -> None:
    side, scaler, items = part.side, part.scaler, event.items
    if part.dense.shape[1] != items.dense.shape[1]:
        call_python(part, "fit_dense", items.dense.shape[1])
    _list_columns(part, event)
    prior, dense, values, columns, rows = gather(side, terms)[0], part.dense, items.dense, part.columns, items.rows
    for place in range(dense.shape[1]):
        dense[_MEAN, place] = dense[_VARIANCE, place] = 0.0
        if place < items.width:
            dense[_SHIFT, place], dense[_SCALE, place] = shift_and_scale(scaler, items.dense_keys[place])
            mean, variance = gathered(side, columns[place], prior)
            dense[_MEAN, place], dense[_VARIANCE, place] = mean * scaler.shrink, variance * scaler.shrink**2
    at, candidates = items.width, event.rows
    for candidate in range(event.count):
        row = candidates[candidate]
        if rows[row, IS_DENSE]:
            sum_mean = sum_variance = repeat(0.0)
            for place in range(0, dense.shape[1], LANES):
                z = (load(values, (row, place)) - load(dense, (_SHIFT, place))) * load(dense, (_SCALE, place))
                z = smaller(larger(z, -CLIP), CLIP)
                sum_mean += z * load(dense, (_MEAN, place))
                sum_variance += z * z * load(dense, (_VARIANCE, place))
            means[candidate] += total(sum_mean)
            variances[candidate] += total(sum_variance)
        for entry in range(rows[row, START], rows[row, STOP]):
            value = scaled(scaler, items.listed.keys[entry], items.listed.values[entry])
            mean, variance = gathered(side, columns[at], prior)
            means[candidate] += mean * value
            variances[candidate] += variance * value * value
            at += 1


@kernel
def touch_item(part: ItemSide, terms: Terms, event: Event, candidate: int, belief: Singles2) -> None:
    if not has_features(event.items, event.rows[candidate]):
        return
    item, rights, table = part.item, part.rights, part.side.columns.table
    item.count = rights.count = 0
    copy_features(event.items, event.rows[candidate], item)
    count_features(part.scaler, item)
    for entry in range(item.count):
        value = scaled(part.scaler, item.keys[entry], item.values[entry])
        if value != 0.0 and (table.rows < MAX_ITEM_FEATURES or find(table, item.keys[entry]) >= 0):
            append(rights, find_or_add(table, item.keys[entry]), value)
    if rights.count > 0:
        touch(part.side, terms, rights, belief)
