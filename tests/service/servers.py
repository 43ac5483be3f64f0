"""Real server processes on loopback, for the tests and the benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

import armwise


class Server:
    """`armwise serve`, or another command that prints its URL as JSON."""

    def __init__(self, *arguments, command=("-m", "armwise", "serve"), key=None, port=0):
        self.arguments, self.key, self.port = [sys.executable, *command, *map(str, arguments)], key, port
        self.start()

    def start(self):
        """Start it, or start it again on the same port."""
        settings = {name: value for name, value in os.environ.items() if name not in _OWN_SETTINGS}
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self.process = subprocess.Popen(
            [*self.arguments, "--port", str(self.port), "--json"],
            stdout=subprocess.PIPE,
            stderr=self.errors,
            env=settings | ({"ARMWISE_API_KEY": self.key} if self.key else {}),
        )
        with self.process.stdout as output:
            line = output.readline()
        assert line, self.log()
        self.url = json.loads(line)["url"]
        self.port = httpx.URL(self.url).port
        self.http = self.client()

    def client(self):
        headers = {"authorization": f"Bearer {self.key}"} if self.key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)

    def log(self):
        return os.pread(self.errors.fileno(), 100_000, 0).decode()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def bandit(self, name, **settings):
        """A bandit, configured if settings are given."""
        bandit = RemoteBandit(self, name)
        if settings:
            bandit.configure(**settings)
        return bandit

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


_OWN_SETTINGS = ("ARMWISE_API_KEY", "ARMWISE_DATABASE")


class RemoteBandit:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def send(self, method, path="", **options):
        return self.server.http.request(method, f"/v1/bandits/{self.name}{path}", **options)

    def call(self, method, path="", body=None):
        response = self.send(method, path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def configure(self, **settings):
        self.call("PUT", body=settings)
        return self.wait_for(training=False)

    def status(self):
        return self.call("GET")

    def rank(self, actions=("a", "b", "c"), **request):
        return self.call("POST", "/rank", {"actions": actions} | request)

    def rank_many(self, requests):
        return self.call("POST", "/rank/batch", {"requests": requests})["results"]

    def reward(self, event_id, reward=1, **more):
        return self.call("POST", "/reward", {"event_id": event_id, "reward": reward} | more)["status"]

    def reward_many(self, requests):
        return [one["status"] for one in self.call("POST", "/reward/batch", {"requests": requests})["results"]]

    def wait_for(self, **counts):
        eventually(lambda: counts.items() <= self.status().items(), lambda: f"{self.status()}\n{self.server.log()}")
        return self.status()

    def end_waits(self):
        """Have every pending event learned now."""
        wait = self.status()["reward_wait_seconds"]
        self.configure(reward_wait_seconds=0)
        self.wait_for(pending=0)
        return self.configure(reward_wait_seconds=wait)

    def model(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "served.armwise")
            path.write_bytes(self.send("GET", "/model").raise_for_status().content)
            return armwise.load(path)


def eventually(holds, explain=str, seconds=180):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)


def weights(bandit):
    """All that a bandit has learned, bit for bit."""
    learned = ("models.", "mixer.", "ledger.")
    return {name: array.tobytes() for name, array in bandit.engine.named_arrays().items() if name.startswith(learned)}


def missing(program):
    """Skip a test that needs a program, unless this run has to be complete."""
    import pytest

    (pytest.fail if os.environ.get("ARMWISE_REQUIRE_PROGRAMS") else pytest.skip)(f"{program} is not installed")
