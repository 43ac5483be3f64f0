"""Unguided exploration: the best centre, but now and then any candidate."""

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.explorers.base import Explorer, favour_best


class Greedy(Explorer):
    """Draws uniformly with chance `epsilon`, and on the first turn of each `epoch` (0 for none)."""

    epsilon: float
    epoch: int

    def __init__(self, *, epsilon: float = 0.0, epoch: int = 0) -> None:
        super().__init__(_weigh, epsilon=epsilon, epoch=epoch)


@kernel
def _weigh(explorer: Greedy, center: Floats, spread: Floats, turn: int, merits: Floats, chances: Floats) -> None:
    epsilon = 1.0 if explorer.epoch > 0 and turn % explorer.epoch == 0 else explorer.epsilon
    favour_best(center, chances)
    for candidate in range(len(center)):
        merits[candidate] = center[candidate]
        chances[candidate] = (1.0 - epsilon) * chances[candidate] + epsilon / len(center)
