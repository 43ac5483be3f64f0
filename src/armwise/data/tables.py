"""Read a user's table from a file or a data frame."""

from pathlib import Path
from typing import Any

import polars as pl

from armwise.features.frames import as_polars, is_frame


def read_table(source: Any, *, header: bool = True) -> pl.DataFrame:
    """A whole table. Without a header, columns are named by their numbers from 1."""
    if is_frame(source):
        return as_polars(source)
    path = Path(source)
    if not path.is_file():
        raise FileNotFoundError(f"there is no file at {path}")
    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    with path.open("rb") as file:
        first = file.readline()
    separator = max(",\t; ", key=lambda mark: (mark != " " and mark.encode() in first, first.count(mark.encode())))
    text = pl.read_csv(path, separator=separator, has_header=header, infer_schema=False)
    text = text.select(pl.all().str.strip_chars()).filter(pl.any_horizontal(pl.all().is_not_null()))
    if not header:
        text.columns = [str(number + 1) for number in range(text.width)]
    return pl.DataFrame([_typed(column) for column in text.iter_columns()])


def _typed(column: pl.Series) -> pl.Series:
    for dtype in (pl.Int64, pl.Float64):
        numbers = column.cast(dtype, strict=False)
        if numbers.null_count() == column.null_count():
            return numbers
    return column
