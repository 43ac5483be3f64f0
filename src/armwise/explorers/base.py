"""What the engine asks of an explorer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.calls import invoke, invoke_for_float, invoke_for_int
from armwise.compiled.dice import Dice
from armwise.compiled.kernel import address_of, inline, kernel
from armwise.compiled.lanes import highest
from armwise.compiled.state import State

_TIE = 1e-12  # relative; sums taken in another order must still tie


class Explorer(State):
    """A subclass holds parameters only. Decisions call it long after they were made, from any thread.

    `weigh(explorer, center, spread, turn, merits, chances)` writes what candidates are ranked by and the
    chance of each. Where chances are costly, `sample(explorer, center, spread, dice, merits)` writes the
    centres as merits and draws a candidate directly, and `estimate(explorer, center, spread, candidate, scratch)`
    gives one candidate's chance closely enough for an importance weight.
    """

    weigh_at: int
    sample_at: int
    estimate_at: int

    def __init__(self, weigh: Callable[..., None], sample: Callable[..., int] | None = None, **fields: Any) -> None:
        super().__init__(weigh_at=address_of(weigh), sample_at=address_of(sample) if sample else 0, **fields)


@inline
def weigh(explorer: Explorer, center: Floats, spread: Floats, turn: int, merits: Floats, chances: Floats) -> None:
    invoke(explorer.weigh_at, (explorer, center, spread, np.int64(turn), merits, chances))


@inline
def sample(explorer: Explorer, center: Floats, spread: Floats, dice: Dice, merits: Floats) -> int:
    return invoke_for_int(explorer.sample_at, (explorer, center, spread, dice, merits))


@inline
def estimate(explorer: Explorer, center: Floats, spread: Floats, candidate: int, scratch: Floats) -> float:
    return invoke_for_float(explorer.estimate_at, (explorer, center, spread, np.int64(candidate), scratch))


@kernel
def favour_best(merits: Floats, chances: Floats) -> None:
    """Give all chance to the highest merit, split evenly over ties."""
    best, ties = highest(merits), 0
    bar = best - _TIE * abs(best)
    for candidate in range(len(merits)):
        ties += merits[candidate] >= bar
    share = 1.0 / ties
    for candidate in range(len(merits)):
        chances[candidate] = share if merits[candidate] >= bar else 0.0
