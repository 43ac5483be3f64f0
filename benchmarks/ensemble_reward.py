"""The ensembles and auto against the best base policy on both stand-ins, and the peak memory that takes."""

import resource
import time

from armwise.cli.output import print_table
from armwise.papers.hypertsfb import Reproduction, sources

ROUNDS, SEEDS = 200_000, range(10)


def main():
    start = time.perf_counter()
    experiments = (sources.news(None, ROUNDS, None, False), sources.ads(None, ROUNDS, False))
    result = Reproduction([run(SEEDS, None, lambda share: None) for run in experiments], SEEDS, False)
    print_table(result.summary(), f"Relative CTR, {ROUNDS:,} rounds, {len(SEEDS)} seeds")
    print(result.verdict)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.perf_counter() - start:.0f} seconds; peak memory {peak:.2f} GB (at most 4)")
