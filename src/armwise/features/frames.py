"""Encode a data frame column by column, to the same keys that its rows would get as dicts."""

import itertools
import sys
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from armwise.compiled.arrays import Floats, Ints, Ints2
from armwise.compiled.calls import as_array
from armwise.compiled.kernel import kernel
from armwise.compiled.table import Table, find_or_add
from armwise.features.batch import spans_of
from armwise.features.encoder import LARGEST_NUMBER, Encoder, Features, read_features, read_id
from armwise.features.keys import CONTEXT, NOBODY
from armwise.features.wire import NOTHING, pack, token

WHOLE_CONTEXT = "context"  # a column of this name holds contexts themselves, so it adds nothing to their names
_USUAL_VALUES = 16_384  # room made at once, since each growth calls back into Python


class Contexts(NamedTuple):
    """The context columns of a `Batch`."""

    context_spans: Ints2
    context_keys: Ints
    context_values: Floats


class _Entries(NamedTuple):
    """The features of one or more columns, in row order."""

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
    if named := [name for name in table.index.names if name is not None and name not in table.columns]:
        table = table.reset_index(named)
    if table.columns.has_duplicates:
        raise ValueError(f"the column {table.columns[table.columns.duplicated()][0]!r} appears twice")
    return pl.DataFrame([_from_pandas(str(name), column) for name, column in table.items()])


def _from_pandas(name: str, column: Any) -> pl.Series:
    # Polars' own converter needs PyArrow for text and nullable columns.
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if column.dtype.kind == "M":
        utc = column if column.dt.tz is None else column.dt.tz_convert(None)
        return pl.Series(name, utc.to_numpy().astype("datetime64[us]"))
    return series_of(name, column.astype(object).where(column.notna(), None).tolist())


def series_of(name: str, values: list[Any]) -> pl.Series:
    """A column of Python values. Lists and dicts become JSON text, which needs no common shape."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {dict, list, tuple, set, np.ndarray}:
        encode = msgspec.json.Encoder(enc_hook=lambda value: getattr(value, "tolist", value.__str__)()).encode
        values = [value if value is None or type(value) is str else encode(value).decode() for value in values]
    elif str in kinds and len(kinds) > 1:
        values = [value if value is None else str(value) for value in values]
    return pl.Series(name, values, pl.Float64 if kinds == {int, float} else None, strict=False)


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
    columns: list[_Entries] = []
    for is_dense, run in itertools.groupby(frame, lambda column: _is_dense(column, encoder)):
        if is_dense:
            columns.append(_dense_entries(list(run), encoder))
        else:
            columns += [entries for column in run for entries in _entries(column, encoder, left_out)]
    offsets = np.zeros((frame.height if height is None else height) + 1, np.int64)
    for entries in columns:
        _count(entries.rows, offsets)
    np.cumsum(offsets, out=offsets)
    keys, values, filled = np.empty(offsets[-1], np.int64), np.empty(offsets[-1]), offsets[:-1].copy()
    for entries in columns:
        _scatter(*entries, filled, keys, values)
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
    return column.gather(firsts[:count]).to_list(), codes


def _is_dense(column: pl.Series, encoder: Encoder) -> bool:
    is_full = len(column) > 0 and not column.null_count()
    return is_full and column.dtype == pl.Float64 and column.name not in encoder.categorical_names


def _dense_entries(columns: list[pl.Series], encoder: Encoder) -> _Entries:
    """Neighbouring columns of numbers as one matrix: a wide table would otherwise pay for each."""
    keys = encode_records([{column.name: 0 for column in columns}], encoder).context_keys
    matrix, rows = pl.DataFrame(columns).to_numpy(order="c", writable=True), np.arange(len(columns[0]))
    for faulty in np.flatnonzero(~(np.abs(matrix) <= LARGEST_NUMBER).all(axis=0)):
        _finite(columns[faulty], rows)
    return _Entries(np.repeat(rows, len(keys)), np.tile(keys, len(rows)), matrix.ravel())


def _entries(column: pl.Series, encoder: Encoder, left_out: Container[str] = ()) -> Iterator[_Entries]:
    name, dtype = column.name, column.dtype
    if column.null_count() == len(column):
        return
    if dtype == pl.Struct:
        for field in column.struct.unnest().iter_columns():
            if name != WHOLE_CONTEXT:
                yield from _entries(field.alias(f"{name}.{field.name}"), encoder)
            elif field.name not in left_out:
                yield from _entries(field, encoder)
        return
    rows = np.flatnonzero(column.is_not_null().to_numpy())
    present, is_category = column.drop_nulls(), name in encoder.categorical_names
    if (dtype.is_numeric() or dtype == pl.Boolean) and not is_category:
        (key,) = encode_records([{name: 0}], encoder).context_keys
        yield _Entries(rows, np.full(len(rows), key), _finite(present, rows))
    elif dtype == pl.Binary:
        yield _json_entries(present, rows, encoder, left_out)
    elif isinstance(dtype, pl.List | pl.Array):
        yield _list_entries(present, rows, encoder)
    else:
        distinct, codes = factorised(present.cast(pl.String) if dtype.base_type() in _TEXT_TYPES else present)
        keys = encode_records([{name: value} for value in distinct], encoder).context_keys
        yield _Entries(rows, keys[codes], np.ones(len(rows)))


_TEXT_TYPES = (pl.Categorical, pl.Enum)


def _json_entries(cells: pl.Series, rows: Ints, encoder: Encoder, left_out: Container[str]) -> _Entries:
    distinct, codes = factorised(cells)
    try:
        records = list(map(msgspec.json.decode, distinct))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"this is not JSON, as the rest of its column is ({error})") from None
    if cells.name != WHOLE_CONTEXT:
        records = [{cells.name: record} for record in records]
    elif left_out:
        records = [
            {key: record[key] for key in record if key not in left_out} if type(record) is dict else record
            for record in records
        ]
    spans, keys, values = encode_records(records, encoder)
    lengths = (spans[:, 1] - spans[:, 0])[codes]
    sources = np.arange(lengths.sum()) + np.repeat(spans[codes, 1] - np.cumsum(lengths), lengths)
    return _Entries(np.repeat(rows, lengths), keys[sources], values[sources])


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
def _number(table: Table, hashes: Ints, codes: Ints, firsts: Ints) -> int:
    count = 0
    for row in range(len(hashes)):
        codes[row] = find_or_add(table, hashes[row] | 1)
        if codes[row] == count:
            firsts[count] = row
            count += 1
    return count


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
