"""Weigh the learners by their recent losses, and correct the result by nearby events."""

import math
from dataclasses import dataclass

import numpy as np

from armwise.compiled.arrays import Floats, Singles
from armwise.compiled.calls import call_python
from armwise.compiled.dice import scramble
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, total
from armwise.features.event import Event
from armwise.models.auto.dense import PRIORS, Dense, fill_vector, fits_budget, learn_expert, predict_expert, width_of
from armwise.models.auto.neighbours import CAPACITY, CLUES, WIDEST, Neighbours, remember_event, search, write_clues
from armwise.models.auto.pool import LAST_SEEN, TRIALS, Pool, close_lesson, open_lesson, predict_pool
from armwise.models.auto.rewards import (
    Rewards,
    assess,
    count_reward,
    moderation,
    sigmoid,
    usual_logit,
    usual_share,
    widen_range,
)
from armwise.models.base import LOGISTIC, Model, Setting
from armwise.models.covariance import Regressions, dot, open_regression, prepare_work, project, update

EXPERTS = len(PRIORS)
KNOBS = dict(alpha=1.0, optimism=1.0, horizon=20.0, eta=0.3, memory=5000.0, behind=30.0, stack=1.0, dense=1.0, knn=1.0, base_clue=0.1, diff_clue=0.3, alpha_low=0.2, keep=0.1, offset=1.0, hope=3.0, beta=0.5, stale=1e4)
globals().update({name.upper(): at for at, name in enumerate(KNOBS)})
_STACK_WIDTH = 2 + EXPERTS + CLUES


class Auto(Model):
    knobs: Floats
    rewards: Rewards
    pool: Pool
    dense: Dense
    neighbours: Neighbours
    stack: Regressions
    has_dense: bool
    has_neighbours: bool
    regrets: Floats  # by learner, the pool's first: its recent loss over the best one's
    weights: Floats  # the pool's as a whole, then each dense expert's
    mix: Singles  # within the pool
    pending_stretch: float
    pending_shift: float
    losses: Floats
    clues: Floats
    scratch = ("losses", "clues")

    def __init__(self) -> None:
        super().__init__(_predict, _learn, link=LOGISTIC, rewards=Rewards(), pool=Pool(), dense=Dense(), floor=0.01)
        self.neighbours, self.stack = Neighbours(), Regressions(1 / KNOBS["stack"], "model")
        self.has_dense, self.has_neighbours = KNOBS["dense"] > 0, KNOBS["knn"] > 0 and KNOBS["dense"] > 0
        self.regrets, self.losses = np.zeros(LANES + EXPERTS), np.zeros(LANES + EXPERTS)
        self.weights, self.mix = np.eye(1 + EXPERTS)[0].copy(), np.full(LANES, 1 / LANES, np.float32)
        self.clues, self.knobs = np.zeros(2 * LANES), np.array(list(KNOBS.values()))

    def stretch(self, _: int) -> None:
        self.pool.stretch(self.pending_stretch, self.pending_shift)
        self.dense.stretch(self.pending_stretch)

    def drop_dense(self, _: int) -> None:
        self.has_dense, self.dense = False, Dense()
        self.drop_neighbours(0)

    def drop_neighbours(self, _: int) -> None:
        self.has_neighbours, self.neighbours = False, Neighbours()
        self.stack = Regressions(self.stack.ridge, "model")

    def forget_actions(self, keys: list[int]) -> None:
        self.neighbours.forget(self.pool.forget_actions(keys), 0)
        for expert in self.dense.experts:
            for key in keys:
                expert.forget(key)

    def forget_user(self, key: int) -> None:
        self.pool.forget_user(key)
        self.neighbours.forget([], key)


@dataclass(frozen=True)
class AutoRecipe:
    def build(self, setting: Setting) -> Model:
        return Auto()


@inline
def _uses_dense(model: Auto) -> bool:
    return model.has_dense and model.dense.columns.rows > 0


