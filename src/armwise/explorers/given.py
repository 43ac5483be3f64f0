"""For models that work out chances themselves and hand them over as the spread."""

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.explorers.base import Explorer, favour_best


class Given(Explorer):
    """Chances are the spreads, rescaled. Once no candidate has any, the best merit is taken."""

    rank_by_chance: bool

    def __init__(self, *, rank_by_chance: bool) -> None:
        super().__init__(_weigh, rank_by_chance=rank_by_chance)


@kernel
def _weigh(explorer: Given, center: Floats, spread: Floats, turn: int, merits: Floats, chances: Floats) -> None:
    total = 0.0
    for candidate in range(len(center)):
        merits[candidate] = spread[candidate] if explorer.rank_by_chance else center[candidate]
        total += spread[candidate]
    if total == 0.0:
        favour_best(merits, chances)
        return
    for candidate in range(len(center)):
        chances[candidate] = spread[candidate] / total
