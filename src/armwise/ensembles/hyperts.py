"""HyperTS (Tang et al. 2014, Algorithm 1): each member is judged by the clicks on its own decisions."""

from armwise.compiled.arrays import Floats
from armwise.compiled.dice import beta
from armwise.compiled.kernel import kernel
from armwise.ensembles.base import credit_drawer
from armwise.ensembles.draws import Drawing, record_draw


class OwnFeedbackMixer(Drawing):
    def __init__(self, members: int, seed: int) -> None:
        super().__init__(members, seed, _learn)


@kernel
def _learn(mixer: OwnFeedbackMixer, action_key: int, reward: float, advice: Floats) -> None:
    credit_drawer(mixer, reward, advice)
    decided, earned, best, winner = mixer.decided, mixer.earned, -1.0, 0
    for member in range(len(decided)):
        rate = beta(mixer.dice, 1.0 + earned[member], 1.0 + decided[member] - earned[member])
        if rate > best:
            best, winner = rate, member
    record_draw(mixer, winner)