@inline
def _blend(model: Auto, pool_logit: float, pool_deviation: float, column: int) -> float:
    """Finish the clues, whose places from 2 on hold the dense experts' logits. Returns the weighted logit."""
    clues, logit = model.clues, model.weights[0] * pool_logit
    for expert in range(EXPERTS):
        logit += model.weights[1 + expert] * clues[2 + expert]
    for expert in range(EXPERTS):
        clues[2 + expert] = model.knobs[DIFF_CLUE] * (clues[2 + expert] - pool_logit)
    clues[0], clues[1] = 0.5, model.knobs[BASE_CLUE] * logit
    for at in range(2 + EXPERTS, _STACK_WIDTH):
        clues[at] = 0.0
    if model.has_neighbours:
        write_clues(model.neighbours, column, clues, 2 + EXPERTS)
    return logit


@kernel
def _predict(model: Auto, event: Event, center: Floats, spread: Floats) -> None:
    pool, dense, knobs = model.pool, model.dense, model.knobs
    common = predict_pool(pool, event, model.mix, center, spread)
    columns, history, trials, average = pool.actions.wanted, pool.history, 0.0, 0.0
    for candidate in range(event.count):
        shrink = moderation(spread[candidate] + common)
        center[candidate] *= shrink
        spread[candidate] = math.sqrt(spread[candidate]) * shrink
    for candidate in range(event.count):
        trials += history[columns[candidate], TRIALS] if columns[candidate] >= 0 else 0.0
    if _uses_dense(model):
        fill_vector(dense, pool.context, False)
        offset = knobs[OFFSET] * total(load(pool.intercept, (0, 0)) * load(model.mix, 0))
        if model.has_neighbours:
            search(model.neighbours, dense.vector, width_of(dense), pool.actions.columns.table.rows)
        for candidate in range(event.count):
            deviation = model.weights[0] * spread[candidate]
            for expert in range(EXPERTS):
                mean, variance = predict_expert(dense, dense.experts[expert], event.keys[candidate], True)
                model.clues[2 + expert] = (offset + mean) * moderation(variance)
                deviation += model.weights[1 + expert] * math.sqrt(variance) * moderation(variance)
            center[candidate] = _blend(model, center[candidate], 0.0, columns[candidate])
            if model.stack.owners.rows:
                center[candidate] += dot(model.stack.weights[0], model.clues, _STACK_WIDTH)
            spread[candidate] = deviation
    # Exploring pays only if these candidates come again, and their past trials tell how often they do.
    patience = trials / (trials + knobs[HORIZON] * event.count)
    boldness = knobs[ALPHA_LOW] + (knobs[ALPHA] - knobs[ALPHA_LOW]) * patience
    hope = usual_logit(model.rewards)
    usual, now = usual_share(model.rewards), pool.context_scaler.events
    worth = usual * (1.0 - usual) / model.rewards.dispersion
    for candidate in range(event.count):
        column, known = columns[candidate], 0.0
        if column >= 0:
            known = worth * history[column, TRIALS] / (1.0 + (now - history[column, LAST_SEEN]) / knobs[STALE])
        gap = max(hope - center[candidate], 0.0) * knobs[HOPE] / (knobs[HOPE] + known)
        spread[candidate] = boldness * spread[candidate] + patience * (knobs[OPTIMISM] * gap + knobs[BETA] / math.sqrt(known + 1.0))


@kernel
def _reweigh(model: Auto, learners: int) -> None:
    regrets, knobs, least = model.regrets, model.knobs, math.inf
    for learner in range(learners):
        regrets[learner] = (1.0 - 1.0 / knobs[MEMORY]) * regrets[learner] + model.losses[
            learner
        ] / model.rewards.dispersion
        least = min(least, regrets[learner])
    best_lane = math.inf
    for learner in range(learners):
        regrets[learner] = min(regrets[learner] - least, knobs[BEHIND] / knobs[ETA])
        best_lane = min(best_lane, regrets[learner]) if learner < LANES else best_lane
    if model.rewards.count > 200 and model.rewards.count % 8:
        return
    lanes = 0.0
    for lane in range(LANES):
        model.mix[lane] = math.exp(knobs[ETA] * (best_lane - regrets[lane]))
        lanes += model.mix[lane]
    for lane in range(LANES):
        model.mix[lane] /= lanes
    model.weights[0] = whole = lanes * math.exp(-knobs[ETA] * best_lane)
    for expert in range(EXPERTS):
        model.weights[1 + expert] = math.exp(-knobs[ETA] * regrets[LANES + expert]) if learners > LANES else 0.0
        whole += model.weights[1 + expert]
    for part in range(1 + EXPERTS):
        model.weights[part] /= whole


