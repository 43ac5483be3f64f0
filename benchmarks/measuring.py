"""Timing and tables that the benchmarks share."""

import os
import time
from pathlib import Path

import polars as pl

from armwise.cli.output import print_table

DATA = Path(os.environ.get("ARMWISE_SHARED_DATA", Path(__file__).parents[2] / "shared" / "data"))


def race(contenders, repeats=3):
    """Each contender's best time in seconds, after a warm-up. They take turns, so that noise hits all alike."""
    times = {name: [] for name in contenders}
    for _ in range(repeats + 1):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: min(taken[1:]) for name, taken in times.items()}


def show(title, rows):
    print_table(pl.DataFrame([{head: str(cell) for head, cell in row.items()} for row in rows]), title)
