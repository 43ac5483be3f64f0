"""Pack a table's rows as items, to the MessagePack that they would get as dicts, without making the dicts."""

import itertools
from collections.abc import Iterator

import msgspec
import numpy as np
import polars as pl

from armwise.features.items import PackedItems
from armwise.features.wire import pack

_ROWS_AT_ONCE = 2048


def packed_items(ids: pl.Series, features: pl.DataFrame) -> PackedItems:
    """Columns of bytes hold JSON."""
    packed = bytearray(_map_of(len(ids)))
    for first in range(0, len(ids), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        pieces = [map(pack, ids[rows].to_list()), itertools.repeat(_map_of(features.width))]
        for are_full, run in itertools.groupby(features[rows].get_columns(), _is_full_of_numbers):
            columns = list(run)
            pieces += [_numbers(columns)] if are_full else map(_cells, columns)
        packed += b"".join(itertools.chain.from_iterable(zip(*pieces, strict=False)))
    return PackedItems(np.frombuffer(packed, np.uint8))


def _map_of(size: int) -> bytes:
    return b"\xdf" + size.to_bytes(4)


def _is_full_of_numbers(column: pl.Series) -> bool:
    return column.dtype == pl.Float64 and not column.has_nulls()


def _cells(column: pl.Series) -> Iterator[bytes]:
    cells = column.to_list()
    values = (cell and msgspec.json.decode(cell) for cell in cells) if column.dtype == pl.Binary else cells
    return map(pack(column.name).__add__, map(pack, values))


def _numbers(columns: list[pl.Series]) -> Iterator[bytes]:
    """All rows of numbers pack alike, but for the last eight bytes of each entry."""
    entries = [pack(column.name) + pack(0.0) for column in columns]
    rows = np.tile(np.frombuffer(b"".join(entries), np.uint8), (len(columns[0]), 1))
    for column, end in zip(columns, itertools.accumulate(map(len, entries)), strict=True):
        rows[:, end - 8 : end].view(">f8")[:, 0] = column.to_numpy()
    yield from rows.view(f"V{rows.shape[1]}").ravel().tolist()
