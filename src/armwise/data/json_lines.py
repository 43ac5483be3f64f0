"""JSON Lines: one object a line."""

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.data.data_frames import series_of
from armwise.data.delimited import MAX_COLUMNS
from armwise.data.rows import Rows
from armwise.data.text_files import Block, Progress, read_blocks

Record = TypeVar("Record")
_DECODER = msgspec.json.Decoder(dict[str, Any])


def decoded(block: Block, path: Path, decode: Callable[[bytes], Record]) -> tuple[list[Record], Ints]:
    """A block's objects and their line numbers."""
    lines, records = block.text.split(b"\n"), list[Record]()
    is_filled = np.fromiter(map(bool, map(bytes.strip, lines)), bool, len(lines))
    numbers = block.first_line + np.flatnonzero(is_filled)
    try:
        records.extend(map(decode, itertools.compress(lines, is_filled.tolist())))
    except (msgspec.DecodeError, RecursionError) as error:
        line = numbers[len(records)]
        raise ValueError(f"{path}, line {line}: {_complaint(error, lines[line - block.first_line])}") from None
    return records, numbers


def _complaint(error: Exception, line: bytes) -> str:
    if " at `$" in str(error):
        return str(error)
    if re.search(rb"[:,\[]\s*-?(NaN|Infinity)\s*[,}\]]", line):
        return "JSON has no NaN or Infinity: write null for a missing number"
    return f"each line must be one JSON object ({error})"


def read_json_lines(path: Path, encoding: str | None, progress: Progress) -> Iterator[Rows]:
    for block in read_blocks(path, encoding, progress=progress):
        objects, lines = decoded(block, path, _DECODER.decode)
        if not objects:
            continue
        keys = set[str]().union(*objects)
        if len(keys) > MAX_COLUMNS:
            raise ValueError(f"{path} has more than {MAX_COLUMNS:,} different keys; nest them under 'context'")
        names = objects[0] if len(objects[0]) == len(keys) else dict.fromkeys(itertools.chain.from_iterable(objects))
        columns = [series_of(name, list(map(dict.get, objects, itertools.repeat(name)))) for name in names]
        yield Rows(pl.DataFrame(columns), lines, str(path), "line")
