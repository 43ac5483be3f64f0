"""Optimism with soft edges: candidates whose upper bound is nearly the highest get a share too."""

import math

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.compiled.lanes import highest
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
    for candidate in range(len(center)):
        merits[candidate] = center[candidate] + spread[candidate]
    best, total = highest(merits), 0.0
    for candidate in range(len(center)):
        gap, softness = best - merits[candidate], SOFTNESS * spread[candidate] + 1e-12
        chances[candidate] = 0.0
        if gap < NEGLIGIBLE * softness:
            chances[candidate] = math.exp(-gap / softness)
            total += chances[candidate]
    total = 1.0 / total
    for candidate in range(len(center)):
        chances[candidate] *= total
