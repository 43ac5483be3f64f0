"""The features of a set of actions, by row. Row 0 is the action that has none."""

from typing import Any

import msgspec
import numpy as np

from armwise.compiled.arrays import Bytes, Floats2, Ints, Ints2
from armwise.compiled.calls import as_array, call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import padded
from armwise.compiled.state import State
from armwise.features.encoder import (
    LARGEST_NUMBER,
    NOT_FINITE,
    Encoder,
    Features,
    append,
    read_features,
    read_id,
    read_vector,
    require_length,
    write_digits,
)
from armwise.features.keys import EMPTY_HASH, ITEM, KIND_BITS, TAG, hash_byte, hash_text, id_key
from armwise.features.wire import pack, token

ActionId = str | int
KEY, IS_DENSE, START, STOP = range(4)


class PackedItems(dict[ActionId, msgspec.Raw]):
    """Items that were packed together: each one's features are a view of `packed`, which need not be made again."""

    def __init__(self, packed: Bytes) -> None:
        super().__init__(msgspec.msgpack.decode(packed.data, type=dict[ActionId, msgspec.Raw]))
        self.packed = packed


class Items(State):
    """Numbers that items share by name stand in one dense matrix; all else is listed per item."""

    rows: Ints2  # KEY, IS_DENSE, and the START and STOP of its entries in `listed`
    count: int
    dense: Floats2  # zero-padded to whole lanes; only rows marked IS_DENSE mean anything
    dense_keys: Ints
    width: int
    layout: int  # a hash of the dense keys, so that models can keep their look-ups between events
    listed: Features
    numbered: int  # how many rows are known to hold an array's row numbers as ids
    ids: list[ActionId]  # by row, for items built by `of`

    def __init__(self) -> None:
        super().__init__(rows=np.zeros((1, 4)), count=1, listed=Features(), ids=[""])

    @classmethod
    def of(cls, features: dict[Any, Any], encoder: Encoder) -> "Items":
        """Items from a mapping of id to features, in rows 1, 2 and so on."""
        items = cls()
        items.extend(features, encoder)
        return items

    def extend(self, features: dict[Any, Any], encoder: Encoder) -> None:
        encoder.naming = True
        self.grow("rows", self.count + len(features))  # which gives `widen` the room for all of them
        if isinstance(features, PackedItems):
            read_items(self, encoder, features.packed)
        else:
            read_packed_items(self, encoder, pack(features))
        self.ids += features

    def widen(self, columns: int) -> None:
        self.dense = np.zeros((0, columns))
        self.grow("dense", len(self.rows))


@inline
def clear(items: Items) -> None:
    items.count, items.width, items.listed.count, items.numbered = 1, 0, 0, 0


@inline
def has_features(items: Items, row: int) -> bool:
    return bool(items.rows[row, IS_DENSE] != 0 or items.rows[row, STOP] > items.rows[row, START])


@kernel
def _adopt_layout(items: Items, start: int) -> None:
    """Make the numbers listed from `start` on the dense matrix's columns."""
    listed, layout = items.listed, 0
    reserve(items, "dense_keys", listed.count - start)
    for entry in range(start, listed.count):
        if listed.keys[entry] & KIND_BITS != TAG:
            items.dense_keys[items.width] = listed.keys[entry]
            items.width += 1
            layout = hash_byte(layout, listed.keys[entry])
    if items.width > 0:
        items.layout = layout
        if items.dense.shape[1] != padded(items.width):
            call_python(items, "widen", padded(items.width))


@kernel
def close_item(items: Items, key: int, start: int) -> None:
    """Add an item whose features were appended to `items.listed` from `start` on."""
    row, listed = items.count, items.listed
    reserve(items, "rows", row + 1)
    if items.width == 0:
        _adopt_layout(items, start)
    keys, values, numbers, fits = listed.keys, listed.values, 0, items.width > 0
    for entry in range(start, listed.count):
        if keys[entry] & KIND_BITS != TAG:
            fits = fits and numbers < items.width and keys[entry] == items.dense_keys[numbers]
            numbers += 1
    fits = fits and numbers == items.width
    if fits:
        reserve(items, "dense", row + 1)
        dense, column, kept = items.dense, 0, start
        for entry in range(start, listed.count):
            if keys[entry] & KIND_BITS != TAG:
                dense[row, column] = values[entry]
                column += 1
            else:
                keys[kept], values[kept] = keys[entry], values[entry]
                kept += 1
        for spare in range(column, dense.shape[1]):
            dense[row, spare] = 0.0
        listed.count = kept
    rows = items.rows
    rows[row, KEY], rows[row, IS_DENSE], rows[row, START], rows[row, STOP] = key, fits, start, listed.count
    items.count += 1
    items.numbered = 0


@kernel
def read_items(items: Items, encoder: Encoder, data: Bytes) -> None:
    """Add the items of a packed mapping from id to features."""
    _, count, _, at = token(data, 0)
    for _ in range(count):
        key, at = read_id(encoder, data, at)
        start = items.listed.count
        at = read_features(encoder, data, at, ITEM, items.listed)
        close_item(items, key, start)


@kernel
def read_packed_items(items: Items, encoder: Encoder, packed: bytes) -> None:
    read_items(items, encoder, as_array(packed))


@kernel
def read_array(items: Items, encoder: Encoder, array: Floats2) -> None:
    """Replace the items by the rows of an array, with row numbers as ids."""
    count, width = array.shape
    encoder.side, encoder.path_length = ITEM, 0
    if items.numbered != count or items.width != width or encoder.naming:
        clear(items)
        for row in range(count):
            read_vector(encoder, array[row], EMPTY_HASH, items.listed)
            digits = write_digits(encoder.path, 0, row, False)
            close_item(items, id_key(hash_text(EMPTY_HASH, encoder.path, 0, digits)), 0)
        items.numbered = count
        return
    require_length(encoder, EMPTY_HASH, width)
    dense, faults = items.dense, 0
    for row in range(count):
        for column in range(width):
            dense[row + 1, column] = array[row, column]
            faults += not abs(array[row, column]) <= LARGEST_NUMBER
    if faults:
        call_python(encoder, "refuse", NOT_FINITE)


@kernel
def copy_features(items: Items, row: int, out: Features) -> None:
    """Append all of one item's features to a list."""
    if items.rows[row, IS_DENSE]:
        for column in range(items.width):
            append(out, items.dense_keys[column], items.dense[row, column])
    for entry in range(items.rows[row, START], items.rows[row, STOP]):
        append(out, items.listed.keys[entry], items.listed.values[entry])
