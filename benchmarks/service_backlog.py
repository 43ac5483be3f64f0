"""A million pending events: the server's memory as they arrive, after a restart, and once all are learned."""

import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.measuring import show
from benchmarks.service import write_bodies
from tests.service.servers import Server

EVENTS, BATCH = 1_000_000, 1_000


def main():
    with tempfile.TemporaryDirectory() as name, Server("--data", Path(name, "data")) as server:
        bandit, rows = server.bandit("backlog", policy="auto", reward_wait_seconds=86_400), []
        bodies = write_bodies(Path(name, "bodies"), BATCH).read_bytes().splitlines()

        def stage(label, work):
            start = time.perf_counter()
            work()
            rows.append(
                {
                    "after": label,
                    "seconds": f"{time.perf_counter() - start:.1f}",
                    "pending": f"{bandit.status()['pending']:,}",
                    "memory MB": f"{psutil.Process(server.process.pid).memory_info().rss / 1e6:,.0f}",
                    "disk MB": f"{sum(file.stat().st_size for file in Path(name, 'data').iterdir()) / 1e6:,.0f}",
                }
            )

        def send(events):
            for batch in range(events // BATCH):
                bandit.send("POST", "/rank/batch", content=bodies[batch % len(bodies)]).raise_for_status()

        stage("the first tenth", lambda: send(EVENTS // 10))
        stage("the rest", lambda: send(EVENTS - EVENTS // 10))
        stage("kill -9 and restart", lambda: (server.kill(), server.start()))
        stage("learning them all", bandit.end_waits)
    show("A backlog of simulated events", rows)
