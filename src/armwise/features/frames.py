"""Encode a data frame column by column, to the same keys that its rows would get as dicts."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from armwise.compiled.arrays import Floats, Ints, Ints2
from armwise.compiled.calls import as_array
from armwise.compiled.kernel import kernel
from armwise.features.batch import spans_of
from armwise.features.encoder import LARGEST_NUMBER, Encoder, Features, read_features, read_id
from armwise.features.keys import CONTEXT, NOBODY
from armwise.features.wire import NOTHING, pack, token


class Contexts(NamedTuple):
    """The context columns of a `Batch`."""

    context_spans: Ints2
    context_keys: Ints
    context_values: Floats


class _Entries(NamedTuple):
    """One column's features, in row order."""

    rows: Ints
    keys: Ints
    values: Floats


def is_frame(table: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(table, pl.DataFrame) or (pandas is not None and isinstance(table, pandas.DataFrame))


def as_polars(table: Any) -> pl.DataFrame:
    """A Polars or pandas frame as Polars. In pandas NaN means missing, so it becomes null."""
    if isinstance(table, pl.DataFrame):
        return table
    if not is_frame(table):
        raise ValueError(f"expected a pandas or Polars data frame, not a {type(table).__name__}")
    if table.columns.has_duplicates:
        raise ValueError(f"the column {table.columns[table.columns.duplicated()][0]!r} appears twice")
    return pl.DataFrame([_from_pandas(str(name), column) for name, column in table.items()])


def _from_pandas(name: str, column: Any) -> pl.Series:
    # Polars' own converter needs PyArrow for text and nullable columns.
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    return pl.Series(name, column.astype(object).where(column.notna(), None).tolist(), strict=False)


def encode_records(records: list[Any], encoder: Encoder) -> Contexts:
    """Encode raw contexts one by one."""
    features, offsets = Features(), np.zeros(len(records) + 1, np.int64)
    encoder.naming = True
    _read_records(encoder, pack(records), features, offsets)
    return Contexts(spans_of(offsets), features.keys[: features.count], features.values[: features.count])


def encode_frame(frame: pl.DataFrame, encoder: Encoder) -> Contexts:
    """Encode every column as context."""
    columns = [entries for column in frame.iter_columns() for entries in _entries(column, encoder)]
    offsets = np.zeros(frame.height + 1, np.int64)
    for entries in columns:
        _count(entries.rows, offsets)
    np.cumsum(offsets, out=offsets)
    keys, values, filled = np.empty(offsets[-1], np.int64), np.empty(offsets[-1]), offsets[:-1].copy()
    for entries in columns:
        _scatter(*entries, filled, keys, values)
    return Contexts(spans_of(offsets), keys, values)


def encode_ids(ids: pl.Series) -> Ints:
    """The keys of a column of ids; a null is `NOBODY`."""
    distinct, codes = _factorised(ids)
    keys = np.empty(len(distinct), np.int64)
    _read_ids(Encoder(), pack(distinct), keys)
    return keys[codes]


def _factorised(column: pl.Series) -> tuple[list[Any], Ints]:
    distinct = column.unique(maintain_order=True)
    codes = column.replace_strict(distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.Int64)
    return distinct.to_list(), codes.to_numpy(writable=True)


def _entries(column: pl.Series, encoder: Encoder) -> Iterator[_Entries]:
    name, dtype = column.name, column.dtype
    if column.null_count() == len(column):
        return
    if dtype == pl.Struct:
        for field in column.struct.unnest().iter_columns():
            yield from _entries(field.alias(f"{name}.{field.name}"), encoder)
        return
    rows = np.flatnonzero(column.is_not_null().to_numpy())
    present, is_category = column.drop_nulls(), name in encoder.categorical_names
    if (dtype.is_numeric() or dtype == pl.Boolean) and not is_category:
        (key,) = encode_records([{name: 0}], encoder).context_keys
        yield _Entries(rows, np.full(len(rows), key), _finite(present, rows))
    elif isinstance(dtype, pl.List | pl.Array):
        yield _list_entries(present, rows, encoder)
    else:
        distinct, codes = _factorised(present.cast(pl.String) if dtype.base_type() in _TEXT_TYPES else present)
        keys = encode_records([{name: value} for value in distinct], encoder).context_keys
        yield _Entries(rows, keys[codes], np.ones(len(rows)))


_TEXT_TYPES = (pl.Categorical, pl.Enum)


def _list_entries(lists: pl.Series, rows: Ints, encoder: Encoder) -> _Entries:
    name = lists.name
    lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
    lengths = lists.list.len().to_numpy().astype(np.int64)
    flat, owners = lists.filter(lengths > 0).explode(), np.repeat(rows, lengths)
    is_vector = flat.dtype.is_numeric() and name not in encoder.categorical_names
    if is_vector and not flat.null_count() and lengths.min() == lengths.max():
        keys = encode_records([{name: np.zeros(lengths[0])}], encoder).context_keys
        return _Entries(owners, np.tile(keys, len(rows)), _finite(flat, owners))
    spans, keys, values = encode_records([{name: listed} for listed in lists.to_list()], encoder)
    return _Entries(np.repeat(rows, spans[:, 1] - spans[:, 0]), keys, values)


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
def _count(rows: Ints, offsets: Ints) -> None:
    for row in rows:
        offsets[row + 1] += 1


@kernel
def _scatter(rows: Ints, keys: Ints, values: Floats, filled: Ints, all_keys: Ints, all_values: Floats) -> None:
    for entry in range(len(rows)):
        at = filled[rows[entry]]
        all_keys[at], all_values[at] = keys[entry], values[entry]
        filled[rows[entry]] = at + 1
