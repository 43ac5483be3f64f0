"""Read a log once, however many passes are made over it, if it is small enough to keep."""

from collections.abc import Callable, Iterator
from typing import Any

from armwise.features.batch import LogBatch

KEPT_BYTES = 1 << 28


class Passes:
    """Call it for each pass, one at a time. A pass may stop early."""

    def __init__(self, read: Callable[[], Iterator[LogBatch]], room: int | None = None) -> None:
        self._read, self._unread, self._room = read, read(), KEPT_BYTES if room is None else room
        self._kept: list[LogBatch] = []

    def __call__(self) -> Iterator[LogBatch]:
        if self._room <= 0:
            yield from self._read()
            return
        yield from self._kept
        for batch in self._unread:
            if self._room > 0:
                self._room -= sum(array.nbytes for array in batch.named_arrays().values())
            self._kept = [*self._kept, batch] if self._room > 0 else []
            yield batch

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers read the log for themselves, several at once."""
        return Passes, (self._read, 0)
