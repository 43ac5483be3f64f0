"""Off-policy estimators and their intervals, from running sums. Nothing here knows of engines or logs.

Every estimator is a ratio of two sums. Users are hashed into a fixed number of groups, which are independent
of one another, so clustering by user takes the same memory however many users there are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints
from armwise.evaluation.intervals import NO_ESTIMATE, Estimate, t_quantile

Estimator: TypeAlias = Literal["replay", "ips", "snips", "dr"]
GROUPS = 1024
_MANY_REWARDS = 50
_EVENTS, _LOGGED, _WEIGHT, _WEIGHTED, _ROBUST, _SUMS = range(6)
_RATIOS = {
    "replay": (_WEIGHTED, _WEIGHT),
    "ips": (_WEIGHTED, _EVENTS),
    "snips": (_WEIGHTED, _WEIGHT),
    "dr": (_ROBUST, _EVENTS),
}


class Stakes(NamedTuple):
    """The low and the high rewards that a sample may have missed. The defaults are those of clicks."""

    near: tuple[float, float] = (0.0, 1.0)  # those that carry the mean
    far: tuple[float, float] = (0.0, 1.0)  # further into the tails
    bounds: tuple[float, float] = (0.0, 1.0)  # of any mean reward
    rewarded: float = 1.0  # the share of events that earn anything

    def missed(self, effective_events: float) -> tuple[float, float]:
        """A small sample's doubt is about ordinary rewards; a large one has only the rare ones left to miss."""
        rewards = effective_events * self.rewarded
        depth = rewards / (rewards + _MANY_REWARDS)
        low, high = (near + depth * (far - near) for near, far in zip(self.near, self.far, strict=True))
        return low, high


@dataclass
class Tally:
    """Importance-weighted sums over the events so far."""

    sums: Floats2 = field(default_factory=lambda: np.zeros((_SUMS, GROUPS)))
    squares: float = 0.0  # of the weights
    largest: float = 0.0
    matched: float = 0.0  # events with a weight

    def add(
        self,
        groups: Ints,
        rewards: Floats,
        weights: Floats,
        *,
        predicted: Floats | float = 0.0,
        expected: Floats | float = 0.0,
        counts: Floats | float = 1.0,
    ) -> None:
        """Add events, each of which stands for `counts`.

        A weight is the policy's chance of the shown action over the logger's. `predicted` is a reward model's guess
        for the shown action, and `expected` its guess for the policy; both must be made before the event is learned.
        """
        robust = counts * (expected + weights * (rewards - predicted))
        weights = counts * weights
        terms = (counts + np.zeros(len(rewards)), counts * rewards, weights, weights * rewards, robust)
        for row, term in zip(self.sums, terms, strict=True):
            row += np.bincount(groups, term, GROUPS)
        self.squares += float(np.square(weights).sum())
        self.largest = max(self.largest, float(weights.max(initial=0)))
        self.matched += int(np.count_nonzero(weights))

    @property
    def effective_events(self) -> float:
        """How many unweighted events would tell as much (Kish's effective sample size)."""
        return float(self.sums[_WEIGHT].sum() ** 2 / self.squares) if self.squares else 0.0

    @property
    def mean_weight(self) -> float:
        """It is 1, but for noise, if the logger could make every choice that the policy makes."""
        return float(self.sums[_WEIGHT].sum() / self.sums[_EVENTS].sum())

    @property
    def mean_weight_noise(self) -> float:
        return math.sqrt(self.squares) / float(self.sums[_EVENTS].sum())

    @property
    def is_the_logger(self) -> bool:
        """Whether every weight is 1."""
        return abs(self.mean_weight - 1) < 1e-3 and self.largest < 1.001

    @classmethod
    def mean_of(cls, tallies: Sequence["Tally"]) -> "Tally":
        """The typical run, of several on one log."""
        means: dict[str, Any] = {
            name: np.mean([getattr(tally, name) for tally in tallies], axis=0) for name in vars(tallies[0])
        }
        means["largest"] = max(tally.largest for tally in tallies)
        return cls(**means)


