"""Two replicas on one real PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from armwise.service.database import Database, run
from tests.service.servers import Server, eventually, weights
from tests.support import visits


@pytest.fixture(scope="module")
def replicas(postgres):
    with ThreadPoolExecutor() as together:
        starting = [together.submit(Server, "--database", postgres.url, "--snapshot-seconds", 1) for _ in range(2)]
    try:
        yield [one.result() for one in starting]
    finally:
        for one in starting:
            if not one.exception():
                one.result().kill()


def test_only_a_database_that_holds_any_text_is_taken(postgres):
    with psycopg.connect(postgres.url, autocommit=True) as admin:
        for name in ("latin1", "sql_ascii"):
            admin.execute(f"CREATE DATABASE {name} ENCODING '{name}' LOCALE 'C' TEMPLATE template0")
    server = postgres.url.removesuffix("postgres")
    with pytest.raises(ValueError, match="encoding, LATIN1"):
        Database(f"{server}latin1", serving=True)
    with closing(Database(f"{server}sql_ascii", serving=True)) as database:
        assert database.read(run, "SELECT ?", "日本") == [("日本",)]


def pair(replicas, name, **settings):
    return replicas[0].bandit(name, **{"policy": "linucb"} | settings), replicas[1].bandit(name)


def cross(ranker, rewarder, count, seed):
    for request, clicks in visits(count, seed):
        answer = ranker.rank(**request)
        assert rewarder.reward(answer["event_id"], clicks[answer["action"]]) in ("accepted", "late")


def assert_agree(one, other, learned):
    one.end_waits()
    assert one.status()["learned"] == other.wait_for(pending=0, training=False)["learned"] == learned
    assert weights(one.model()) == weights(other.model())


def test_both_reach_the_same_model_and_either_can_die(replicas):
    first, second = pair(replicas, "shop", reward_wait_seconds=0.5)
    with ThreadPoolExecutor() as clients:
        list(clients.map(cross, (first, second), (second, first), (60, 60), (0, 1)))
    assert_agree(first, second, 120)
    for turn, (dying, surviving) in enumerate([(first, second), (second, first)], 1):
        answer = dying.rank(event_id=f"e{turn}")
        dying.server.kill()
        assert surviving.rank(event_id=f"e{turn}") == answer
        cross(surviving, surviving, 9, turn)
        surviving.wait_for(learned=120 + 10 * turn)
        dying.server.start()
        assert_agree(first, second, 120 + 10 * turn)


def test_calls_that_race_on_both_count_once(replicas):
    both = pair(replicas, "race")
    with ThreadPoolExecutor() as clients:
        for event_id in map(str, range(15)):
            one, other = clients.map(lambda bandit, named=event_id: bandit.rank(list(range(20)), event_id=named), both)
            assert one == other
            assert sorted(clients.map(lambda bandit, named=event_id: bandit.reward(named), both)) == [
                "accepted",
                "duplicate",
            ]
    assert_agree(*both, 15)


def test_settings_items_deletions_and_pruning_reach_both(replicas):
    first, second = pair(replicas, "changes", policy="linucb(scope=user)")
    assert second.reward("early") == "held"
    second.call("PUT", "/items", {"items": {"a": {"price": 1}}})
    first.wait_for(items=1)
    first.rank(None, event_id="early")
    cross(first, second, 40, 0)
    first.end_waits()
    assert second.call("DELETE", "/users/3")["events_deleted"] > 0
    assert_agree(first, second, 41)
    first.configure(policy="lints(ridge=3)")
    cross(second, first, 10, 1)
    assert_agree(first, second, 51)
    first.configure(retention_events=0)
    eventually(lambda: second.reward("early") == "held")
    assert_agree(first, second, 51)
    assert first.send("DELETE").status_code == 204
    assert second.send("POST", "/rank", json={"actions": [1]}).status_code == 404


def test_a_lost_database_gives_503_and_service_resumes(replicas, postgres):
    first, second = pair(replicas, "outage")
    first.rank(event_id="before")
    assert "Traceback" not in replicas[0].log() + replicas[1].log()
    postgres.crash()
    for path, body in (("/rank", {"actions": [1]}), ("/reward", {"event_id": "before", "reward": 1})):
        assert first.send("POST", path, json=body).status_code == 503
    assert first.server.http.get("/health").status_code == 503
    postgres.start()
    eventually(lambda: all(one.http.get("/health").status_code == 200 for one in replicas))
    assert second.reward("before") == "accepted"
    assert_agree(first, second, 1)
