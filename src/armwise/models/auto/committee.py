"""Weights for the learners, from their recent losses."""

import math

import numpy as np

from armwise.compiled.arrays import Floats, Singles
from armwise.compiled.kernel import kernel
from armwise.compiled.lanes import LANES
from armwise.compiled.state import State
from armwise.models.auto.dense import PRIORS

EXPERTS = len(PRIORS)
TEMPER = 0.3  # below 1, since every learner's model is somewhat wrong
KEPT = 1 - 1 / 20_000
FURTHEST_BEHIND = 100.0  # so that a learner can catch up when the world changes


class Committee(State):
    """Learners are numbered with the pool's lanes first, then the dense experts."""

    regrets: Floats  # by learner: its recent loss over the best one's
    mix: Singles  # the lanes' weights within the pool
    weights: Floats  # the pool's as a whole, then each dense expert's
    losses: Floats  # by learner, on the event being learned
    scratch = ("losses",)

    def __init__(self) -> None:
        super().__init__(regrets=np.zeros(LANES + EXPERTS), losses=np.zeros(LANES + EXPERTS))
        self.mix, self.weights = np.full(LANES, 1 / LANES, np.float32), np.array([1.0] + [0.0] * EXPERTS)


@kernel
def count_losses(committee: Committee, learners: int, dispersion: float) -> None:
    regrets, losses, least = committee.regrets, committee.losses, math.inf
    for learner in range(learners):
        regrets[learner] = KEPT * regrets[learner] + losses[learner] / dispersion
        least = min(least, regrets[learner])
    for learner in range(learners):
        regrets[learner] = min(regrets[learner] - least, FURTHEST_BEHIND)


@kernel
def reweigh(committee: Committee, learners: int) -> None:
    regrets, mix, weights, pool = committee.regrets, committee.mix, committee.weights, 0.0
    for lane in range(LANES):
        mix[lane] = math.exp(-TEMPER * regrets[lane])
        pool += mix[lane]
    for lane in range(LANES):
        mix[lane] /= pool
    weights[0] = whole = pool
    for expert in range(EXPERTS):
        weights[1 + expert] = math.exp(-TEMPER * regrets[LANES + expert]) if learners > LANES else 0.0
        whole += weights[1 + expert]
    for part in range(1 + EXPERTS):
        weights[part] /= whole
