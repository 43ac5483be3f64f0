"""Table 1 by replay of a million simulated logged events: 28 policies × 10 runs. It takes several minutes."""

import time

from armwise.papers.hypertsfb import sources
from armwise.papers.hypertsfb.runs import ENSEMBLES, POLICIES
from benchmarks.measuring import show

EVENTS, RUNS = 1_000_000, 10


def main():
    sources.news(None, 0, 1_000, False)(range(1), None, lambda share: None)  # compiles
    start, cpu = time.perf_counter(), time.process_time()
    outcome = sources.news(None, 0, EVENTS, False)(range(RUNS), None, lambda share: None)
    row = {
        "seconds (at most 600)": f"{time.perf_counter() - start:.0f}",
        "CPU seconds": f"{time.process_time() - cpu:.0f}",
    } | {policy: f"{outcome.mean(policy):.3f}" for policy in (outcome.best_base, *ENSEMBLES, "auto")}
    show(f"{outcome.title}: {EVENTS:,} logged events, {len(POLICIES)} policies × {RUNS} runs", [row])
