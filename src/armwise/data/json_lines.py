"""JSON Lines: one object a line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from armwise.data.delimited import MAX_COLUMNS
from armwise.data.rows import Rows
from armwise.data.text_files import Block, Progress, read_blocks
from armwise.features.frames import series_of

_DECODER = msgspec.json.Decoder(dict[str, Any])


def objects_of(block: Block, path: Path) -> Iterator[tuple[dict[str, Any], int]]:
    """A block's objects and their line numbers, one by one: holding many keeps the garbage collector busy."""
    for number, line in enumerate(block.text.split(b"\n"), block.first_line):
        if line.strip():
            try:
                record = _DECODER.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise ValueError(f"{path}, line {number}: each line must be one JSON object ({error})") from None
            yield record, number


def read_json_lines(path: Path, encoding: str | None, progress: Progress) -> Iterator[Rows]:
    for block in read_blocks(path, encoding, progress=progress):
        if not (numbered := list(objects_of(block, path))):
            continue
        objects, lines = zip(*numbered, strict=True)
        names = dict.fromkeys(name for record in objects for name in record)
        if len(names) > MAX_COLUMNS:
            raise ValueError(f"{path} has more than {MAX_COLUMNS:,} different keys; nest them under 'context'")
        frame = pl.DataFrame([series_of(name, [record.get(name) for record in objects]) for name in names])
        yield Rows(frame, np.array(lines), str(path), "line")
