"""Crashes, downtime, a full disk, overload, and starting from files."""

import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import armwise
from armwise.service.book import locked, read_standings
from armwise.service.database import FILE_NAME, Database
from armwise.service.registry import configure
from armwise.service.replica import rebuild
from armwise.service.retention import prune
from armwise.service.schema import bandits, events, snapshot_parts, version
from armwise.storage import model_parts
from tests.service.crashes import survive_kills
from tests.service.servers import Server, eventually, weights
from tests.support import play, visits

FIXTURE = Path(__file__).parents[1] / "fixtures" / "service-format-1.db"


def test_kills_under_load_lose_nothing(tmp_path):
    assert survive_kills(tmp_path, kills=3, policy="linucb")["decisions acknowledged"] > 0


def test_a_second_server_on_one_folder_is_refused(server, data):
    with pytest.raises(ValueError, match="another server"):
        Database(data, serving=True)


@pytest.mark.parametrize("jump", [-86_400, 86_400])
def test_downtime_and_clock_jumps_do_not_end_waits(bandit, data, jump):
    bandit.rank(event_id="e")
    this = bandits.c.name == bandit.name

    # To the closer, a day's downtime and a jump of the clock look alike: the last transaction is a day off.
    def jump_and_close(connection):
        moved = bandits.update().where(this).values(stamped=bandits.c.stamped + jump).returning(bandits.c.id)
        with locked(connection, connection.scalar(moved), clock_runs=True) as book:
            book.close_due()

    with closing(Database(data)) as database:
        database.write(jump_and_close)
    assert bandit.reward("e") == "accepted"
    bandit.configure(reward_wait_seconds=1)
    bandit.wait_for(learned=1, defaulted=0)


@pytest.fixture(scope="module")
def frail(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frail")
    with Server("--data", folder, "--max-waiting", 2) as server:
        yield server, folder


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_gives_503_and_service_resumes(frail):
    server, process = frail[0], psutil.Process(frail[0].process.pid)
    bandit = server.bandit("full", policy="linucb", reward_wait_seconds=3)
    bandit.rank(event_id="before")
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, usual[1]))
    for path, body in (("/rank", {"actions": [1]}), ("/reward", {"event_id": "before", "reward": 1})):
        response = bandit.send("POST", path, json=body)
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert server.http.get("/health").status_code == 503
    time.sleep(3)
    process.rlimit(psutil.RLIMIT_FSIZE, usual)
    eventually(lambda: server.http.get("/health").status_code == 200)
    assert bandit.reward("before") == "accepted"
    bandit.wait_for(decisions=1, learned=1, defaulted=0)


def test_overload_gets_503_with_retry_after(frail):
    server, folder = frail
    bandit = server.bandit("busy", policy="linucb")
    with closing(sqlite3.connect(folder / FILE_NAME)) as obstacle, ThreadPoolExecutor(8) as clients:
        obstacle.execute("BEGIN IMMEDIATE")
        calls = [clients.submit(bandit.send, "POST", "/rank", json={"actions": [1]}) for _ in range(8)]
        eventually(lambda: sum(call.done() for call in calls) >= 6)
        obstacle.rollback()
    refused = [call.result() for call in calls if call.result().status_code != 200]
    assert {(one.status_code, one.headers["retry-after"]) for one in refused} == {(503, "1")}
    assert sum("overloaded" in one.text for one in refused) >= 6
    assert bandit.status()["decisions"] == len(calls) - len(refused)


def test_nothing_is_pruned_ahead_of_a_snapshot(tmp_path):
    shutil.copy(FIXTURE, tmp_path / FILE_NAME)

    def prune_everything(connection):
        with locked(connection, read_standings(connection)[0].id) as book:
            configure(book, {"retention_days": 1e-9}, None)
            while prune(book):
                pass
        return book.id, connection.scalars(events.select().with_only_columns(events.c.event_id)).all()

    with closing(Database(tmp_path)) as database:
        bandit, kept = database.write(prune_everything)
        assert sorted(kept) == ["after the snapshot", "waiting"]
        assert rebuild(database, bandit).bandit.events == 4


