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


def objects_of(block: Block, path: Path) -> tuple[list[dict[str, Any]], list[int]]:
    """A block's objects, and their line numbers."""
    objects, lines = [], []
    for number, line in enumerate(block.text.split(b"\n"), block.first_line):
        if line.strip():
            try:
                objects.append(_DECODER.decode(line))
            except (msgspec.DecodeError, RecursionError) as error:
                raise ValueError(f"{path}, line {number}: each line must be one JSON object ({error})") from None
            lines.append(number)
    return objects, lines


def read_json_lines(path: Path, encoding: str | None, progress: Progress) -> Iterator[Rows]:
    for block in read_blocks(path, encoding, progress=progress):
        objects, lines = objects_of(block, path)
        if not objects:
            continue
        names = dict.fromkeys(name for record in objects for name in record)
        if len(names) > MAX_COLUMNS:
            raise ValueError(f"{path} has more than {MAX_COLUMNS:,} different keys; nest them under 'context'")
        frame = pl.DataFrame([series_of(name, [record.get(name) for record in objects]) for name in names])
        yield Rows(frame, np.array(lines), str(path), "line")