class _Reach(NamedTuple):
    """An estimate, and how far the events that its sample has missed could move it."""

    value: float
    heavy: float  # the weight of the events that carry the estimate
    rise: float  # by one more reward of weight 1
    fall: float
    down: float  # by one more heavy event
    up: float
    least: float
    most: float

    @classmethod
    def of(cls, tally: Tally, estimator: Estimator, stakes: Stakes, value: float) -> "_Reach":
        if estimator == "dr":
            value = min(max(value, stakes.bounds[0]), stakes.bounds[1])
        weight, events = float(tally.sums[_WEIGHT].sum()), float(tally.sums[_RATIOS[estimator][1]].sum())
        heavy = tally.squares / weight
        worst, best = stakes.missed(weight / heavy)
        rise, fall = max(best - value, 0.0) / events, max(value - worst, 0.0) / events
        # IPS is not centred, so a heavy event moves it by its whole reward.
        is_plain = estimator == "ips"
        up = heavy * max(best, 0.0) / events if is_plain else heavy * rise
        down = fall - heavy * min(worst, 0.0) / events if is_plain else heavy * fall
        return cls(value, heavy, rise, fall, down, up, min(stakes.bounds[0], value), max(stakes.bounds[1], value))

    def interval(self, variance: float, quantile: float) -> Estimate:
        _, low, high = _interval(self.value, variance, self.down, self.up, quantile)
        return Estimate(self.value, max(low, self.least), min(high, self.most))


def estimates_so_far(tally: Tally, estimators: Sequence[Estimator], stakes: Stakes) -> list[Estimate]:
    """One run's mean reward by each estimator, for a point of its curves."""
    if not tally.squares:
        return [NO_ESTIMATE] * len(estimators)
    quantile, points = _quantile(tally, 1), []
    for estimator in estimators:
        value, errors = _linearised(*(tally.sums[row] for row in _RATIOS[estimator]))
        points.append(_Reach.of(tally, estimator, stakes, value).interval(float(errors @ errors), quantile))
    return points


def estimate(
    runs: Sequence[Tally], estimator: Estimator, stakes: Stakes, comparisons: int = 1
) -> tuple[Estimate, Estimate]:
    """A policy's mean reward, and its lift over the log's own. Some event must have a weight.

    The lift is paired, event by event, and its interval holds for `comparisons` policies at once (Bonferroni).
    """
    tally = runs[0] if len(runs) == 1 else Tally.mean_of(runs)
    value, errors, between_runs = _ratio(tally, runs, estimator)
    reach = _Reach.of(tally, estimator, stakes, value)
    value, heavy, rise, fall, down, up, least, most = reach
    logged, logged_errors = _linearised(tally.sums[_LOGGED], tally.sums[_EVENTS])
    bounded = reach.interval(float(errors @ errors) + between_runs, _quantile(tally, 1))
    # The log's own mean moves with every event too, which cancels a weight of 1.
    excess, paired = abs(1 - 1 / heavy), errors - logged_errors
    down, up = max(excess * down, min(excess, 1.0) * rise), max(excess * up, min(excess, 1.0) * fall)
    _, low, high = _interval(
        value - logged, float(paired @ paired) + between_runs, down, up, _quantile(tally, comparisons)
    )
    return bounded, Estimate(value - logged, max(low, least - logged), min(high, most - logged))


def lead(first: Sequence[Tally], second: Sequence[Tally], estimator: Estimator, comparisons: int = 1) -> Estimate:
    """How much more one policy earns than another on the same log, paired as the lift is."""
    ours, theirs = (_ratio(Tally.mean_of(runs), runs, estimator) for runs in (first, second))
    paired = ours[1] - theirs[1]
    variance = float(paired @ paired) + ours[2] + theirs[2]
    return _interval(ours[0] - theirs[0], variance, 0.0, 0.0, _quantile(first[0], comparisons))


def _ratio(pooled: Tally, runs: Sequence[Tally], estimator: Estimator) -> tuple[float, Floats, float]:
    """The estimate, each group's part in its error, and the variance that the runs' own luck adds."""
    above, below = _RATIOS[estimator]
    values = [run.sums[above].sum() / total for run in runs if (total := run.sums[below].sum())]
    between_runs = float(np.var(values, ddof=1)) / len(values) if len(values) > 1 else 0.0
    return *_linearised(pooled.sums[above], pooled.sums[below]), between_runs


def _linearised(above: Floats, below: Floats) -> tuple[float, Floats]:
    total = below.sum()
    value = float(above.sum() / total)
    # A large group pulls the estimate towards itself, which hides part of its own error.
    return value, (above - value * below) / (total * np.sqrt(np.maximum(1 - below / total, 0.01)))


def _quantile(tally: Tally, comparisons: int) -> float:
    sizes = tally.sums[_EVENTS]
    return t_quantile(max(float(sizes.sum() ** 2 / (sizes @ sizes)) - 1, 1), 1 - 0.025 / comparisons)


def _interval(value: float, variance: float, down: float, up: float, quantile: float) -> Estimate:
    """A score interval, like Wilson's: if the truth lies further out, the sample has missed some large events.

    Each would move the estimate `down` or `up`, so the variance grows by that much per unit of distance.
    """
    below, above = (
        quantile**2 * step / 2 + quantile * math.sqrt(variance + (quantile * step / 2) ** 2) for step in (down, up)
    )
    return Estimate(value, value - below, value + above)
