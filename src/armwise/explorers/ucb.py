"""Optimism: take the highest centre plus `alpha` spreads."""

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.explorers.base import Explorer, favour_best


class UpperBound(Explorer):
    alpha: float

    def __init__(self, alpha: float) -> None:
        super().__init__(_weigh, alpha=alpha)


@kernel
def _weigh(explorer: UpperBound, center: Floats, spread: Floats, turn: int, merits: Floats, chances: Floats) -> None:
    alpha = explorer.alpha
    for candidate in range(len(center)):
        merits[candidate] = center[candidate] + alpha * spread[candidate]
    favour_best(merits, chances)
