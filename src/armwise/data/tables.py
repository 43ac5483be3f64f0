"""The one place where users' tables are read: files of every format, folders, patterns and data frames."""

import dataclasses
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from armwise.data.data_frames import as_polars, is_frame
from armwise.data.delimited import HEAD_ROWS, find_header, read_delimited, text_rows
from armwise.data.json_lines import read_json_lines
from armwise.data.roles import reserved_spellings
from armwise.data.rows import Rows, bytes_of, respellings
from armwise.data.text_files import Progress, ending_of, find_files, first_lines, open_bytes

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_ARCHIVES = (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar")
NOT_TEXT = (*WORKBOOKS, *PARQUET, *_ARCHIVES)
_FOOTER = re.compile(r"(?i)((grand )?totals?|sum):?|```")
_CELLS_AT_ONCE = 1_500_000
KEPT_BYTES = 1 << 24
_PARQUET_CHUNKS = 8  # read together, since every read decodes the whole of each row group that it touches


@dataclasses.dataclass(frozen=True)
class Dialect:
    """What a file may not tell about itself."""

    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: bool = True  # without one, columns are named by their numbers from 1
    empty_rows: bool = False  # whether a row of empty cells means something
    has_context: bool = False  # whether its rows are events or visitors, as opposed to items or rewards

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark is . or , not {self.decimal!r:.20}")


class Table:
    """A table that can be read again and again, a few megabytes at a time. Its beginning is parsed once and kept."""

    def __init__(
        self, source: Any, dialect: Dialect | None = None, paths: list[Path] | None = None, names: Iterable[str] = ()
    ) -> None:
        self.dialect, self._names = dialect or Dialect(), frozenset(names)
        self.notes: dict[str, None] = {}
        source = source.collect() if isinstance(source, pl.LazyFrame) else source
        self._frame = as_polars(source) if is_frame(source) else None
        self.paths = [] if is_frame(source) else paths or find_files(source)
        self.name, self.progress = name_of(source), Progress(self.paths)
        self.floated: dict[str, bool] = {}
        self._kept: list[tuple[Rows, float]] = []  # each with the progress that it stands for
        self._is_all_kept = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": [], "_is_all_kept": False}

    def chunks(self) -> Iterator[Rows]:
        """The rows in order."""
        for rows, share in self._kept:
            self.progress.share = share
            yield rows
        if not self._is_all_kept:
            yield from itertools.islice(self._read_all(), len(self._kept), None)

    def first(self) -> Rows:
        if not self._kept:
            self._keep_beginning()
        if not self._kept:
            raise ValueError(f"{self.name} has no rows")
        return self._kept[0][0]

    def whole(self) -> Rows:
        return _joined(list(self.chunks()) or [self.first()])

    def all_columns(self) -> list[str]:
        """Also those that only later files or lines have, for which it reads them all."""
        return list(dict.fromkeys(name for rows in self.chunks() for name in rows.frame.columns))

    def _keep_beginning(self) -> None:
        room = KEPT_BYTES
        for rows in self._read_all():
            self._kept.append((rows, self.progress.share))
            room -= bytes_of(rows.frame)
            if room < 0 and self.progress.share < 1:
                return
        self._is_all_kept = True

    def _read_all(self) -> Iterator[Rows]:
        """Columns take the spelling that they have in `names`, or had in an earlier file."""
        parts = [_sliced(self._frame, self.name)] if self._frame is not None else map(self._read, self.paths)
        known = set(self._names)
        for part in parts:
            earlier, rows = set(known), None
            for rows in filter(len, part if self.dialect.empty_rows else map(Rows.filled, part)):
                if self.dialect.has_context and (reserved := reserved_spellings(rows.frame, self._names)):
                    rows = rows.holding(rows.frame.rename(reserved))
                if spellings := respellings(rows.frame.columns, earlier):
                    rows = rows.holding(rows.frame.rename(spellings))
                known.update(rows.frame.columns)
                yield dataclasses.replace(rows, decimal=self.dialect.decimal or rows.decimal, floated=self.floated)
            if rows is not None and rows.is_text:
                _refuse_footer(rows)

    def _read(self, path: Path) -> Iterator[Rows]:
        if ending_of(path) in PARQUET:
            return _read_parquet(path, self.progress)
        if ending_of(path) in WORKBOOKS:
            return self._read_sheet(path)
        if ending_of(path) in _ARCHIVES:
            raise ValueError(f"{path} is an archive: unpack it first (only .gz is read as it is)")
        start = "".join(first_lines(path, self.dialect.encoding)[:1]).lstrip()
        if start.startswith("{") or ending_of(path) in (".jsonl", ".ndjson", ".json"):
            return read_json_lines(path, self.dialect.encoding, self.progress)
        dialect = self.dialect
        return read_delimited(
            path, dialect.encoding, dialect.header, dialect.decimal, self.notes.setdefault, self.progress
        )

    def _read_sheet(self, path: Path) -> Iterator[Rows]:
        import fastexcel

        try:
            with open_bytes(path) as file:
                book = fastexcel.read_excel(file.read())
            if self.dialect.sheet not in (None, *book.sheet_names):
                raise ValueError(f"{path} has no sheet {self.dialect.sheet!r}; it has {', '.join(book.sheet_names)}")
            names = [self.dialect.sheet] if self.dialect.sheet else book.sheet_names
            sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
            *others, sheet = sorted(sheets, key=lambda sheet: sheet.height * sheet.width)
            if others and 3 * others[-1].height > sheet.height:
                raise ValueError(f"{path} has the sheets {', '.join(names):.200}: pick one with --sheet")
            if any(other.height for other in others):
                self.notes[f"{path}: only its largest sheet, {sheet.name!r}, was read (see --sheet)."] = None
            frame = pl.DataFrame(sheet) if sheet.height and sheet.width else pl.DataFrame()
        except fastexcel.FastExcelError as error:
            raise ValueError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from None
        head = frame.head(HEAD_ROWS).fill_null("").rows()
        at, names = find_header(head, self.dialect.header, str(path), self.notes.setdefault)
        names += [f"Unnamed: {number}" for number in range(len(names), frame.width)]
        start = at + self.dialect.header
        rows = text_rows(frame[start:], names, np.arange(start, frame.height) + 1, str(path), "row", is_padded=True)
        self.progress.reach(path, 1)
        yield dataclasses.replace(rows, decimal=".")


def name_of(source: Any) -> str:
    if isinstance(source, list | tuple):
        return name_of(source[0]) + (f" and {len(source) - 1} more" if source[1:] else "")
    return (Path(source).name or str(source)) if isinstance(source, str | os.PathLike) else "the data frame"


def _joined(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    try:
        frame = pl.concat([rows.frame for rows in parts], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{parts[-1].file}: its columns' types differ from earlier rows' ({error})") from None
    files = pl.concat([pl.repeat(str(rows.file), len(rows), eager=True) for rows in parts])
    lines, is_text = np.concatenate([rows.lines for rows in parts]), any(rows.is_text for rows in parts)
    return dataclasses.replace(parts[0], frame=frame, lines=lines, file=files, is_text=is_text)


def _refuse_footer(last: Rows) -> None:
    """A row of totals would pass for an item or an event."""
    cells = last.frame.to_series()
    if _FOOTER.fullmatch(cells[-1] or "") and (cells == cells[-1]).sum() == 1:
        complaint = f"{cells[-1]!r} looks like a footer: delete this row, or move it up if it is data"
        raise last.fault(len(last) - 1, cells.name, complaint)


def _rows_at_once(width: int) -> int:
    return min(max(_CELLS_AT_ONCE // max(width, 1), 1000), 1 << 16)


def _sliced(frame: pl.DataFrame, name: str, before: int = 0) -> Iterator[Rows]:
    for part in frame.iter_slices(_rows_at_once(frame.width)):
        yield Rows(part, before + 1 + np.arange(part.height), name)
        before += part.height


def _read_parquet(path: Path, progress: Progress) -> Iterator[Rows]:
    try:
        if path.suffix.lower() == ".gz":
            with open_bytes(path) as file:
                scan = pl.scan_parquet(file.read())
        else:
            scan = pl.scan_parquet(path.resolve(), glob=False)
        height, step = scan.select(pl.len()).collect().item(), _rows_at_once(len(scan.collect_schema()))
        start, length = 0, step  # a short first read, for callers that only look at the beginning
        while start < height:
            progress.reach(path, start / height)
            yield from _sliced(scan.slice(start, length).collect(), str(path), start)
            start, length = start + length, step * _PARQUET_CHUNKS
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} cannot be read as Parquet: {str(error).splitlines()[0]}") from None
