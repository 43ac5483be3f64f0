"""Whole-process time and memory of `armwise train` against Vowpal Wabbit, on a simulated log.

Each event shows one of 40 actions and has 20 of 136 features: one value of each of 20 fields.
ARMWISE_BENCHMARK_EVENTS sets the size of the smaller log; the larger is ten times that, and needs 2 GB of disk.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import show

EVENTS = int(os.environ.get("ARMWISE_BENCHMARK_EVENTS", 2_000_000))
ACTIONS, FEATURES, FIELDS = 40, 136, 20
# Linux counts the parent's memory in a child's peak, so a small process starts the measured one.
_LAUNCHER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(bool(status))
"""


def simulated_log(events):
    generator = np.random.default_rng(0)
    effects, actions = generator.normal(0, 0.15, (FEATURES, ACTIONS)), generator.integers(ACTIONS, size=events)
    names, logits, context = pl.Series([f"f{number}" for number in range(FEATURES)]), np.full(events, -3.2), {}
    for field, values in enumerate(np.array_split(np.arange(FEATURES), FIELDS)):
        drawn = generator.choice(values, events)
        logits += effects[drawn, actions]
        context[f"field{field}"] = names[drawn]
    clicks = (generator.random(events) < 1 / (1 + np.exp(-logits))).astype(int)
    return pl.DataFrame({"action": actions + 1, "reward": clicks, "probability": 1 / ACTIONS} | context)


def write_logs(folder, events):
    log = simulated_log(events)
    log.write_csv(folder / "log.csv")
    log.write_parquet(folder / "log.parquet")
    label = pl.format("{}:{}:{} |", "action", -pl.col("reward"), "probability")
    lines = log.select(pl.concat_str(label, pl.col("^field.*$"), separator=" "))
    lines.write_csv(folder / "log.vw", include_header=False, quote_style="never")


def tenfold(path):
    larger = path.with_stem("larger")
    if path.suffix == ".parquet":
        pl.concat([pl.scan_parquet(path)] * 10).sink_parquet(larger)
        return larger
    with larger.open("wb") as out:
        for copy in range(10):
            with path.open("rb") as file:
                if copy and path.suffix == ".csv":
                    file.readline()
                shutil.copyfileobj(file, out)
    return larger


def measure(*arguments):
    """A Python process's seconds, CPU seconds and peak megabytes."""
    start, command = time.perf_counter(), [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    cpu, kilobytes = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    return time.perf_counter() - start, float(cpu), int(kilobytes) / 1024


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        logs = {"VW text": folder / "log.vw", "CSV": folder / "log.csv", "Parquet": folder / "log.parquet"}

        def train(log):
            return measure("-m", "armwise", "train", log, "-o", folder / "model.armwise")

        write_logs(folder, 1000)
        for log in logs.values():
            train(log)  # compiles the kernels, if they are not cached yet
        write_logs(folder, EVENTS)
        rival = ("-m", "vowpalwabbit", "--cb_explore", ACTIONS, "--quiet", "-d", logs["VW text"], "-f", folder / "vw")
        results = {("Vowpal Wabbit, VW text", EVENTS): measure(*rival)}
        for kind, log in logs.items():
            results[f"armwise, {kind}", EVENTS] = train(log)
        results["armwise, CSV", 10 * EVENTS] = train(tenfold(logs["CSV"]))
    pace = EVENTS / results["Vowpal Wabbit, VW text", EVENTS][0]
    rows = [
        {"run": run, "events": f"{events:,}", "seconds": f"{seconds:.1f}", "CPU seconds": f"{cpu:.1f}"}
        | {"peak MB": f"{peak:.0f}", "events/s over VW's": f"{events / seconds / pace:.2f}×"}
        for (run, events), (seconds, cpu, peak) in results.items()
    ]
    show("Training on a simulated log, whole process", rows)
