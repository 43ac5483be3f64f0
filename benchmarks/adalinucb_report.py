"""Wall time of `armwise reproduce adalinucb` on LastFM, quick and whole. It takes several minutes."""

import subprocess
import sys
import tempfile
import time

from benchmarks.measuring import DATA, show


def main():
    command = [sys.executable, "-m", "armwise", "reproduce", "adalinucb", "--data", DATA / "hetrec2011-lastfm-2k"]
    rows = []
    for run, options, limit in (("quick", ["--quick"], 60), ("whole", [], 900)):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            subprocess.run(
                [*command, *options, "--report", f"{folder}/report.html"], check=True, stdout=subprocess.PIPE
            )
            rows.append({"run": run, "seconds": f"{time.perf_counter() - start:.0f}", "at most": limit})
    show("armwise reproduce adalinucb on LastFM", rows)
