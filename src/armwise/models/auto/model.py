"""Put the parts together: predict, explore by uncertainty, and learn."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from armwise.compiled.arrays import Floats, Ints
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, store, total
from armwise.features.event import Event
from armwise.models.auto.committee import EXPERTS, Committee, count_losses, reweigh
from armwise.models.auto.dense import stretch_dense
from armwise.models.auto.pairs import measure_rows
from armwise.models.auto.pool import (
    LAST_SEEN,
    TRIALS,
    Pool,
    close_lesson,
    keep_pool_up,
    needs_upkeep,
    open_lesson,
    predict_pool,
)
from armwise.models.auto.refinement import Refinement, admit, is_active, learn_refinement, refine
from armwise.models.auto.rewards import (
    Outcome,
    Rewards,
    count_reward,
    moderation,
    sigmoid,
    tamed,
    usual_logit,
    usual_share,
    widen_range,
)
from armwise.models.base import LOGISTIC, Model, Setting

LEAST_FLOOR, FIRST_FLOOR = 0.001, 0.01
PATIENT_TRIALS = 20.0  # per candidate
STALE_EVENTS = 10_000.0
HOPE = 1.0
COUNT_BONUS = 0.35
_NOTABLE_SHRINKAGE = 0.05


class Auto(Model):
    rewards: Rewards
    outcome: Outcome
    pool: Pool
    committee: Committee
    refinement: Refinement
    shrinkage: float  # how much the pool's weights have yet to shrink, as the range of rewards has widened
    known: Floats
    scratch = ("outcome", "known")

    def __init__(self) -> None:
        super().__init__(_predict, _learn, link=LOGISTIC, floor=FIRST_FLOOR, rewards=Rewards(), outcome=Outcome())
        self.pool, self.committee, self.refinement = Pool(), Committee(), Refinement()

    def forget_actions(self, keys: list[int]) -> None:
        self.refinement.neighbours.forget(self.pool.forget_actions(keys), 0)
        for expert in self.refinement.dense.experts:
            for key in keys:
                expert.forget(key)

    def forget_user(self, key: int) -> None:
        self.pool.forget_user(key)
        self.refinement.neighbours.forget([], key)

    @contextmanager
    def additive(self) -> Iterator[None]:
        had_dense, self.refinement.has_dense = self.refinement.has_dense, False
        try:
            yield
        finally:
            self.refinement.has_dense = had_dense

    def strongest_first(self, features: Ints) -> Ints:
        strengths = np.zeros(len(features))
        measure_rows(self.pool.actions.shared, features, strengths)
        return features[np.argsort(-strengths, kind="stable")]

    def typical_spans(self, features: list[int]) -> dict[int, tuple[float, float]]:
        return self.pool.scaler.spans(features) | self.pool.items.scaler.spans(features)


@dataclass(frozen=True)
class AutoRecipe:
    def build(self, setting: Setting) -> Model:
        return Auto()


@kernel
def believe(model: Auto, event: Event, center: Floats, spread: Floats) -> None:
    """Write each candidate's expected logit and its standard deviation."""
    common = predict_pool(model.pool, event, center, spread)
    for candidate in range(len(center)):
        shrink = moderation(spread[candidate] + common)
        center[candidate] *= shrink
        spread[candidate] = math.sqrt(spread[candidate]) * shrink
    if is_active(model.refinement):
        refine(model.refinement, model.pool, model.committee.weights, usual_logit(model.rewards), event, center, spread)


@inline
def _turn_into_bonuses(model: Auto, center: Floats, spread: Floats) -> None:
    """Learned priors can be too narrow for a rare, very good action; so its count of trials adds a bonus too."""
    reserve(model, "known", len(center))
    columns, history, known, trials = model.pool.actions.wanted, model.pool.history, model.known, 0.0
    share, hope, now = usual_share(model.rewards), usual_logit(model.rewards), model.pool.scaler.events
    # What a disappointing trial tells: more, the more was expected of it.
    worth = share * max(share, 1.0 - share) / model.rewards.dispersion * STALE_EVENTS
    for candidate in range(len(center)):
        column, known[candidate] = columns[candidate], 0.0
        if column >= 0:
            trials += history[column, TRIALS]
            known[candidate] = worth * history[column, TRIALS] / (STALE_EVENTS + now - history[column, LAST_SEEN])
    # Exploring pays only if these candidates come again, and their past trials tell how often they do.
    patience = trials / (trials + PATIENT_TRIALS * len(center))
    for candidate in range(len(center)):
        gap = max(hope - center[candidate], 0.0) * HOPE / (HOPE + known[candidate])
        bonus = gap + COUNT_BONUS / math.sqrt(known[candidate] + 1.0)
        spread[candidate] = 0.5 * (1.0 + patience) * spread[candidate] + patience * bonus


@kernel
def _predict(model: Auto, event: Event, center: Floats, spread: Floats) -> None:
    believe(model, event, center, spread)
    if not event.means_only:
        _turn_into_bonuses(model, center, spread)


@kernel
def _stretch(model: Auto, factor: float, shift: float) -> None:
    """Turn every logit into factor·logit + shift. Changes that hardly matter wait, since a pass is costly."""
    pool = model.pool
    store(pool.intercept, (0, 0), load(pool.intercept, (0, 0)) * factor + shift)
    stretch_dense(model.refinement.dense, factor, shift)
    model.shrinkage = 1.0 - (1.0 - model.shrinkage) * factor
    if model.shrinkage > _NOTABLE_SHRINKAGE:
        keep_pool_up(pool, model.committee.mix, 1.0 - model.shrinkage)
        model.shrinkage = 0.0


@kernel
def _learn(model: Auto, event: Event, candidate: int, reward: float, exposure: float) -> float:
    pool, rewards, committee, outcome = model.pool, model.rewards, model.committee, model.outcome
    reward = tamed(rewards, reward)
    factor, shift = widen_range(rewards, reward)
    if factor != 1.0 or shift != 0.0:
        _stretch(model, factor, shift)
    outcome.share, outcome.exposure = (reward - rewards.low) / rewards.span, exposure
    outcome.dispersion = rewards.dispersion
    column, mix, learners = open_lesson(pool, event, candidate), load(pool.actions.mix, 0), LANES
    logit = total(load(pool.belief, (0, 0)) * mix) * moderation(total(load(pool.belief, (1, 0)) * mix))
    admit(model.refinement, pool)
    if is_active(model.refinement):
        usual = usual_logit(rewards)
        logit = learn_refinement(model.refinement, pool, committee, event.user, column, logit, usual, outcome)
        learners += EXPERTS * is_active(model.refinement)
    close_lesson(pool, outcome, committee.losses)
    count_losses(committee, learners, outcome.dispersion)
    chance = sigmoid(logit)
    count_reward(rewards, reward, (outcome.share - min(exposure * chance, 1.0)) * rewards.span)
    if rewards.count <= 200 or rewards.count % 8 == 0:
        reweigh(committee, learners)
        # Uniform draws cost most where rewards are predictable, and a long log needs fewer of them.
        unexplained = min(rewards.noise / rewards.variance, 1.0) if rewards.variance > 0.0 else 1.0
        model.floor = LEAST_FLOOR + (FIRST_FLOOR - LEAST_FLOOR) * unexplained**2 / math.sqrt(1 + rewards.count / 1000)
    if needs_upkeep(pool):
        keep_pool_up(pool, committee.mix, 1.0)
    model.low, model.span = rewards.low, rewards.span
    return rewards.low + rewards.span * chance
