"""Tell from a log's probabilities which actions were on offer before it first showed them."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from armwise.data.logs.base import Log
from armwise.features.batch import LogBatch
from armwise.features.items import Items

_ROUNDING = 0.02  # as of 1/3 to 0.33
_FLUKE = 1e-6  # the chance that uniform draws take longer than is allowed to show every action


@dataclass(frozen=True)
class OpeningPool:
    """The first `size` of the `items`, which are in the order of their first showing."""

    size: int
    items: Items

    @classmethod
    def of(cls, log: Log, batches: Callable[[], Iterator[LogBatch]]) -> "OpeningPool | None":
        """A log that lists no candidates has one if it logs 1/K until it has shown K actions, and does so soon."""
        if not (log.has_growing_pools and log.has_probabilities):
            return None
        size = seen = 0
        for batch in batches():
            size = size or round(1 / max(batch.probabilities[0], _FLUKE))
            starts, stops = batch.pool_spans.T
            is_whole = stops >= size
            head = int(is_whole.argmax()) + 1 if is_whole.any() else batch.size
            is_uniform = np.allclose(batch.probabilities[:head] * size, 1, rtol=0, atol=_ROUNDING)
            seen += head
            if size < 2 or not is_uniform or starts[:head].any() or seen > size * math.log(size / _FLUKE):
                return None
            if is_whole.any():
                return cls(size, batch.items)
        return None

    @property
    def note(self) -> str:
        return (
            f"The log lists no candidates, but its probabilities of 1/{self.size} show that its first {self.size} "
            "actions were all on offer from the start. Any other is a candidate from its first appearance, "
            "and none is withdrawn."
        )

    def widened(self, batch: LogBatch) -> LogBatch:
        starts, stops = batch.pool_spans.T
        is_short = (starts == 0) & (stops < self.size)
        if not is_short.any():
            return batch
        batch = copy.copy(batch)
        batch.pool_spans = np.column_stack([starts, np.where(is_short, self.size, stops)])
        if batch.items.count <= self.size:
            batch.items, batch.pool_rows = self.items, np.arange(1, self.items.count)
        return batch

    def batches(self, narrow: Callable[[], Iterator[LogBatch]]) -> Iterator[LogBatch]:
        return map(self.widened, narrow())
