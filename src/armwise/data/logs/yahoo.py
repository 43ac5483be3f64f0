"""Yahoo's Today Module click logs, R6A and R6B, read in constant memory.

R6B: `1317513291 id-560620 0 |user 1 9 11 |id-552077 |id-560620`
R6A: `1241160900 109513 0 |user 2:0.1 1:1.0 |109498 2:0.3 1:1.0 |109513 2:0.2 1:1.0`
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from armwise.checks import whole_number
from armwise.compiled.arrays import Bytes, Ints, Ints2
from armwise.compiled.calls import as_array, call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find
from armwise.data.logs.base import Log
from armwise.data.logs.decimals import read_decimal, read_digits
from armwise.data.tags import tag_keys
from armwise.data.text_files import Block, Progress, first_lines, read_blocks
from armwise.features.batch import LogBatch, spans_of
from armwise.features.encoder import LARGEST_NUMBER, Encoder, Features, append
from armwise.features.frames import encode_records
from armwise.features.items import Items
from armwise.features.keys import EMPTY_HASH, hash_byte, id_key

_ENCODING = "latin-1"  # any byte passes, so that a garbled line is counted instead of ending the run
_START = re.compile(r"\d+ (id-)?\d+ [01] \|user( |$)")
_ARTICLE = re.compile(rb"(id-)?\d+( \d+:[\d.eE+-]+)*")
_USER = np.frombuffer(b" |user", np.uint8)
_SPACE, _BAR, _COLON, _ZERO, _NEWLINE = b" |:0\n"
_CONTEXT_END, _POOL_END, _SHOWN, _CLICK = range(4)
_ITEM_ROW, _LAST_LINE = range(2)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def looks_like_yahoo(lines: Sequence[str]) -> bool:
    return any(map(_START.match, lines[:1]))


class YahooLog(Log):
    """Files, plain or gzipped, in the order given; a folder stands for its Yahoo files in the order of their names.

    The shown article was drawn uniformly from its line's pool. Malformed lines are counted in `notes`.
    `limit` stops after that many events.
    """

    has_probabilities = True
    reading = (
        ("field 2", "action"),
        ("field 3", "reward"),
        ("|user", "context"),
        ("|articles", "candidates, each equally likely to be shown"),
    )

    def __init__(self, paths: Paths, *, limit: int | None = None) -> None:
        given = [Path(path).absolute() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        self.paths = [file for path in given for file in _files_at(path)]
        self.limit = None if limit is None else whole_number("limit", limit, 1)
        if not self.paths:
            raise ValueError("name at least one Yahoo R6A or R6B file")
        self.name = given[0].resolve().name + (f" and {len(given) - 1} more" if len(given) > 1 else "")
        self.progress = Progress(self.paths)

    def batches(self) -> Iterator[LogBatch]:
        events, malformed, first = 0, 0, ""
        for path, block in self._blocks():
            chunk = _Chunk(block.text, len(block.text) if self.limit is None else self.limit - events)
            if chunk.malformed and not malformed:
                first = f"line {block.first_line + chunk.first_malformed - 1:,} of {path.name}"
            events, malformed = events + chunk.size, malformed + chunk.malformed
            if chunk.size:
                yield chunk.batch()
            if events == self.limit:
                break
        if not events:
            raise ValueError(f"{self.name} has no line in Yahoo's R6A or R6B format")
        self.events = events
        self.notes = [f"Malformed lines set aside: {malformed:,}; the first is {first}."] if malformed else []
        self.cautions = self.notes

    def _blocks(self) -> Iterator[tuple[Path, Block]]:
        return ((path, block) for path in self.paths for block in read_blocks(path, _ENCODING, progress=self.progress))


def _files_at(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise FileNotFoundError(f"there is no file or folder at {path}")
    files = [file for file in sorted(path.iterdir()) if file.match("ydata*.gz") or _is_yahoo(file)]
    if not files:
        raise ValueError(f"{path} holds no Yahoo R6A or R6B files, such as ydata-fp-td-clicks-v2_0.20111002.gz")
    return files


def _is_yahoo(path: Path) -> bool:
    try:
        return path.is_file() and looks_like_yahoo(first_lines(path, _ENCODING))
    except ValueError:
        return False


class _Chunk(State):
    """Some lines, parsed. Each distinct spelling of an article is read once, in Python."""

    size: int
    lines: int
    malformed: int
    first_malformed: int
    records: Ints2  # by event: _CONTEXT_END, _POOL_END, _SHOWN, _CLICK
    context: Features  # features by their numbers; NaN is the value of one that is merely listed
    pool: Ints
    pooled: int
    spellings: Table
    articles: Ints2  # by spelling: its _ITEM_ROW (0 if malformed), and the _LAST_LINE that had it
    article_start: int

    def __init__(self, text: bytes, most: int) -> None:
        super().__init__(records=np.zeros((0, 4)), context=Features(), spellings=Table(), articles=np.zeros((0, 2)))
        self._text, self._encoder, self._items = text, Encoder(), Items()
        _parse(self, text, most)

    def admit(self, stop: int) -> None:
        spelling = self._text[self.article_start : stop]
        if not _ARTICLE.fullmatch(spelling):
            return
        article, *pairs = spelling.decode().split()
        try:
            features = {name: float(value) for name, value in (pair.split(":") for pair in pairs)}
        except ValueError:
            return
        if all(abs(value) <= LARGEST_NUMBER for value in features.values()):
            self.articles[self.spellings.rows - 1, _ITEM_ROW] = self._items.count
            self._items.extend({article: {"article": features}}, self._encoder)

    def batch(self) -> LogBatch:
        records, encoder = self.records[: self.size], self._encoder
        numbers, values = self.context.keys[: self.context.count], self.context.values[: self.context.count]
        is_tag, keys = np.isnan(values), np.empty_like(numbers)
        keys[is_tag] = tag_keys("user", numbers[is_tag], encoder)
        distinct, places = np.unique(numbers[~is_tag], return_inverse=True)
        keys[~is_tag] = encode_records([{"user": dict.fromkeys(distinct.tolist(), 0)}], encoder).context_keys[places]
        pool_ends = np.append(0, records[:, _POOL_END])
        return LogBatch(
            self.size,
            context_spans=spans_of(np.append(0, records[:, _CONTEXT_END])),
            context_keys=keys,
            context_values=np.where(is_tag, 1.0, values),
            pool_spans=spans_of(pool_ends),
            pool_rows=self.pool[: self.pooled],
            items=self._items,
            names=encoder.names,
            shown=records[:, _SHOWN],
            rewards=records[:, _CLICK],
            probabilities=1 / np.diff(pool_ends),
        )


@kernel
def _read_user(chunk: _Chunk, data: Bytes, at: int, end: int) -> int:
    """Read ` |user` and its features. Returns where they end, or -1."""
    for offset in range(len(_USER)):
        if at + offset >= end or data[at + offset] != _USER[offset]:
            return -1
    at += len(_USER)
    while at < end and data[at] == _SPACE and data[at + 1] != _BAR:
        number, stop = read_digits(data, at + 1)
        value = np.nan
        if stop == at + 1 or number > 1e15:
            return -1
        if data[stop] == _COLON:
            value, stop = read_decimal(data, stop + 1)
            if not abs(value) <= LARGEST_NUMBER:
                return -1
        append(chunk.context, int(number), value)
        at = stop
    return at


@inline
def _hash_to(data: Bytes, at: int, end: int, hashed: int, mark: int, ahead: int) -> tuple[int, int]:
    """Hash on until a mark stands `ahead` bytes further. Returns the hash and where it stopped."""
    while at < end and data[at + ahead] != mark:
        hashed, at = hash_byte(hashed, data[at]), at + 1
    return hashed, at


@kernel
def _read_line(chunk: _Chunk, data: Bytes, start: int, end: int) -> bool:
    at = read_digits(data, start)[1]
    if at == start or data[at] != _SPACE:
        return False
    shown_id, at = _hash_to(data, at + 1, end, EMPTY_HASH, _SPACE, 0)
    if at + 2 >= end or not _ZERO <= data[at + 1] <= _ZERO + 1:
        return False
    click, shown, first = data[at + 1] - _ZERO, -1, chunk.pooled
    at = _read_user(chunk, data, at + 2, end)
    while 0 <= at < end:
        if data[at] != _SPACE or data[at + 1] != _BAR:
            return False
        chunk.article_start = at + 2
        article_id, at = _hash_to(data, at + 2, end, EMPTY_HASH, _SPACE, 0)
        spelling, at = _hash_to(data, at, end, article_id, _BAR, 1)
        row = find(chunk.spellings, id_key(spelling))
        if row < 0:
            row = add(chunk.spellings, id_key(spelling))
            reserve(chunk, "articles", row + 1)
            call_python(chunk, "admit", at)
        if chunk.articles[row, _ITEM_ROW] == 0 or chunk.articles[row, _LAST_LINE] == chunk.lines:
            return False
        chunk.articles[row, _LAST_LINE] = chunk.lines
        shown = chunk.pooled - first if article_id == shown_id else shown
        reserve(chunk, "pool", chunk.pooled + 1)
        chunk.pool[chunk.pooled] = chunk.articles[row, _ITEM_ROW]
        chunk.pooled += 1
    if shown < 0:
        return False
    reserve(chunk, "records", chunk.size + 1)
    record = chunk.records[chunk.size]
    record[_CONTEXT_END], record[_POOL_END] = chunk.context.count, chunk.pooled
    record[_SHOWN], record[_CLICK] = shown, click
    chunk.size += 1
    return True


@kernel
def _parse(chunk: _Chunk, text: bytes, most: int) -> None:
    """Every line ends in a line feed, which stops each scan that has no other bound."""
    data, start = as_array(text), 0
    while start < len(data) and chunk.size < most:
        stop = start
        while data[stop] != _NEWLINE:
            stop += 1
        end, features, pooled = stop, chunk.context.count, chunk.pooled
        while end > start and data[end - 1] == _SPACE:
            end -= 1
        chunk.lines += 1
        if end > start and not _read_line(chunk, data, start, end):
            chunk.context.count, chunk.pooled = features, pooled
            chunk.first_malformed = chunk.first_malformed if chunk.malformed else chunk.lines
            chunk.malformed += 1
        start = stop + 1
