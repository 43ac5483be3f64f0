"""Run the paper's 27 policies and `auto` on one data set, live or by replay."""

import collections
import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from armwise.bandit import Bandit
from armwise.compiled.arrays import Floats, Floats2, Floats3
from armwise.data.logs.base import Log
from armwise.data.worlds.base import World
from armwise.evaluation.grid import Progress, distinct_policies, part_of, run_pass
from armwise.evaluation.play import REWARD
from armwise.evaluation.replay import ACCEPTED, EARNED, Replayer
from armwise.evaluation.simulation import simulate
from armwise.papers.hypertsfb.published import KDD, Published
from armwise.policies import Policy
from armwise.policies.ensembles import PAPER_POLICIES

BASE = tuple(map(repr, PAPER_POLICIES))
ENSEMBLES = ("hyper_random", "hyperts", "hypertsfb")
POLICIES = (*BASE, *ENSEMBLES, "auto")
_SPARSE_GROUPS = 4  # with a million features, only some policies play at a time, to bound memory


@dataclass(frozen=True)
class Outcome:
    """Arrays go by policy (in the order of `POLICIES`), run and time bucket."""

    name: str
    is_simulated: bool
    method: str
    events: int
    bucket: int
    shown: Floats3
    clicks: Floats3
    paper: Published | None

    @property
    def title(self) -> str:
        return self.name + " (simulated)" * self.is_simulated

    @functools.cached_property
    def relative(self) -> Floats2:
        """By policy and run: the click rate over the mean click rate of `random`."""
        return _over_random(self.clicks.sum(axis=2), self.shown.sum(axis=2), np.mean)

    @functools.cached_property
    def by_bucket(self) -> Floats2:
        """By policy and bucket: the same, with the runs pooled."""
        return _over_random(self.clicks.sum(axis=1), self.shown.sum(axis=1), np.asarray)

    @property
    def best_base(self) -> str:
        return max(BASE, key=self.mean)

    def mean(self, policy: str) -> float:
        return float(self.relative[POLICIES.index(policy)].mean())

    def top_shares(self, k: int) -> Floats:
        """By policy: the percent of buckets in which fewer than k others did better."""
        rates = self.clicks.sum(axis=1) / self.shown.sum(axis=1).clip(1)
        return np.asarray(100 * ((rates[None] > rates[:, None]).sum(axis=1) < k).mean(axis=1))


def _over_random(clicks: Floats2, shown: Floats2, baseline_of: Callable[[Floats], object]) -> Floats2:
    rates = clicks / shown.clip(1)
    baseline = np.asarray(baseline_of(rates[POLICIES.index("random")]))
    return np.asarray(rates / np.where(baseline > 0, baseline, np.nan))


def play_live(
    world: World, paper: Published | None, bucket: int, seeds: range, workers: int | None, progress: Progress
) -> Outcome:
    groups = _SPARSE_GROUPS if paper is KDD else 1
    clicks: dict[str, list[Floats]] = {}
    for group in range(groups):
        comparison = simulate(
            world,
            POLICIES[group::groups],
            runs=len(seeds),
            seed=seeds[0],
            workers=workers,
            bucket=bucket,
            progress=part_of(progress, group / groups, (group + 1) / groups),
        )
        clicks |= {label: [run.sums[:, REWARD] for run in runs] for label, runs in comparison.runs.items()}
    earned = np.array([clicks[policy] for policy in POLICIES])
    shown = np.broadcast_to(np.diff(np.arange(0, world.rounds, bucket), append=world.rounds), earned.shape)
    method = f"{world.description} Policies ran live for {world.rounds:,} rounds."
    return Outcome(world.name, world.is_simulated, method, world.rounds, bucket, 1.0 * shown, earned, paper)


def replay(
    log: Log, paper: Published, bucket: int, seeds: range, workers: int | None, progress: Progress, most: int
) -> Outcome:
    """Replay a uniform log of at most `most` events, reading it once for all policies and runs."""
    reader_for = functools.partial(_replayer, bucket)
    results = run_pass(log.batches, reader_for, distinct_policies(POLICIES), seeds, workers, progress, most)
    if log.events is None:
        # Only a cluster's workers have read it, and its count and notes come from reading.
        collections.deque(log.batches(), maxlen=0)
    sums, events = np.array([results[policy] for policy in POLICIES]), log.events or most
    accepted = sums[..., ACCEPTED].sum(axis=2).mean()
    method = f"The Replayer read {events:,} logged events, of which a run kept {accepted:,.0f} on average."
    method = " ".join([method, *log.notes])
    return Outcome(log.name, log.is_simulated, method, events, bucket, sums[..., ACCEPTED], sums[..., EARNED], paper)


def _replayer(bucket: int, policy: Policy, seed: int) -> Replayer:
    return Replayer(Bandit(policy, seed=seed), bucket)
