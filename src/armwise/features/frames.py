"""Encode a data frame column by column, to the same keys that its rows would get as dicts."""

import itertools
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from armwise.compiled.arrays import Floats, Floats2, Ints, Ints2
from armwise.compiled.calls import as_array
from armwise.compiled.kernel import kernel
from armwise.compiled.table import Table, find_or_add
from armwise.features.batch import entries_of, spans_of
from armwise.features.encoder import LARGEST_NUMBER, Encoder, Features, in_context, read_features, read_id
from armwise.features.keys import CONTEXT, NOBODY
from armwise.features.wire import NOTHING, pack, token

WHOLE_CONTEXT = "context"  # a column of this name holds contexts themselves, so it adds nothing to their names
_USUAL_VALUES = 1024  # room made at once, since each growth calls back into Python
_TILE = 128  # rows that are filled together, so that they stay in the cache


class Contexts(NamedTuple):
    """The context columns of a `Batch`."""

    context_spans: Ints2
    context_keys: Ints
    context_values: Floats


class _Entries(NamedTuple):
    """The features of a column of lists or of JSON, in row order."""

    counts: Ints  # by row
    keys: Ints
    values: Floats


class _Grid(NamedTuple):
    """Neighbouring columns with at most one feature a cell."""

    counts: Ints  # by row
    cells: Floats2  # by column and row: a number, a category's place in `tags`, or NaN for nothing
    keys: Ints  # by column; 0 for one of categories
    tags: Ints


def encode_records(records: list[Any], encoder: Encoder) -> Contexts:
    """Encode raw contexts one by one."""
    features = Features(keys=np.empty(len(records), np.int64), values=np.empty(len(records)))
    offsets = np.zeros(len(records) + 1, np.int64)
    encoder.naming = True
    _read_records(encoder, pack(records), features, offsets)
    return Contexts(spans_of(offsets), features.keys[: features.count], features.values[: features.count])


def encode_frame(
    frame: pl.DataFrame, encoder: Encoder, left_out: Container[str] = (), height: int | None = None
) -> Contexts:
    """Encode every column as context; bytes are JSON. `left_out` names keys of the column `context`."""
    parts: list[_Grid | _Entries] = []
    for is_nested, run in itertools.groupby(_leaves(frame.get_columns(), left_out), _is_nested):
        columns = list(run)
        parts += [_entries(column, encoder, left_out) for column in columns] if is_nested else [_grid(columns, encoder)]
    offsets = np.zeros((frame.height if height is None else height) + 1, np.int64)
    np.cumsum(sum((part.counts for part in parts), offsets[1:]), out=offsets[1:])
    keys, values, filled = np.empty(offsets[-1], np.int64), np.empty(offsets[-1]), offsets[:-1].copy()
    for part in parts:
        if isinstance(part, _Grid):
            _place_grid(part.cells, part.keys, part.tags, filled, keys, values)
        else:
            places = entries_of(filled, part.counts)
            keys[places], values[places] = part.keys, part.values
            filled += part.counts
    return Contexts(spans_of(offsets), keys, values)


def encode_ids(ids: pl.Series) -> Ints:
    """The keys of a column of ids; a null is `NOBODY`."""
    distinct, codes = factorised(ids)
    keys = np.empty(len(distinct), np.int64)
    _read_ids(Encoder(), pack(distinct), keys)
    return keys[codes]


def factorised(column: pl.Series) -> tuple[list[Any], Ints]:
    """A column's distinct values in the order of their first appearance, and each row's place among them."""
    codes, firsts = np.empty(len(column), np.int64), np.empty(len(column), np.int64)
    table, room = Table(), min(1 << len(column).bit_length(), _USUAL_VALUES)
    table.keys = np.zeros(room, np.int64)
    table.rebuild(2 * room)
    count = _number(table, column.hash().to_numpy(writable=True).view(np.int64), codes, firsts)
    return column[firsts[:count]].to_list(), codes


def _leaves(columns: Iterable[pl.Series], left_out: Container[str] = ()) -> Iterator[pl.Series]:
    """The columns that hold anything, with each struct's fields in its place."""
    for column in columns:
        if column.null_count() == len(column):
            continue
        if not isinstance(column.dtype, pl.Struct):
            yield column
        elif column.name == WHOLE_CONTEXT:
            yield from _leaves(field for field in column.struct.unnest() if field.name not in left_out)
        else:
            yield from _leaves(field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())


def _is_nested(column: pl.Series) -> bool:
    return type(column.dtype) in (pl.List, pl.Array, pl.Binary)


def _grid(columns: list[pl.Series], encoder: Encoder) -> _Grid:
    """One call encodes every column's name or categories: a wide table would otherwise pay for each."""
    cells, categorical = np.empty((len(columns), len(columns[0]))), set(in_context(encoder.categorical_names))
    records: list[dict[str, Any]] = []
    firsts, are_numbers = [], []
    for column, out in zip(columns, cells, strict=True):
        name, dtype = column.name, column.dtype
        firsts.append(len(records))
        are_numbers.append(name not in categorical and (dtype.is_numeric() or dtype == pl.Boolean))
        if are_numbers[-1]:
            out[:] = (column if dtype.is_float() else column.cast(pl.Float64)).to_numpy()
            records.append({name: 0})
        else:
            distinct, codes = factorised(column)
            np.add(codes, len(records), out=out)
            if column.has_nulls():
                out[codes == distinct.index(None)] = np.nan
            records += [{name: value} for value in distinct]
    counts, sizes = np.zeros(cells.shape[1], np.int64), np.zeros(len(cells), np.int64)
    _count_finite(cells, counts, sizes)
    for column, size in zip(columns, sizes.tolist(), strict=True):
        if size < len(counts) and size + column.null_count() < len(counts):
            _finite(column.fill_null(0), np.arange(len(counts)))
    spans, keys, _ = encode_records(records, encoder)
    tags = keys.take(spans[:, 0], mode="clip")  # A null has no key, and no cell points to its place.
    return _Grid(counts, cells, tags[firsts] * are_numbers, tags)


