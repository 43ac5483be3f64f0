"""Peak memory of `auto` with a million users, and under an endless stream of new feature values."""

import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import armwise
from benchmarks.measuring import show


def peak():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f}"


def many_users():
    bandit, generator = armwise.Bandit(seed=0), np.random.default_rng(0)
    bandit.set_items(generator.normal(size=(1000, 25)))
    for step, item in enumerate(generator.integers(1000, size=2_000_000).tolist()):
        bandit.observe(item, step % 11 == 0, user=step % 1_000_000)
    return [{"case": "1,000,000 users, 25 item features, two events each", "peak GB": peak()}]


def endless_values():
    warnings.simplefilter("ignore")
    bandit, rows = armwise.Bandit(seed=0), []
    for step in range(1, 1_000_001):
        bandit.observe(step % 50, step % 11 == 0, {"junk": [f"{step}-{part}" for part in range(10)]})
        if step in (100_000, 500_000, 1_000_000):
            rows.append({"case": f"{10 * step:,} distinct values, 50 actions", "peak GB": peak()})
    return rows


def main():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        show(
            "auto, whole process", [row for case in (many_users, endless_values) for row in pool.submit(case).result()]
        )
