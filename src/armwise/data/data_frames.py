"""Turn pandas' frames and Python's values into Polars' columns."""

import sys
from typing import Any

import msgspec
import numpy as np
import polars as pl

from armwise.data.cells import MISSING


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
    """A column of Python values. Lists and dicts become JSON text, which needs no common shape.

    Among numbers, words such as `n/a` are missing values.
    """
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {dict, list, tuple, set, np.ndarray}:
        encode = msgspec.json.Encoder(enc_hook=lambda value: getattr(value, "tolist", value.__str__)()).encode
        values = [value if value is None or type(value) is str else encode(value).decode() for value in values]
    elif str in kinds and len(kinds) > 1:
        words = {value for value in values if type(value) is str}
        if all(word.lower() in MISSING for word in words):
            return series_of(name, [None if value in words else value for value in values])
        values = [value if value is None else str(value) for value in values]
    column = pl.Series(name, values, pl.Float64 if kinds == {int, float} else None, strict=False)
    if kinds == {int} and column.has_nulls() and column.null_count() > values.count(None):
        return pl.Series(name, [value if value is None else str(value) for value in values])  # too long for Polars
    return column
