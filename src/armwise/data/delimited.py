"""Tables in text and in sheets: find the separator and the header, and keep each row's line number."""

import csv
import dataclasses
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.data.cells import decimal_marks
from armwise.data.rows import Rows
from armwise.data.text_files import LONGEST_LINE, Block, Progress, count_lines, ending_of, read_blocks

MAX_COLUMNS = 20_000
HEAD_ROWS = 60
_HEAD_BYTES = 1 << 20
_THOUSANDS_OR_DECIMALS = re.compile(rb"\.\d{3}(?!\d)(?<=\d\.\d{3})")
Note = Callable[[str], None]
_Records = list[tuple[int, list[str]]]


def read_delimited(
    path: Path, encoding: str | None, header: bool, decimal: str | None, note: Note, progress: Progress
) -> Iterator[Rows]:
    blocks = read_blocks(path, encoding, progress=progress)
    first = next((block for block in blocks if not block.text.isspace()), None)
    if first is None:
        return
    head = first.text[: first.text.index(b"\n", min(_HEAD_BYTES, len(first.text) - 1))].decode()
    separator, records = _separated(head, may_be_spaced=ending_of(path) not in (".csv", ".tsv"))
    at, names = find_header([cells for _, cells in records], header, str(path), note)
    skipped = records[at][0] if header else 0
    first = Block(b"".join(first.text.split(b"\n", skipped)[skipped:]), first.first_line + skipped)
    marks, has_guessed, rest = [decimal] if decimal else [], False, Block(b"", 0)
    for block in itertools.chain([first], blocks):
        block = Block(rest.text + block.text, rest.first_line) if rest.text else block
        frame, lines, rest = _parse(block, separator, len(names), path)
        if b"'" in block.text and re.search(rb"'[=+\-@]", block.text):
            # The apostrophe with which exports keep a spreadsheet from running a cell is no part of it.
            frame = frame.select(pl.all().str.replace(r"^'([=+\-@])", "$1"))
        rows = text_rows(frame, names, lines, str(path), "line", is_padded=_is_padded(block.text, separator))
        if not marks:
            may_hold_commas = (b'"' if separator == "," else b",") in block.text
            marks = decimal_marks(rows.frame, may_hold_commas=may_hold_commas)
            if marks == [","] and has_guessed:
                raise ValueError(
                    f"{path} shows its first decimal comma only after line {block.first_line:,}: pass --decimal ,"
                )
            has_guessed = has_guessed or (not marks and bool(_THOUSANDS_OR_DECIMALS.search(block.text)))
        yield dataclasses.replace(_without_blank_lines(rows, block), decimal=marks[0] if len(marks) == 1 else None)
        if len(rest.text) > LONGEST_LINE:
            break
    if rest.text:
        raise ValueError(f"{path}, line {rest.first_line}: a quotation mark opens here and never closes")


