"""A real Dask scheduler and two workers on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import armwise
from armwise.cli import main
from armwise.evaluation import cluster as clusters
from tests.logged_worlds import segment_log

distributed = pytest.importorskip("distributed")
POLICIES = ["linucb", "random", "ucb1"]


@pytest.fixture(scope="module")
def scheduler():
    options = {"n_workers": 0, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as started:
        yield started.scheduler_address


@pytest.fixture(scope="module")
def workers(scheduler, tmp_path_factory):
    command = [sys.executable, "-m", "dask", "worker", scheduler, "--nthreads=1", "--no-nanny", "--no-dashboard"]
    command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    command += [f"--local-directory={tmp_path_factory.mktemp('dask')}"]
    paths = os.pathsep.join([str(Path(armwise.__file__).parents[1]), str(Path(__file__).parents[1])])
    started = [subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}) for _ in range(2)]
    try:
        with distributed.Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield started
    finally:
        for worker in started:
            worker.kill()
            worker.wait()


def test_a_cluster_without_workers_is_named(scheduler, monkeypatch):
    monkeypatch.setattr(clusters, "WORKER_PATIENCE", 0.1)
    with pytest.raises(ValueError, match="has no workers"):
        armwise.simulate(armwise.worlds.NewsSite(10), "random", cluster=scheduler)


def test_a_missing_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(clusters, "SCHEDULER_PATIENCE", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ValueError, match="no Dask scheduler answers"):
            armwise.simulate("news", "random", cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_evaluate_gives_one_machines_results(scheduler, workers):
    log, bandit = segment_log(3000), armwise.Bandit("linucb", seed=0)
    bandit.observe("a", 1.0)
    here, there = (armwise.evaluate(log, [bandit, *POLICIES], runs=3, cluster=at) for at in (None, scheduler))
    assert there.to_dict() == here.to_dict()


@pytest.mark.parametrize("command", [["simulate", "--rounds", "500"], ["evaluate", "log.csv"]])
def test_the_command_gives_one_machines_results(scheduler, workers, capsys, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("action,click,probability\n" + "a,1,0.5\nb,0,0.5\na,0,0.5\n" * 100)
    printed = []
    for extra in ([], ["--cluster", scheduler]):
        with pytest.raises(SystemExit, match="0"):
            main([*command, "--runs", "2", "--policy", "linucb", "--json", *extra])
        printed.append(json.loads(capsys.readouterr().out))
    assert printed[0] == printed[1]


def test_reproduce_gives_one_machines_results(scheduler, workers, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, printed = ["reproduce", "hypertsfb", "--quick", "--runs=1", "--rounds=200", "--json"], []
    for flags in ([], ["--cluster", scheduler]):
        with pytest.raises(SystemExit, match="0"):
            main([*command, *flags])
        printed.append(json.loads(capsys.readouterr().out))
    assert printed[0] == printed[1]


def test_a_mistake_on_a_worker_comes_back_as_it_is(scheduler, workers):
    class Lazy(armwise.PythonPolicy):
        def probabilities(self, actions, context, user):
            return []

        def learn(self, action, features, reward, context, user):
            pass

    with pytest.raises(ValueError, match="must return a list"):
        armwise.simulate(armwise.worlds.NewsSite(10), Lazy(), runs=1, cluster=scheduler)


def test_a_worker_killed_midway_changes_nothing(scheduler, workers):
    world, busy = armwise.worlds.NewsSite(10_000), []

    def kill_one(share):
        if workers[0].poll() is None:
            with distributed.Client(scheduler, set_as_default=False) as client:
                busy.extend(map(len, client.processing().values()))
            workers[0].kill()
            workers[0].wait()

    there = armwise.simulate(world, POLICIES, runs=16, cluster=scheduler, progress=kill_one)
    assert len(busy) == 2
    assert all(busy)
    assert there.table.equals(armwise.simulate(world, POLICIES, runs=16).table)
