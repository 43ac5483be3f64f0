"""HyperTSFB (Tang et al. 2014, Algorithm 2): every click judges every member, by importance weights.

A member's draw is Σₐ nₐ·rₐ·wₐ over actions, with rₐ a beta draw of the action's click rate and wₐ a draw of
the member's mean weight on its clicks. Given the rates, that sum is taken as one normal draw. Its mean and
variance are kept as running sums in which two actions' rates are drawn anew per event, so that an event
costs the same however many actions there have been.
"""

import math

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Floats3
from armwise.compiled.calls import reserve
from armwise.compiled.dice import below, beta, normal
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.table import Table, find_or_add, remove
from armwise.ensembles.base import MEMBER_CHANCES, PROBABILITY, credit_drawer
from armwise.ensembles.draws import Drawing, record_draw

ENOUGH_CLICKS = 30  # with fewer, an action's mean weight is drawn from U(0, 1)
LEAST_PROBABILITY = 1 / 30  # bounds the weights, as the paper's estimate from repeated draws does
_SHOWN, _CLICKS, _STAKE = range(3)
_MEAN, _SCATTER = range(2)


class SharedFeedbackMixer(Drawing):
    actions: Table
    counts: Floats2  # by action: _SHOWN, _CLICKS, and its _STAKE nₐ·rₐ in the running sums
    moments: Floats3  # by action: the weights' _MEAN and summed squared deviations, by member
    means: Floats  # by member: the running sums
    variances: Floats
    weighted_clicks: Floats

    def __init__(self, members: int, seed: int) -> None:
        super().__init__(members, seed, _learn, shares_feedback=True, actions=Table())
        self.counts, self.moments = np.zeros((0, 3)), np.zeros((0, 2, members))
        self.means, self.variances, self.weighted_clicks = (np.zeros(members) for _ in range(3))

    def member_rewards(self) -> Floats:
        """Importance-weighted over all traffic. Weights are capped, so members that stray far read low."""
        return self.weighted_clicks / max(float(self.decided.sum()), 1.0)

    def forget_actions(self, keys: list[int]) -> None:
        """What these actions showed about the members stays in the running sums."""
        rows = [row for row in (remove(self.actions, key) for key in keys) if row >= 0]
        self.counts[rows], self.moments[rows] = 0, 0


@kernel
def _set_stake(mixer: SharedFeedbackMixer, row: int, stake: float) -> None:
    means, variances, moments = mixer.means, mixer.variances, mixer.moments[row]
    clicks, before = mixer.counts[row, _CLICKS], mixer.counts[row, _STAKE]
    rise, squared_rise = stake - before, stake * stake - before * before
    if clicks < ENOUGH_CLICKS:
        for member in range(len(means)):
            means[member] += rise / 2.0
            variances[member] += squared_rise / 12.0
    else:
        for member in range(len(means)):
            means[member] += rise * moments[_MEAN, member]
            variances[member] += squared_rise / (clicks * clicks) * moments[_SCATTER, member]
    mixer.counts[row, _STAKE] = stake


@inline
def _redraw_rate(mixer: SharedFeedbackMixer, row: int) -> None:
    shown, clicks = mixer.counts[row, _SHOWN], mixer.counts[row, _CLICKS]
    _set_stake(mixer, row, shown * beta(mixer.dice, 1.0 + clicks, 1.0 + shown - clicks))


@inline
def _count_click(mixer: SharedFeedbackMixer, row: int, advice: Floats) -> None:
    _set_stake(mixer, row, 0.0)
    mixer.counts[row, _CLICKS] += 1.0
    moments, clicks = mixer.moments[row], mixer.counts[row, _CLICKS]
    for member in range(len(mixer.means)):
        weight = min(advice[MEMBER_CHANCES + member], 1.0) / max(advice[PROBABILITY], LEAST_PROBABILITY)
        surprise = weight - moments[_MEAN, member]
        moments[_MEAN, member] += surprise / clicks
        moments[_SCATTER, member] += surprise * (weight - moments[_MEAN, member])
        mixer.weighted_clicks[member] += weight


@kernel
def _learn(mixer: SharedFeedbackMixer, action_key: int, reward: float, advice: Floats) -> None:
    row = find_or_add(mixer.actions, action_key)
    reserve(mixer, "counts", row + 1)
    reserve(mixer, "moments", row + 1)
    credit_drawer(mixer, reward, advice)
    mixer.counts[row, _SHOWN] += 1.0
    if reward != 0.0:
        _count_click(mixer, row, advice)
    _redraw_rate(mixer, row)
    _redraw_rate(mixer, below(mixer.dice, mixer.actions.rows))
    means, variances, best, winner = mixer.means, mixer.variances, -math.inf, 0
    first = below(mixer.dice, len(means))  # members that always agree tie, and must share the wins
    for step in range(len(means)):
        member = first + step - len(means) * (first + step >= len(means))
        score = means[member] + math.sqrt(max(variances[member], 0.0)) * normal(mixer.dice)
        if score > best:
            best, winner = score, member
    record_draw(mixer, winner)
