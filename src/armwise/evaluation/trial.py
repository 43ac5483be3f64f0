"""One policy on one seed of a log: replayed, and scored while it trains."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from armwise.bandit import Bandit
from armwise.compiled.arrays import Floats
from armwise.data.graphs import Friends
from armwise.evaluation.estimators import GROUPS, Estimator, Stakes, Tally, estimate
from armwise.evaluation.intervals import Estimate
from armwise.evaluation.replay import Replayer
from armwise.evaluation.scoring import Scorer
from armwise.features.batch import LogBatch
from armwise.features.keys import NOBODY
from armwise.policies import Policy

NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan)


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

    def estimators_for(self, entrant: Policy | Bandit) -> list[Estimator]:
        """A trained bandit has no start to replay from."""
        return [name for name in self.estimators if name != "replay" or isinstance(entrant, Policy)]


@dataclass
class Outcome:
    """By estimator: its sums, and its estimate at the end of each bucket."""

    tallies: dict[Estimator, Tally] = field(default_factory=dict)
    curves: dict[Estimator, list[Estimate]] = field(default_factory=dict)


class Trial:
    def __init__(self, terms: Terms, entrant: Policy | Bandit, seed: int) -> None:
        self._terms, self._seen, self._outcome = terms, 0, Outcome()
        self._readers: list[tuple[Replayer | Scorer, Tally]] = []
        names = terms.estimators_for(entrant)
        if "replay" in names:
            replayer = Replayer(self._bandit(entrant, seed), terms.events, terms.rarest, slates=terms.slates)
            self._enrol(replayer, ["replay"])
        if weighted := [name for name in names if name != "replay"]:
            learns = terms.keep_learning or isinstance(entrant, Policy)
            self._enrol(Scorer(self._bandit(entrant, seed), learns=learns, slates=terms.slates), weighted)

    def read(self, batch: LogBatch) -> None:
        terms, numbers = self._terms, self._seen + np.arange(batch.size)
        groups = (np.where(batch.users == NOBODY, numbers, batch.users >> 8) if terms.by_user else numbers) % GROUPS
        columns = [self._columns(reader, batch) for reader, _ in self._readers]
        start = 0
        while start < batch.size:
            part = slice(start, min(start + terms.bucket - self._seen % terms.bucket, batch.size))
            for (_, tally), named in zip(self._readers, columns, strict=True):
                tally.add(groups[part], **{name: column[part] for name, column in named.items()})
            self._seen += part.stop - start
            start = part.stop
            if self._seen % terms.bucket == 0 or self._seen == terms.events:
                for name, tally in self._outcome.tallies.items():
                    point = estimate([tally], name, terms.stakes)[0] if tally.squares else NO_ESTIMATE
                    self._outcome.curves[name].append(point)

    def result(self) -> Outcome:
        if self._seen != self._terms.events:
            raise ValueError("the log changed while it was being read: evaluate a copy that nothing writes to")
        return self._outcome

    def _bandit(self, entrant: Policy | Bandit, seed: int) -> Bandit:
        if isinstance(entrant, Bandit):
            return copy.deepcopy(entrant)
        return Bandit(entrant, seed=seed, graph=self._terms.friends if entrant.needs_graph else None)

    def _enrol(self, reader: Replayer | Scorer, names: Sequence[Estimator]) -> None:
        self._readers.append((reader, tally := Tally()))
        for name in names:
            self._outcome.tallies[name], self._outcome.curves[name] = tally, []

    def _columns(self, reader: Replayer | Scorer, batch: LogBatch) -> dict[str, Floats]:
        named = {"rewards": batch.rewards} | ({"counts": batch.weights} if len(batch.weights) else {})
        if isinstance(reader, Replayer):
            return named | {"weights": reader.read(batch)}
        return named | dict(zip(("weights", "predicted", "expected"), reader.read(batch), strict=True))
