"""Turn pandas' frames and Python's values into Polars' columns."""

import re
import sys
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import polars as pl

from armwise.data.cells import MISSING

_ONE_TAG = re.compile(r"[^\[{|][^|]*")  # among lists, text that spells none stands for a list of one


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
    if (labels := table.columns.map(str)).has_duplicates:
        raise ValueError(f"the column {labels[labels.duplicated()][0]!r} appears twice")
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
    if any(issubclass(kind, np.generic) for kind in kinds):
        return series_of(name, [value.item() if isinstance(value, np.generic) else value for value in values])
    if kinds & {dict, list, tuple, set, np.ndarray}:
        encode = msgspec.json.Encoder(enc_hook=lambda value: getattr(value, "tolist", value.__str__)()).encode
        if str in kinds and dict not in kinds:
            values = [[value] if type(value) is str and _ONE_TAG.fullmatch(value) else value for value in values]
        values = [value if value is None or type(value) is str else encode(value).decode() for value in values]
    elif str in kinds and len(kinds) > 1:
        words = {value for value in values if type(value) is str}
        # Among integers, "none" may well be an id.
        if all(word.lower() in MISSING for word in words) and (float in kinds or "none" not in words):
            return series_of(name, [None if value in words else value for value in values])
        return _spelled(name, values)
    elif len(kinds) > 1 and kinds <= {bool, int, float, Decimal} and kinds != {bool, int}:
        values = [value if value is None else float(value) for value in values]
    column = pl.Series(name, values, strict=False)
    is_too_long = kinds == {int} and column.has_nulls() and column.null_count() > values.count(None)
    return _spelled(name, values) if is_too_long or column.dtype == pl.Object else column


def _spelled(name: str, values: list[Any]) -> pl.Series:
    return pl.Series(name, [value if value is None else str(value) for value in values], pl.String)
