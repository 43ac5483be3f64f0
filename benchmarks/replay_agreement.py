"""Replay on a uniformly logged simulated site, against running live for as many events as it accepted."""

import numpy as np
import polars as pl

import armwise
from armwise.data.worlds.base import Recorded
from armwise.evaluation.play import EXPECTED
from armwise.papers.hypertsfb.stand_ins import UniformLog
from benchmarks.measuring import show

SITES, EVENTS, ARTICLES, LIVE_RUNS = 20, 50_000, 5, 5
POLICIES = ["auto", "epsilon_greedy(0.1)", "random"]


def compare(seed):
    """For each policy and count of replay runs: the estimate, its interval, and what was to be expected live."""
    log = UniformLog(Recorded(armwise.worlds.NewsSite(EVENTS, articles=ARTICLES), seed), seed)
    one, three = (armwise.evaluate(log, POLICIES, estimator="replay", runs=runs, bucket=EVENTS) for runs in (1, 3))
    for policy, events in one.table.select("policy", "matched_events").iter_rows():
        site = Recorded(armwise.worlds.NewsSite(events, articles=ARTICLES), seed)
        played = armwise.simulate(site, policy, runs=LIVE_RUNS, seed=100).runs[policy]
        live = np.mean([run.sums[:, EXPECTED].sum() for run in played]) / events
        for runs, result in ((1, one), (3, three)):
            yield result.table.filter(policy=policy).with_columns(runs=runs, live=live)


def main():
    rows = (
        pl.concat(row for seed in range(SITES) for row in compare(seed))
        .group_by("policy", "runs")
        .agg(
            replay=pl.col("value").mean().round(4),
            live=pl.col("live").mean().round(4),
            sites_within_interval=pl.col("live").is_between("low", "high").sum(),
        )
        .sort("policy", "runs")
    )
    show(f"{SITES} simulated sites, {EVENTS:,} logged events each; live is a mean of {LIVE_RUNS} runs", rows.to_dicts())
