"""A first pass over a log, for what must be known before any policy meets it."""

import math
from dataclasses import dataclass, field

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.evaluation.estimators import Stakes
from armwise.features.batch import LogBatch
from armwise.features.items import KEY
from armwise.features.keys import NOBODY

FEWEST_USERS = 20  # an interval over fewer says next to nothing
SMALLEST_PROBABILITY = 1e-12
# Favour is probability × candidates, so 1 throughout a uniform log. It is counted in these steps, up to 1.
_STEPS_PER_HALVING = 8
_FAVOURS = 0.5 ** (np.arange(41 * _STEPS_PER_HALVING) / _STEPS_PER_HALVING)
_DISTORTION = 0.1


@dataclass
class Survey:
    events: int = 0
    rewarded: int = 0
    reward: float = 0.0
    squares: float = 0.0
    stood_for: float = 0.0  # the events, with those that the logger dropped
    least: float = math.inf
    most: float = -math.inf
    has_clicks: bool = True
    last_due: int = 0
    due_last: int = 0  # how many events' rewards fall due then
    shown: set[int] = field(default_factory=set)  # keys of actions
    users: set[int] = field(default_factory=set)  # keys, until there are enough to cluster by
    favours: Floats = field(default_factory=lambda: np.zeros(len(_FAVOURS)))
    tails: Floats = field(default_factory=lambda: np.zeros((2, 3)))  # below and above the mean: 3 moments

    @property
    def mean_reward(self) -> float:
        return self.reward / self.stood_for

    @property
    def variance(self) -> float:
        return max(self.squares / self.stood_for - self.mean_reward**2, 0.0)

    @property
    def unlearned(self) -> float:
        """The share of events whose rewards are known only after the log has ended."""
        return self.due_last / self.events if self.last_due >= self.events else 0.0

    @property
    def has_many_users(self) -> bool:
        return len(self.users) >= FEWEST_USERS

    @property
    def rarest(self) -> float:
        """The favour that replay thins down to.

        The very least would let one freak event empty the replay, so a tenth of what a uniform policy would
        meet may go missing from its lessons. Weights keep that out of the estimate.
        """
        mass = self.favours / _FAVOURS
        rarer_mass, rarer_events = (column[::-1].cumsum()[::-1] for column in (mass, self.favours))
        missing = rarer_mass - rarer_events / _FAVOURS
        return float(_FAVOURS[np.argmax(missing <= _DISTORTION * mass.sum())])

    @property
    def stakes(self) -> Stakes:
        if self.has_clicks:
            return Stakes()
        bounds = 0.0 if self.least >= 0 else -math.inf, 0.0 if self.most <= 0 else math.inf
        if self.least == self.most:
            ends = min(self.least, 0.0), max(self.most, 0.0)
            return Stakes(ends, ends, bounds)
        mean, sums = self.mean_reward, np.maximum(self.tails[:, 0], 1e-300)
        near, far = self.tails[:, 1] / sums, np.sqrt(self.tails[:, 2] / sums)
        rewarded = self.rewarded / self.events
        return Stakes((mean - near[0], mean + near[1]), (mean - far[0], mean + far[1]), bounds, rewarded)

    def add(self, batch: LogBatch) -> None:
        if not batch.size:
            return
        rewards, starts = batch.rewards, batch.pool_spans[:, 0]
        counts = batch.weights if len(batch.weights) else np.ones(batch.size)
        if not batch.probabilities.min() >= SMALLEST_PROBABILITY:
            raise ValueError(
                f"event {self.events + batch.probabilities.argmin() + 1:,} was shown with a probability of "
                f"{batch.probabilities.min():g}, too small to weigh by: the least is {SMALLEST_PROBABILITY:g}"
            )
        self.events += batch.size
        self.rewarded += int(np.count_nonzero(rewards))
        self.reward += float((counts * rewards).sum())
        self.squares += float((counts * rewards * rewards).sum())
        self.stood_for += float(counts.sum())
        self.least, self.most = min(self.least, float(rewards.min())), max(self.most, float(rewards.max()))
        self.has_clicks &= bool(((rewards == 0) | (rewards == 1)).all())
        shown_rows = np.flatnonzero(np.bincount(batch.pool_rows[starts + batch.shown]))
        self.shown.update(batch.items.rows[shown_rows, KEY].tolist())
        if not self.has_many_users:
            self.users.update(np.unique(batch.users[batch.users != NOBODY])[:FEWEST_USERS].tolist())
        if len(batch.due):
            last = int(batch.due.max())
            self.due_last = self.due_last * (last == self.last_due) + int(np.count_nonzero(batch.due == last))
            self.last_due = last
        steps = np.rint(-np.log2(batch.probabilities * (batch.pool_spans[:, 1] - starts)) * _STEPS_PER_HALVING)
        self.favours += np.bincount(np.maximum(steps, 0).astype(np.int64), minlength=len(_FAVOURS))
        for tail, sign in zip(self.tails, (-1, 1), strict=True):
            reach = np.maximum(sign * (rewards - self.mean_reward), 0)
            tail += reach.sum(), (reach * reach).sum(), (reach * reach * reach).sum()
