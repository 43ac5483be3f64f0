"""Put a log that is larger than memory in time order."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from shutil import rmtree

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.data.rows import bytes_of

_RANK = "\0rank"
BUCKET_BYTES = 1 << 26


class Reordered:
    """Deals rows into temporary files by rank, so that each file can be sorted in memory."""

    def __init__(self, frames: Iterable[pl.DataFrame], times: Ints) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="armwise-"))
        weakref.finalize(self, rmtree, self._folder, ignore_errors=True)
        ranks = np.empty(len(times), np.uint32)
        ranks[np.argsort(times, kind="stable")] = np.arange(len(times), dtype=np.uint32)
        done = bucket_rows = 0
        waiting: list[pl.DataFrame] = []
        for frame in frames:
            if not done:
                bucket_rows, self._batch_rows = BUCKET_BYTES * frame.height // bytes_of(frame) + 1, frame.height
            waiting.append(frame.with_columns(pl.Series(_RANK, ranks[done : done + frame.height])))
            done += frame.height
            if sum(map(len, waiting)) >= bucket_rows or done == len(times):
                self._deal(pl.concat(waiting, how="diagonal_relaxed"), bucket_rows)
                waiting = []

    def frames(self) -> Iterator[pl.DataFrame]:
        for path in sorted(self._folder.iterdir()):
            parts, size = [], path.stat().st_size
            with path.open("rb") as file:
                while file.tell() < size:
                    parts.append(pl.read_ipc(pickle.load(file)))
            bucket = pl.concat(parts, how="diagonal_relaxed").sort(_RANK).drop(_RANK)
            yield from bucket.iter_slices(self._batch_rows)

    def _deal(self, frame: pl.DataFrame, bucket_rows: int) -> None:
        for (bucket,), part in frame.group_by((pl.col(_RANK) // bucket_rows).alias("\0bucket")):
            with (self._folder / f"{bucket:09}").open("ab") as file:
                pickle.dump(part.write_ipc(None, compression="lz4").getvalue(), file)
