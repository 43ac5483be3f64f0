"""One policy on one seed of a log: either replayed, or scored while it trains."""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from armwise.bandit import Bandit
from armwise.data.graphs import Friends
from armwise.evaluation.estimators import GROUPS, Estimator, Stakes, Tally, estimates_so_far
from armwise.evaluation.intervals import Estimate
from armwise.evaluation.replay import Replayer
from armwise.evaluation.scoring import Scorer
from armwise.features.batch import LogBatch
from armwise.features.keys import NOBODY
from armwise.policies import Policy

Method = tuple[Estimator, ...]
"""Estimators that share one walk through the log."""


@dataclass(frozen=True)
class Terms:
    """What all trials on one log have in common."""

    events: int
    bucket: int
    rarest: float
    stakes: Stakes
    by_user: bool
    estimators: tuple[Estimator, ...]
    slates: bool
    keep_learning: bool
    friends: Friends | None

    def methods_for(self, entrant: Policy | Bandit) -> list[Method]:
        """A trained bandit has no start to replay from."""
        replayed = tuple(name for name in self.estimators if name == "replay" and isinstance(entrant, Policy))
        weighted = tuple(name for name in self.estimators if name != "replay")
        return [method for method in (replayed, weighted) if method]


class Outcome(NamedTuple):
    tally: Tally
    points: list[list[Estimate]]  # by bucket and by the method's estimator


class Trial:
    def __init__(self, terms: Terms, entry: tuple[Policy | Bandit, Method], seed: int) -> None:
        entrant, self._method = entry
        self._terms, self._seen, self._outcome = terms, 0, Outcome(Tally(), [])
        if isinstance(entrant, Bandit):
            bandit = copy.deepcopy(entrant)
        else:
            bandit = Bandit(entrant, seed=seed, graph=terms.friends if entrant.needs_graph else None)
        self._walker = (
            Replayer(bandit, terms.events, terms.rarest, slates=terms.slates)
            if "replay" in self._method
            else Scorer(bandit, learns=terms.keep_learning or isinstance(entrant, Policy), slates=terms.slates)
        )

    def read(self, batch: LogBatch) -> None:
        terms, (tally, points), numbers = self._terms, self._outcome, self._seen + np.arange(batch.size)
        groups = (np.where(batch.users == NOBODY, numbers, batch.users >> 8) if terms.by_user else numbers) % GROUPS
        columns = {"rewards": batch.rewards} | ({"counts": batch.weights} if len(batch.weights) else {})
        if isinstance(self._walker, Replayer):
            columns["weights"] = self._walker.read(batch)
        else:
            columns["weights"], columns["predicted"], columns["expected"] = self._walker.read(batch)
        start = 0
        while start < batch.size:
            part = slice(start, min(start + terms.bucket - self._seen % terms.bucket, batch.size))
            tally.add(groups[part], **{name: column[part] for name, column in columns.items()})
            self._seen += part.stop - start
            start = part.stop
            if self._seen % terms.bucket == 0 or self._seen == terms.events:
                points.append(estimates_so_far(tally, self._method, terms.stakes))

    def result(self) -> Outcome:
        if self._seen != self._terms.events:
            raise ValueError("the log changed while it was being read: evaluate a copy that nothing writes to")
        return self._outcome
