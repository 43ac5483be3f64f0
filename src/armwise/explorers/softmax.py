"""Chances in proportion to exp(click rate / temperature), for models whose centres are logits."""

import math

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.explorers.base import Explorer


class Boltzmann(Explorer):
    temperature: float

    def __init__(self, temperature: float) -> None:
        super().__init__(_weigh, temperature=temperature)


@kernel
def _weigh(explorer: Boltzmann, center: Floats, spread: Floats, turn: int, merits: Floats, chances: Floats) -> None:
    best, total, coldness = 0.0, 0.0, 1.0 / explorer.temperature
    for candidate in range(len(center)):
        merits[candidate] = center[candidate]
        chances[candidate] = 1.0 / (1.0 + math.exp(-center[candidate]))
        best = max(best, chances[candidate])
    for candidate in range(len(center)):
        chances[candidate] = math.exp((chances[candidate] - best) * coldness)
        total += chances[candidate]
    for candidate in range(len(center)):
        chances[candidate] /= total