def test_only_the_two_newest_snapshots_take_room(bandit, data):
    def stored_and_newest(connection):
        standing = next(one for one in read_standings(connection) if one.name == bandit.name)
        parts = snapshot_parts.select().with_only_columns(snapshot_parts.c.position).distinct()
        return sorted(connection.scalars(parts.where(snapshot_parts.c.bandit == standing.id))), standing.snapshot

    positions = []
    with closing(Database(data)) as database:
        for item in "abc":
            positions.append(bandit.call("PUT", "/items", {"items": [item]})["log_position"])
            eventually(lambda: database.read(stored_and_newest)[1] == positions[-1])
        eventually(lambda: database.read(stored_and_newest)[0] == positions[1:])


@pytest.mark.parametrize("part_bytes", [100, 1 << 20])
def test_a_snapshots_parts_make_up_a_model_file(tmp_path, part_bytes):
    trained = armwise.Bandit("auto", seed=0)
    play(trained, visits(20))
    (tmp_path / "joined").write_bytes(b"".join(model_parts(trained.contents(), part_bytes)))
    assert weights(armwise.load(tmp_path / "joined")) == weights(trained)


def test_starting_from_a_model_file(tmp_path):
    trained = armwise.Bandit("linucb(alpha=0.3)", seed=0)
    play(trained, visits(100))
    trained.save(tmp_path / "shop.armwise")
    with Server("--data", tmp_path) as server:
        bandit = server.bandit("home", holdout=0.2)
        server.kill()
        server.arguments += ["--model", f"home={tmp_path / 'shop.armwise'}"]
        server.start()
        assert bandit.status()["holdout"] == 0.2
        assert bandit.send("PUT", json={"policy": "auto"}).status_code == 409
        assert weights(bandit.model()) == weights(trained)
        bandit.rank()
        bandit.end_waits()
        server.process.terminate()
        assert server.process.wait() == 0
        server.start()
        assert bandit.model().events == 101


def test_a_database_of_format_1_opens_whole(tmp_path):
    shutil.copy(FIXTURE, tmp_path / FILE_NAME)
    with Server("--data", tmp_path) as server:
        bandit = server.bandit("default")
        counts = {"decisions": 5, "pending": 1, "learned": 4, "defaulted": 1, "late": 1, "duplicate": 1, "unknown": 1}
        assert (counts | {"items": 2, "policy": "linucb", "holdout": 0.0}).items() <= bandit.status().items()
        assert bandit.rank(["a"], context={"age": 1}, event_id="first")["ranking"] == ["a"]
        assert (bandit.reward("first"), bandit.reward("waiting", 2)) == ("duplicate", "accepted")
        bandit.rank(["b"], context={"age": 1}, event_id="early")
        assert bandit.end_waits()["unknown"] == 0

        for policy in ("linucb", "linucb(ridge=2)"):
            twin = armwise.Bandit(policy)
            twin.set_items({"a": {"price": 1.5}, "b": {"price": 0.5}})
            for action, reward in (("a", 1), ("b", 0), ("a", 5), ("b", 3), ("a", 2), ("b", 7)):
                if (action, reward) != ("a", 5) or policy == "linucb":  # the deleted user's, which is not in the log
                    twin.observe(action, reward, {"age": 1})
            bandit.configure(policy=policy, accept_loss=True)
            assert bandit.model().choose(None, {"age": 1}).scores == pytest.approx(twin.choose(None, {"age": 1}).scores)


def test_a_newer_format_is_refused(tmp_path):
    with closing(Database(tmp_path, serving=True)) as database:
        database.write(lambda connection: connection.execute(version.update().values(version=2)))
    with pytest.raises(ValueError, match="format 2"):
        Database(tmp_path, serving=True)
