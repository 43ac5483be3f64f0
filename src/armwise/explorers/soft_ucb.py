"""Optimism with soft edges: candidates whose upper bound is nearly the highest get a share too."""

import math

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.compiled.lanes import LANES, highest, largest, load
from armwise.explorers.base import Explorer

SOFTNESS = 0.05  # of a candidate's own spread
NEGLIGIBLE = 12.0  # in units of softness


class SoftUpperBound(Explorer):
    def __init__(self) -> None:
        super().__init__(_weigh)


@kernel
def _weigh(
    explorer: SoftUpperBound, center: Floats, spread: Floats, turn: int, merits: Floats, chances: Floats
) -> None:
    count = len(center)
    for candidate in range(count):
        merits[candidate], chances[candidate] = center[candidate] + spread[candidate], 0.0
    best, total, first, last = highest(merits), 0.0, count, 0
    for block in range(0, count, LANES):
        # Most candidates are far behind, so they are passed over eight at a time.
        is_whole = block + LANES <= count
        if is_whole and largest(load(merits, block) + load(spread, block) * (NEGLIGIBLE * SOFTNESS)) < best - 1e-9:
            continue
        for candidate in range(block, min(block + LANES, count)):
            gap, softness = best - merits[candidate], SOFTNESS * spread[candidate] + 1e-12
            if gap < NEGLIGIBLE * softness:
                chances[candidate] = math.exp(-gap / softness)
                total, first, last = total + chances[candidate], min(first, candidate), candidate
    share = 1.0 / total
    for candidate in range(np.uint64(first), np.uint64(last + 1)):
        chances[candidate] *= share