@kernel
def _learn_dense(
    model: Auto, event: Event, key: int, column: int, logit: float, share: float, exposure: float
) -> float:
    """Teach the dense experts, the neighbours and the stack. Returns the logit that all of them expected."""
    pool, dense, rewards, stack = model.pool, model.dense, model.rewards, model.stack
    offset = model.knobs[OFFSET] * total(load(pool.intercept, (0, 0)) * load(model.mix, 0))
    for expert in range(EXPERTS):
        outcome = learn_expert(dense, dense.experts[expert], key, offset, share, exposure, rewards.dispersion)
        model.clues[2 + expert], model.losses[LANES + expert] = outcome[0] * moderation(outcome[1]), outcome[2]
    if model.has_neighbours and width_of(dense) > WIDEST:
        call_python(model, "drop_neighbours", 0)
        stack = model.stack
    if model.has_neighbours:
        search(model.neighbours, dense.vector, width_of(dense), pool.actions.columns.table.rows)
    logit = _blend(model, logit, 0.0, column)
    row = open_regression(stack, 1, _STACK_WIDTH)
    mean, variance = (
        dot(stack.weights[row], model.clues, _STACK_WIDTH),
        project(stack.roots[row], model.clues, _STACK_WIDTH, stack.work[0]),
    )
    _, g, h = assess(logit + mean, variance, share, exposure, rewards.dispersion)
    h = min(max(h, 1e-12), 0.999 / variance)
    update(stack, row, model.clues, _STACK_WIDTH, mean + g / h, h / (1.0 - h * variance))
    if model.has_neighbours:
        surprise = abs(share - sigmoid(logit + mean)) + model.knobs[KEEP]
        if model.neighbours.count < CAPACITY or (scramble(rewards.count) & 1023) < 1024 * surprise:
            went_well = share > 0.5 if not rewards.is_graded else share * rewards.span + rewards.low > rewards.mean
            remember_event(model.neighbours, dense.vector, width_of(dense), column, went_well, event.user)
    return logit + mean


@kernel
def _learn(model: Auto, event: Event, candidate: int, reward: float, exposure: float) -> float:
    pool, rewards, mix = model.pool, model.rewards, load(model.mix, 0)
    model.pending_stretch, model.pending_shift = widen_range(rewards, reward)
    if model.pending_stretch != 1.0 or model.pending_shift != 0.0:
        call_python(model, "stretch", 0)
    share = (reward - rewards.low) / rewards.span
    column = open_lesson(pool, event, candidate)
    variance = total(load(pool.belief, (1, 0)) * mix)
    logit = total(load(pool.belief, (0, 0)) * mix) * moderation(variance)
    if model.has_dense:
        if fits_budget(model.dense, pool.context, pool.actions.columns.table.rows, pool.context_scaler.numbers.rows):
            fill_vector(model.dense, pool.context, True)
        else:
            call_python(model, "drop_dense", 0)
    if _uses_dense(model):
        logit = _learn_dense(model, event, event.keys[candidate], column, logit, share, exposure)
    close_lesson(pool, share, exposure, rewards.dispersion, model.losses)
    chance = sigmoid(logit)
    count_reward(rewards, reward, (share - min(exposure * chance, 1.0)) * rewards.span, 0.0)
    _reweigh(model, LANES + EXPERTS * _uses_dense(model))
    model.low, model.span = rewards.low, rewards.span
    unexplained = min(rewards.noise / rewards.variance, 1.0) if rewards.variance > 0.0 else 1.0
    model.floor = 0.001 + 0.009 * unexplained**2
    return rewards.low + rewards.span * chance
