"""Every feature beside a peer, on a small simulated input and on one ten times as large.

ARMWISE_BENCHMARK_ONLY is a regular expression that picks rows by feature and shape.
ARMWISE_BENCHMARK_CLOCK=cpu counts CPU time, for a busy machine; it misses a server's.
"""

import os
import re
import sys
import time
import warnings

from benchmarks import bulk_cases, call_cases, file_cases, http_cases, saving_cases
from benchmarks.measuring import show

GROUPS = (call_cases, file_cases, bulk_cases, saving_cases, http_cases)
SPELL = 0.02  # seconds: quick functions are repeated for this long at a time
SLOW = 0.3  # seconds: slower ones are timed once
ON_CPU = os.environ.get("ARMWISE_BENCHMARK_CLOCK") == "cpu"


def clock():
    return time.process_time() + sum(os.times()[2:4]) if ON_CPU else time.perf_counter()


def spell(run, calls):
    start = clock()
    for _ in range(calls):
        run()
    return (clock() - start) / calls


def seconds(run, calls, is_warm=False):
    """The best of three spells, after a warm-up that also finds how many calls fill one."""
    if not is_warm:
        run()
    while (taken := spell(run, calls)) * calls < SPELL:
        calls *= 3
    return taken if taken * calls > SLOW else min(taken, spell(run, calls), spell(run, calls))


def spelled(taken):
    unit, scale = ("µs", 1e6) if taken < 1e-3 else ("ms", 1e3) if taken < 1 else ("s", 1)
    return f"{taken * scale:.{2 if taken * scale < 10 else 0}f} {unit}"


def row_of(case):
    small, peer_small = (seconds(side(case.size), case.calls) for side in (case.ours, case.theirs))
    large, peer_large = (seconds(side(10 * case.size), case.calls, is_warm=True) for side in (case.ours, case.theirs))
    return {
        "feature": case.feature,
        "shape": case.shape.format(f"{case.size:,} → {10 * case.size:,}"),
        "small": spelled(small),
        "large": spelled(large),
        "growth": f"{large / small:.1f}×",
        "peer": case.peer,
        "peer, large": spelled(peer_large),
        "speed ÷ peer's, small": f"{peer_small / small:.2f}",
        "speed ÷ peer's, large": f"{peer_large / large:.2f}",
    }


def main():
    wanted, rows = re.compile(os.environ.get("ARMWISE_BENCHMARK_ONLY", "")), []
    with warnings.catch_warnings(action="ignore"):
        for case in (case for group in GROUPS for case in group.cases()):
            if wanted.search(f"{case.feature} {case.shape}"):
                rows.append(row_of(case))
                if sys.stderr.isatty():
                    print(f"{len(rows)}: {case.feature}".ljust(60), end="\r", file=sys.stderr)
    show("Every feature (simulated inputs; above 1, armwise is the faster)", rows)