def find_header(records: Sequence[Sequence[str]], header: bool, file: str, note: Note) -> tuple[int, list[str]]:
    """Which record is the header, and the columns' names. Titles above it are narrower than the table."""
    extents = [next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0) for cells in records]
    if not any(extents):
        raise ValueError(f"{file} is empty")
    if max(extents) > MAX_COLUMNS:
        raise ValueError(f"{file} has more than {MAX_COLUMNS:,} columns")
    if not header:
        return 0, [str(number + 1) for number in range(max(extents))]
    filled = [extent for extent in extents if extent]
    width = statistics.median_high(filled[len(filled) // 2 :])
    wide = [at for at, extent in enumerate(extents) if extent >= width]
    at = next((at for at in wide if _could_be_header(records[at], width)), wide[0])
    if at and 2 * extents[at - 1] > width and _has_number(records[at]) and not _has_number(records[at - 1]):
        at -= 1  # The rows are wider than their header, which the first of them will show.
    if above := sum(extent > 0 for extent in extents[:at]):
        note(f"{file}: {above} line{'s' * (above > 1)} above the header {'were' if above > 1 else 'was'} skipped.")
    names = [cell.strip() or f"Unnamed: {number}" for number, cell in enumerate(records[at][: extents[at]])]
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(
                f"{file}: the column {name!r:.60} appears twice; rename one, or "
                "if the first line is data, add a header (simulate takes --no-header)"
            )
    return at, names


def text_rows(frame: pl.DataFrame, names: list[str], lines: Ints, file: str, unit: str, *, is_padded: bool) -> Rows:
    """Name a frame of text and trim its cells."""
    if is_padded:
        trimmed = pl.all().str.strip_chars()
        frame = frame.select(pl.when(trimmed != "").then(trimmed))
    frame.columns = names
    return Rows(frame, lines, file, unit, is_text=True)


def _without_blank_lines(rows: Rows, block: Block) -> Rows:
    """A line of separators alone stays, as a row of empty cells."""
    if len(rows.filled()) == len(rows):
        return rows
    is_written = np.array([bool(line.strip(b" ")) for line in block.text.split(b"\n")])
    return rows.only(is_written[rows.lines - block.first_line])


def _is_padded(text: bytes, separator: str) -> bool:
    """Whether any cell may need trimming. Most spaces lie within one, as in a time."""
    data = np.frombuffer(text, np.uint8)
    spaces, is_edge = np.flatnonzero(data == ord(" ")), np.isin(np.arange(256), list(f'{separator}\n\t"'.encode()))
    has_others = (b'"' in text and b'""' in text) or (b"\xa0" in text and "\xa0".encode() in text)
    return has_others or bool(is_edge[data[spaces - 1]].any() or is_edge[data[spaces + 1]].any())


def _has_number(cells: Sequence[str]) -> bool:
    return any(re.fullmatch(r"-?[\d.,]+", cell.strip()) for cell in cells)


def _could_be_header(cells: Sequence[str], width: int) -> bool:
    is_remark = cells[0].startswith("# ") and len(cells[0].split()) > 2
    return not is_remark and sum(bool(cell.strip()) for cell in cells) >= min(width, 2)


def _head_records(head: str, separator: str) -> _Records:
    """The first records, each after the number of the line that it ends on."""
    reader, records = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True), []
    try:
        for cells in reader:
            records += [(reader.line_num, cells)] if any(cells) else []
            if len(records) == HEAD_ROWS:
                break
    except csv.Error:
        pass  # A cell too long for this look at the beginning; the records before it tell enough.
    return records


def _separated(head: str, *, may_be_spaced: bool) -> tuple[str, _Records]:
    """The separator that gives the most rows of one width, and the records that it gives."""
    # Among equals the comma comes last but one: it also stands in numbers and lists.
    readings = {separator: _head_records(head, separator) for separator in "\t;,|" if separator in head}

    def fit(separator: str) -> int:
        counts = [len(cells) for _, cells in readings[separator]] or [0]
        width = statistics.mode(counts[len(counts) // 2 :])
        return counts.count(width) * (width > 1)

    if readings and fit(best := max(readings, key=fit)):
        return best, readings[best]
    counts = {len(line.split()) for line in head.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()}
    best = " " if may_be_spaced and len(counts) == 1 and min(counts) > 1 else ","
    return best, _head_records(head, best)


def _parse(block: Block, separator: str, width: int, path: Path) -> tuple[pl.DataFrame, Ints, Block]:
    """A block's cells, their lines, and the start of a quoted cell that goes on in the next block."""
    text, schema = block.text, {str(number): pl.String for number in range(width)}
    if separator == " ":
        text = re.sub(rb"(?m)^ +| +$|(?<= ) +", b"", text)
    if b'"' not in text or (text.count(b'"') % 2 == 0 and not re.search(f'[{separator}] "[^"]'.encode(), text)):
        try:
            frame = pl.read_csv(text, has_header=False, separator=separator, schema=schema)
            if b'"' not in text or frame.height == count_lines(text):
                return frame, block.first_line + np.arange(frame.height), Block(b"", 0)
        except pl.exceptions.PolarsError:
            pass
    # Polars names no line, so ragged rows, stray quotes and cells of several lines go record by record.
    reader = csv.reader(io.StringIO(text.decode()), delimiter=separator, skipinitialspace=True, strict=True)
    records, lines, done = [], [], 0
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[width:]):
                raise ValueError(
                    f"{path}, line {block.first_line + done}: {len(cells)} cells, but the table has {width} columns; "
                    f"put quotation marks around cells that hold {separator!r}"
                )
            records.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
            lines.append(block.first_line + done)
            done = reader.line_num
    except csv.Error as error:
        if "end of data" not in str(error):
            raise ValueError(f"{path}, line {block.first_line + done}: misplaced quotation marks ({error})") from None
    rest = Block(b"".join(text.split(b"\n", done)[done:]), block.first_line + done)
    return pl.DataFrame(records, schema=schema, orient="row"), np.array(lines, np.int64), rest
