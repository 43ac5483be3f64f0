"""Thompson sampling of members, recast so that choosing only reads.

Learning makes one draw of the best member; a member's weight is its share of about the last hundred.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from armwise.compiled.arrays import Ints
from armwise.compiled.dice import Dice
from armwise.compiled.kernel import inline
from armwise.ensembles.base import Ensemble
from armwise.features.keys import key_of

_REMEMBERED = 100


class Drawing(Ensemble):
    dice: Dice
    winners: Ints  # a ring of the latest draws
    wins: Ints  # by member: how many of those it won
    draws: int

    def __init__(self, members: int, seed: int, learn: Callable[..., None], **fields: Any) -> None:
        each = -(-_REMEMBERED // members)
        super().__init__(members, learn, dice=Dice(position=key_of(f"{seed}/members")), **fields)
        self.winners, self.wins = np.tile(np.arange(members), each), np.full(members, each)


@inline
def record_draw(mixer: Drawing, winner: int) -> None:
    winners, wins = mixer.winners, mixer.wins
    place = mixer.draws % len(winners)
    oldest, winners[place] = winners[place], winner
    wins[oldest] -= 1
    wins[winner] += 1
    mixer.weights[oldest], mixer.weights[winner] = wins[oldest] / len(winners), wins[winner] / len(winners)
    mixer.draws += 1
