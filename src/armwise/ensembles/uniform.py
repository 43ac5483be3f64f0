"""HyperRandom: every member decides equally often."""

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import kernel
from armwise.ensembles.base import Ensemble, credit_drawer


class UniformMixer(Ensemble):
    def __init__(self, members: int) -> None:
        super().__init__(members, _learn)


@kernel
def _learn(mixer: UniformMixer, action_key: int, reward: float, advice: Floats) -> None:
    credit_drawer(mixer, reward, advice)