def _entries(column: pl.Series, encoder: Encoder, left_out: Container[str]) -> _Entries:
    rows, counts = np.flatnonzero(column.is_not_null().to_numpy()), np.zeros(len(column), np.int64)
    if column.dtype == pl.Binary:
        counts[rows], keys, values = _json_entries(column.drop_nulls(), encoder, left_out)
    else:
        counts[rows], keys, values = _list_entries(column.drop_nulls(), rows, encoder)
    return _Entries(counts, keys, values)


def _json_entries(cells: pl.Series, encoder: Encoder, left_out: Container[str]) -> _Entries:
    (distinct, codes), name = factorised(cells), cells.name

    def packed(text: bytes) -> msgspec.Raw:
        """One by one, since holding many nested records keeps the garbage collector busy."""
        record = msgspec.json.decode(text)
        if name == WHOLE_CONTEXT and left_out and type(record) is dict:
            record = {key: record[key] for key in record if key not in left_out}
        return msgspec.Raw(pack(record if name == WHOLE_CONTEXT else {name: record}))

    try:
        spans, keys, values = encode_records(list(map(packed, distinct)), encoder)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"this is not JSON, as the rest of its column is ({error})") from None
    lengths = (spans[:, 1] - spans[:, 0])[codes]
    sources = entries_of(spans[codes, 0], lengths)
    return _Entries(lengths, keys[sources], values[sources])


def _list_entries(lists: pl.Series, rows: Ints, encoder: Encoder) -> _Entries:
    name = lists.name
    lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
    lengths = lists.list.len().to_numpy().astype(np.int64)
    flat = lists.filter(lengths > 0).explode()
    is_vector = flat.dtype.is_numeric() and name not in in_context(encoder.categorical_names)
    if is_vector and not flat.null_count() and lengths.min() == lengths.max():
        keys = encode_records([{name: np.zeros(lengths[0])}], encoder).context_keys
        return _Entries(lengths, np.tile(keys, len(rows)), _finite(flat, np.repeat(rows, lengths)))
    spans, keys, values = encode_records([{name: listed} for listed in lists.to_list()], encoder)
    return _Entries(spans[:, 1] - spans[:, 0], keys, values)


def _finite(numbers: pl.Series, rows: Ints) -> Floats:
    values = numbers.cast(pl.Float64).to_numpy(writable=True)
    faulty = ~(np.abs(values) <= LARGEST_NUMBER)
    if faulty.any():
        first = faulty.argmax()
        raise ValueError(
            f"column {numbers.name!r}, row {rows[first] + 1}: {values[first]} is not a finite number "
            "within ±1e30; use null if it is missing"
        )
    return values


@kernel
def _read_records(encoder: Encoder, packed: bytes, out: Features, offsets: Ints) -> None:
    data = as_array(packed)
    _, count, _, at = token(data, 0)
    for record in range(count):
        at = read_features(encoder, data, at, CONTEXT, out)
        offsets[record + 1] = out.count


@kernel
def _read_ids(encoder: Encoder, packed: bytes, keys: Ints) -> None:
    data = as_array(packed)
    at = token(data, 0)[3]
    for index in range(len(keys)):
        if token(data, at)[0] == NOTHING:
            keys[index], at = NOBODY, at + 1
        else:
            keys[index], at = read_id(encoder, data, at)


@kernel
def _number(table: Table, hashes: Ints, codes: Ints, firsts: Ints) -> int:
    count = 0
    for row in range(len(hashes)):
        codes[row] = find_or_add(table, hashes[row] | 1)
        if codes[row] == count:
            firsts[count] = row
            count += 1
    return count


@kernel
def _count_finite(cells: Floats2, by_row: Ints, by_column: Ints) -> None:
    for column in range(len(cells)):
        numbers, count = cells[column], 0
        for row in range(len(numbers)):
            is_finite = abs(numbers[row]) <= LARGEST_NUMBER
            by_row[row] += is_finite
            count += is_finite
        by_column[column] = count


@kernel
def _place_grid(cells: Floats2, keys: Ints, tags: Ints, filled: Ints, all_keys: Ints, all_values: Floats) -> None:
    for first in range(0, len(filled), _TILE):
        ends = filled[first : first + _TILE]
        for column in range(len(keys)):
            key, tile = keys[column], cells[column, first : first + _TILE]
            for row in range(len(ends)):
                cell, at = tile[row], np.uint64(ends[row])
                if not np.isnan(cell):
                    all_keys[at], all_values[at] = (key, cell) if key else (tags[np.uint64(int(cell))], 1.0)
                    ends[row] += 1
