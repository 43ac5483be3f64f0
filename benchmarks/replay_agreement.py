"""Replay on a uniformly logged simulated site, against running live for as many events as it accepted."""

import numpy as np

import armwise
from armwise.data.worlds.base import Recorded
from armwise.evaluation.play import EXPECTED
from benchmarks.measuring import show
from tests.logged_worlds import UniformlyLogged

SITES, EVENTS, ARTICLES, RUNS = 20, 100_000, 10, 3
POLICIES = ["auto", "epsilon_greedy(0.1)", "beta_ts", "random"]


def compare(policy, seed, runs):
    """The replay's row of results, and the mean reward that was to be expected live."""
    log = UniformlyLogged(armwise.worlds.NewsSite(EVENTS, articles=ARTICLES), seed)
    found = armwise.evaluate(log, policy, estimator="replay", runs=runs, bucket=EVENTS).table.row(0, named=True)
    site = armwise.worlds.NewsSite(found["matched_events"], articles=ARTICLES)
    (live,) = armwise.simulate(Recorded(site, seed), policy, runs=10, seed=100).runs.values()
    return found, np.mean([run.sums[:, EXPECTED].sum() for run in live]) / site.rounds


def main():
    rows = []
    for policy in POLICIES:
        for runs in (1, RUNS):
            pairs = [compare(policy, seed, runs) for seed in range(SITES)]
            rows.append(
                {
                    "policy": policy,
                    "replay runs": runs,
                    "replay": f"{np.mean([found['value'] for found, _ in pairs]):.4f}",
                    "live": f"{np.mean([live for _, live in pairs]):.4f}",
                    "live within the interval": f"{sum(f['low'] <= live <= f['high'] for f, live in pairs)} of {SITES}",
                }
            )
    show(f"{SITES} simulated sites, {EVENTS:,} logged events each; live is the mean of 10 runs", rows)
