"""Weigh a policy's choices against a log's, each before the event is learned."""

import numpy as np

from armwise.bandit import Bandit
from armwise.compiled.arrays import Floats
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.engine.core import draw
from armwise.engine.notes import (
    HEADER,
    PLACE,
    RECORD,
    floor_of,
    forecast,
    forecast_at,
    make_room,
    read_scores,
    swap_out,
    weigh_member,
    weights_at,
)
from armwise.evaluation.backlog import Trail, Walker, catch_up, logged_chance, look_at
from armwise.explorers.base import sample
from armwise.features.batch import LogBatch

DRAWS = 32  # Thompson sampling's exact chances cost ten times as much as these, which are unbiased
_MEMORY = 20_000  # events that the calibration remembers


class Scorer(Walker):
    """A bandit that learns every logged event, as training does, unless it is frozen.

    Its own scores are doubly robust's reward model, after a running regression on the rewards. That shrinks a
    poor model to the mean reward, so that it cannot add much noise.
    """

    learns: bool
    chances: Floats
    scores: Floats
    predicted: Floats
    expected: Floats
    mean_score: float
    mean_reward: float
    variance: float
    covariance: float

    def __init__(self, bandit: Bandit, *, learns: bool = True, slates: bool = False) -> None:
        super().__init__(bandit, learns=learns, slates=slates)

    def read(self, batch: LogBatch) -> tuple[Floats, Floats, Floats]:
        """By event: its importance weight, and the reward predicted for the shown action and for the policy."""
        self.predicted, self.expected = np.empty((2, batch.size))
        return self.walk(batch, _score), self.predicted, self.expected


@kernel
def _find_chances(scorer: Scorer, left: int) -> None:
    engine, notes, chances = scorer.engine, scorer.notes, scorer.chances
    plan, work = engine.plan, engine.work
    for place in range(left):
        chances[place] = 0.0
    for member in range(len(plan.floors)):
        weight, floor = notes[weights_at(notes) + member], floor_of(plan, notes, member)
        explorer, share = plan.explorers[member], weight * (1.0 - floor)
        if weight <= 0.0:
            continue
        for place in range(left):
            chances[place] += weight * floor / left
        if explorer.sample_at:
            center, spread = forecast(notes, forecast_at(plan, notes, plan.model_of[member]), left)
            draws = int(np.ceil(weight * DRAWS))
            for _ in range(draws):
                chances[sample(explorer, center, spread, engine.asked.dice, work.merits[:left])] += share / draws
        else:
            weigh_member(plan, notes, member, left, work)
            found = work.chances
            for place in range(left):
                chances[place] += share * found[place]


@inline
def _fill_slots_above(scorer: Scorer, slot: int, shown: int) -> int:
    """Take the earlier slots' draws out of the notes. Returns the shown action's new place, or -1 if it went."""
    engine, notes = scorer.engine, scorer.notes
    draw(engine, notes)
    for above in range(slot):
        taken, last = int(notes[HEADER + RECORD * above + PLACE]), engine.asked.count - 1 - above
        shown = -1 if shown == taken else taken if shown == last else shown
        swap_out(engine.plan, notes, above)
    return shown


@inline
def _calibrate(scorer: Scorer, score: float, reward: float) -> None:
    step = 1.0 / min(scorer.seen + 1, _MEMORY)
    off, surprise = score - scorer.mean_score, reward - scorer.mean_reward
    scorer.mean_score += step * off
    scorer.mean_reward += step * surprise
    scorer.variance = (1.0 - step) * (scorer.variance + step * off * off)
    scorer.covariance = (1.0 - step) * (scorer.covariance + step * off * surprise)


@kernel
def _score(scorer: Scorer, trail: Trail, due: Trail) -> None:
    engine, batch = scorer.engine, trail.batch
    while catch_up(scorer, due) and trail.met < batch.size:
        index = trail.met
        slot, count = look_at(scorer, batch, index), engine.asked.count
        make_room(engine.work, count)
        reserve(scorer, "chances", count)
        reserve(scorer, "scores", count)
        place = _fill_slots_above(scorer, slot, batch.shown[index]) if slot > 0 else batch.shown[index]
        _find_chances(scorer, count - slot)
        chances, scores, average = scorer.chances, scorer.scores, 0.0
        read_scores(engine.plan, scorer.notes, engine.work, scores)
        for other in range(count - slot):
            average += chances[other] * scores[other]
        slope = min(max(scorer.covariance / scorer.variance, 0.0), 1.0) if scorer.variance > 0.0 else 0.0
        score = scores[place] if place >= 0 else scorer.mean_score
        trail.weights[index] = chances[place] / logged_chance(batch, index) if place >= 0 else 0.0
        scorer.predicted[index] = scorer.mean_reward + slope * (score - scorer.mean_score)
        scorer.expected[index] = scorer.mean_reward + slope * (average - scorer.mean_score)
        _calibrate(scorer, score, batch.rewards[index])
        trail.lessons[index] = scorer.learns
        trail.met += 1
        scorer.seen += 1
