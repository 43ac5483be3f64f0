"""Timing and tables that the benchmarks share."""

import os
import time
from pathlib import Path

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
    """Print a table in Markdown, as the docs hold it."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)
