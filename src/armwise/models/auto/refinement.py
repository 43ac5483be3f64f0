"""Improve on the pool where the context is small: blend in the dense experts, then correct by nearby events.

Both are costly, so each is dropped for good once it outgrows its budget or stops lowering the loss.
"""

import math

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.calls import call_python
from armwise.compiled.dice import scramble
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES
from armwise.compiled.state import State
from armwise.features.event import Event
from armwise.models.auto.committee import EXPERTS, Committee
from armwise.models.auto.dense import (
    Dense,
    fill_vector,
    fits_budget,
    learn_expert,
    learn_logistic,
    predict_expert,
    width_of,
)
from armwise.models.auto.neighbours import CAPACITY, CLUES, WIDEST, Neighbours, remember_event, search, write_clues
from armwise.models.auto.pool import Pool
from armwise.models.auto.rewards import Outcome, assess, moderation, sigmoid
from armwise.models.covariance import Regressions, dot, open_regression

FIRST_REVIEW = 4096
LEAST_GAIN = 0.005  # the share of the loss that a part must save between reviews
_LEAST_LOSS = 500.0  # before which a review could not tell: rewards are too rare, or too easy to predict
LEAST_WEIGHT = 0.01
_STACK_WIDTH = 2 + EXPERTS + CLUES
_LOGIT_CLUE = 0.2  # the stack's prior deviation for the weight of a learner's logit
_POOL, _BLEND, _STACK = range(3)


class Refinement(State):
    dense: Dense
    neighbours: Neighbours
    stack: Regressions  # one logistic regression on the neighbours' clues, on top of the blend
    has_dense: bool
    has_neighbours: bool
    next_review: int
    losses: Floats  # since the last review: of the pool, the blend and the stack
    clues: Floats
    scratch = ("clues",)

    def __init__(self) -> None:
        super().__init__(dense=Dense(), neighbours=Neighbours(), stack=Regressions(1.0, "model"), losses=np.zeros(3))
        self.has_dense, self.has_neighbours, self.next_review, self.clues = (
            True,
            True,
            FIRST_REVIEW,
            np.zeros(2 * LANES),
        )

    def drop_dense(self, _: int) -> None:
        self.has_dense, self.has_neighbours, self.dense, self.neighbours = False, False, Dense(), Neighbours()

    def drop_neighbours(self, _: int) -> None:
        self.has_neighbours, self.neighbours = False, Neighbours()

    def review(self, events: int) -> None:
        pool, blend, stack = self.losses
        if stack >= (1 - LEAST_GAIN) * blend:
            self.drop_neighbours(0)
            if blend >= (1 - LEAST_GAIN) * pool:
                self.drop_dense(0)
        self.losses[:], self.next_review = 0, 2 * events


@inline
def is_active(refinement: Refinement) -> bool:
    return refinement.has_dense and refinement.dense.columns.rows > 0


@inline
def _deviance(logit: float, outcome: Outcome) -> float:
    """The loss beyond that of a perfect prediction, in nats."""
    share = outcome.share
    unavoidable = -share * math.log(share) - (1.0 - share) * math.log(1.0 - share) if 0.0 < share < 1.0 else 0.0
    return (assess(logit, 0.0, outcome)[0] - unavoidable) / outcome.dispersion


@inline
def _fill_clues(refinement: Refinement, pool_logit: float, column: int) -> None:
    refinement.clues[0], refinement.clues[1] = 0.5, _LOGIT_CLUE * pool_logit
    write_clues(refinement.neighbours, column, refinement.clues, 2 + EXPERTS)


@kernel
def refine(
    refinement: Refinement, pool: Pool, weights: Floats, usual: float, event: Event, center: Floats, spread: Floats
) -> None:
    """Turn the pool's logits and deviations into the final ones."""
    dense, neighbours = refinement.dense, refinement.neighbours
    fill_vector(dense, pool.context, False)
    if neighbours.count > 0:
        search(neighbours, dense.vector, width_of(dense), pool.actions.columns.table.rows)
    for candidate in range(event.count):
        logit, deviation = weights[0] * center[candidate], weights[0] * spread[candidate]
        for expert in range(EXPERTS):
            weight = weights[1 + expert]
            mean, variance = predict_expert(
                dense, dense.experts[expert], event.keys[candidate], usual, weight > LEAST_WEIGHT
            )
            logit += weight * moderation(variance) * mean
            refinement.clues[2 + expert] = _LOGIT_CLUE * mean
            deviation += weight * moderation(variance) * math.sqrt(variance)
        if neighbours.count > 0:
            _fill_clues(refinement, center[candidate], pool.actions.wanted[candidate])
            logit += dot(refinement.stack.weights[0], refinement.clues, _STACK_WIDTH)
        center[candidate], spread[candidate] = logit, deviation


@kernel
def admit(refinement: Refinement, pool: Pool) -> None:
    """Give the opened event's features their places, or drop what they would make too costly."""
    if not refinement.has_dense or pool.context.count + refinement.dense.columns.rows == 0:
        return
    actions, numbers = (
        pool.actions.columns.table.rows - pool.actions.columns.table.free - 1,
        pool.scaler.numbers.rows,
    )
    if not fits_budget(refinement.dense, pool.context, actions, numbers):
        call_python(refinement, "drop_dense", 0)
        return
    fill_vector(refinement.dense, pool.context, True)
    if refinement.has_neighbours and width_of(refinement.dense) > WIDEST:
        call_python(refinement, "drop_neighbours", 0)


@kernel
def learn_refinement(
    refinement: Refinement,
    pool: Pool,
    committee: Committee,
    user: int,
    column: int,
    pool_logit: float,
    usual: float,
    outcome: Outcome,
) -> float:
    """Learn the admitted event. Returns the final logit that was expected of it."""
    dense, neighbours, weights, table = (
        refinement.dense,
        refinement.neighbours,
        committee.weights,
        pool.actions.columns.table,
    )
    logit, events = weights[0] * pool_logit, pool.scaler.events
    for expert in range(EXPERTS):
        mean, variance, loss = learn_expert(dense, dense.experts[expert], table.keys[column], usual, outcome)
        logit += weights[1 + expert] * moderation(variance) * mean
        committee.losses[LANES + expert], refinement.clues[2 + expert] = loss, _LOGIT_CLUE * mean
    refinement.losses[_POOL] += _deviance(pool_logit, outcome)
    refinement.losses[_BLEND] += _deviance(logit, outcome)
    if refinement.has_neighbours:
        search(neighbours, dense.vector, width_of(dense), table.rows)
        _fill_clues(refinement, pool_logit, column)
        row = open_regression(refinement.stack, 1, _STACK_WIDTH)
        logit = learn_logistic(refinement.stack, row, refinement.clues, _STACK_WIDTH, logit, outcome)[0]
        # A full memory takes in surprising events, and a tenth of the rest.
        surprise = abs(outcome.share - sigmoid(logit)) + 0.1
        if neighbours.count < CAPACITY or scramble(events) & 1023 < 1024 * surprise:
            remember_event(neighbours, dense.vector, width_of(dense), column, outcome.share > sigmoid(usual), user)
    refinement.losses[_STACK] += _deviance(logit, outcome)
    if events >= refinement.next_review and refinement.losses[_POOL] >= _LEAST_LOSS:
        call_python(refinement, "review", events)
    return float(logit)
