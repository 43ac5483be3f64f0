"""Twenty `kill -9`s of a loaded server. It fails unless nothing is lost, doubled or learned differently."""

import tempfile
from pathlib import Path

from benchmarks.measuring import show
from tests.service.crashes import survive_kills


def main():
    with tempfile.TemporaryDirectory() as folder:
        counts = survive_kills(Path(folder), kills=20, policy="auto")
    title = "No acknowledged call lost, none learned twice, and the rebuilt model is equal bit for bit"
    show(title, [{"what": what, "count": f"{count:,}"} for what, count in counts.items()])
