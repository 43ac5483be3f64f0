"""The service under wrk, on SQLite: one core for the server, the others for the load. The requests are simulated.

Every call has 10 actions with 3 features each and 10 context features, and is on disk before its answer.
Events wait 1 s, so the server learns as many as it decides. One single call in 20 is a reward.
Those rewards are noise, so `auto` soon drops its costliest learners; the last rows time it while it has them all.
"""

import json
import os
import random
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.measuring import show
from tests.service.servers import Server

SECONDS = int(os.environ.get("ARMWISE_BENCHMARK_SECONDS", "8"))
POLICIES = ("auto", "linucb")
SCRIPT = Path(__file__).with_name("service.lua")
BATCH = 500


def request(dice, stored=False):
    actions = {
        f"item-{item}": {"price": round(dice.random(), 2), "rating": round(dice.random(), 2), "brand": f"b{item % 4}"}
        for item in range(10)
    }
    context = {f"number{field}": round(dice.gauss(0, 1), 2) for field in range(5)}
    context |= {f"kind{field}": f"v{dice.randrange(4)}" for field in range(5)}
    return {"actions": list(actions) if stored else actions, "context": context, "user": f"u{dice.randrange(100_000)}"}


def write_bodies(path, batch=None, stored=False):
    dice = random.Random(0)
    bodies = [{"requests": [request(dice, stored) for _ in range(batch)]} for _ in range(8)] if batch else []
    lines = (json.dumps(body, separators=(",", ":")) for body in bodies or [request(dice) for _ in range(1000)])
    path.write_text("\n".join(lines))
    return path


@contextmanager
def on_one_core(*arguments, **options):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with Server(*arguments, **options) as server:
            os.sched_setaffinity(0, cores - {min(cores)} or cores)
            yield server
    finally:
        os.sched_setaffinity(0, cores)


def load(server, path, bodies, *, connections=64, seconds=SECONDS, rate=0, rewards=True):
    """Run wrk. With a rate, calls are sent on a fixed schedule over as many connections as that needs."""
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", f"-s{SCRIPT}"]
    arguments = map(str, (bodies, rate, rewards))
    output = subprocess.check_output(["wrk", *options, server.url + path, "--", *arguments], text=True)
    result = json.loads(output.splitlines()[-1])
    assert not result["errors"], output + server.log()
    return result | {"cpu": sum(process.cpu_times()[:2]) - before}


def row(label, result, *, each=1, learned=None, bare=None):
    rate = each * result["requests"] / result["seconds"]
    return {
        "call": label,
        "a second": f"{rate:,.0f}",
        "of Litestar's bare": "" if bare is None else f"{rate * bare['seconds'] / bare['requests']:.0%}",
        "learned a second": "" if learned is None else f"{learned / result['seconds']:,.0f}",
        "CPU µs each": f"{1e6 * result['cpu'] / result['requests'] / each:.0f}",
        "p50 ms": f"{result['p50'] / 1000:.1f}",
        "p99 ms": f"{result['p99'] / 1000:.1f}",
    }


def workloads(folder):
    """Each one's label, path, file of bodies, decisions a call, and options for wrk."""
    single, batches = write_bodies(folder / "single"), write_bodies(folder / "batches", BATCH)
    by_id = write_bodies(folder / "by id", BATCH, stored=True)
    return [
        ("rank", "/rank", single, 1, {}),
        ("rank at 1,000/s", "/rank", single, 1, {"rate": 1000}),
        (f"decisions, {BATCH} a batch", "/rank/batch", batches, BATCH, {"connections": 2}),
        ("the same, with stored items", "/rank/batch", by_id, BATCH, {"connections": 2}),
    ]


def bandit_rows(server, bandit, items, loads, bare, *, rewards=True):
    bandit.call("PUT", "/items", items)
    for label, path, bodies, each, options in loads:
        # After this warm-up, events are already coming due when the clock starts.
        load(server, f"/v1/bandits/{bandit.name}{path}", bodies, **options, rewards=rewards, seconds=1)
        before = bandit.status()["learned"]
        result = load(server, f"/v1/bandits/{bandit.name}{path}", bodies, **options, rewards=rewards)
        learned, compared = bandit.status()["learned"] - before, None if options else bare
        yield row(f"{bandit.name}: {label}", result, each=each, learned=learned, bare=compared)
        bandit.wait_for(pending=0)


def main():
    if not shutil.which("wrk"):
        raise SystemExit("this benchmark needs wrk")
    items = {"items": request(random.Random(0))["actions"]}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        loads = workloads(folder)
        with on_one_core(folder / "bare.db", command=("-m", "benchmarks.bare_endpoint")) as server:
            bare = load(server, "/litestar", folder / "single")
            rows = [row("bare, Litestar", bare, bare=bare)]
            rows.append(row("bare, no framework", load(server, "/asgi", folder / "single"), bare=bare))
        with on_one_core(folder / "peer.db", command=("-m", "benchmarks.homemade_service")) as server:
            server.bandit("peer").call("PUT", "/items", items)
            for label, path, bodies, each, options in loads:
                result = load(server, f"/v1/bandits/peer{path}", bodies, **options)
                rows.append(row(f"VW on Litestar: {label}", result, each=each, bare=None if options else bare))
        with on_one_core("--data", folder / "data", "--snapshot-seconds", 2) as server:
            for policy in POLICIES:
                bandit = server.bandit(policy, policy=policy, reward_wait_seconds=1)
                rows += bandit_rows(server, bandit, items, loads, bare)
            # Without a reward, it cannot tell that any learner is useless.
            unrewarded = server.bandit("auto-all-learners", reward_wait_seconds=1)
            rows += bandit_rows(server, unrewarded, items, loads, bare, rewards=False)
    show("The service on one core, durable and learning, with a snapshot every 2 s", rows)
