"""Write a table for people and their spreadsheets, whole or not at all."""

import contextlib
import gzip
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, cast

import msgspec
import polars as pl

from armwise.data.text_files import ending_of, find_files
from armwise.files import replacing, writable_target

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_JSON_LINES = (".jsonl", ".ndjson")
# What a spreadsheet would run as a formula. A plain signed number is none.
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_SIGNED_NUMBER = r"^[+-]\d+(?:\.\d+)?$"


def check_format(path: str | os.PathLike[str]) -> str:
    """The ending that names a path's format, or a `ValueError`."""
    ending = ending_of(Path(path))
    if ending not in (*_SEPARATORS, *_JSON_LINES) and Path(path).suffix.lower() != ".parquet":
        raise ValueError(f"cannot write {path}: end its name in .csv, .tsv, .jsonl (each also with .gz) or .parquet")
    return ending


def check_target(path: str | os.PathLike[str], *inputs: str | os.PathLike[str] | None) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is among the inputs' files."""
    target = writable_target(path)
    for source in filter(None, inputs) if target.exists() else ():
        with contextlib.suppress(FileNotFoundError):  # Reading it will say so, unless it is a world's name.
            if any(map(target.samefile, find_files(source))):
                raise ValueError(f"{path} is an input, so it cannot be the output too: name another file")


def write_table(frames: Iterable[pl.DataFrame], path: str | os.PathLike[str], json_columns: Iterable[str] = ()) -> int:
    """Write frames with equal columns as one file, in the format that its name ends in. Returns the rows written.

    In CSV and TSV, text that a spreadsheet would run gets a leading apostrophe, and nested values become JSON.
    `json_columns` hold JSON text, which JSON Lines writes as nested values.
    """
    ending, rows = check_format(path), 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for frame in frames:
            rows += frame.height
            yield frame

    with replacing(path) as draft:
        if ending == ".parquet":
            _write_parquet(counted(), draft)
        else:
            with gzip.open(draft, "wb", 6) if str(path).lower().endswith(".gz") else draft.open("wb") as file:
                _write_text(counted(), cast(IO[bytes], file), _SEPARATORS.get(ending), list(json_columns))
    return rows


def _write_text(frames: Iterable[pl.DataFrame], file: IO[bytes], separator: str | None, nested: list[str]) -> None:
    for number, frame in enumerate(frames):
        if separator:
            names = _as_inert_text(pl.Series(frame.columns, dtype=pl.String))
            inert = pl.DataFrame(
                [_as_inert_text(column).alias(name) for column, name in zip(frame, names, strict=True)]
            )
            file.write(inert.write_csv(separator=separator, include_header=number == 0).encode())
        elif nested:
            records = frame.to_dicts()
            for record, name in itertools.product(records, nested):
                record[name] = record[name] and msgspec.json.decode(record[name])
            file.write(msgspec.json.Encoder().encode_lines(records))
        else:
            file.write(frame.write_ndjson().encode())


def _write_parquet(frames: Iterable[pl.DataFrame], draft: Path) -> None:
    # Polars cannot append to a Parquet file, so the frames wait on disk instead of in memory.
    with tempfile.TemporaryDirectory(dir=draft.parent, prefix=".draft-") as folder:
        parts: list[Any] = []
        for number, frame in enumerate(frames):
            frame.write_ipc(part := Path(folder, f"{number}.arrow"), compression="lz4")
            parts.append(pl.scan_ipc(part, glob=False))
        pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(draft)


def _as_inert_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        values = [None if value is None else msgspec.json.encode(value).decode() for value in column.to_list()]
        return pl.Series(column.name, values, pl.String)
    if column.dtype.base_type() not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    runs = (text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(runs, text).alias(column.name) if runs.any() else text
