"""Settings and items that change while events wait, or after the log has lost some."""

import sqlite3
from contextlib import closing

import pytest

import armwise
from armwise.service.database import FILE_NAME
from tests.service.servers import Server, eventually, weights


def refusal(response):
    return response.status_code, response.json()["error"]["message"]


def teach(bandit, actions, winner, **request):
    answers = bandit.rank_many([{"actions": actions} | request] * 60)
    bandit.reward_many([{"event_id": one["event_id"], "reward": one["action"] == winner} for one in answers])
    return bandit.end_waits()


def test_after_pruning_only_an_accepted_loss_replaces_the_model(bandit):
    bandit.rank(["a"], event_id="old")
    teach(bandit, ["a", "b"], "a")
    before = weights(bandit.model())
    bandit.configure(retention_events=0)
    eventually(lambda: bandit.reward("old") == "held")
    assert bandit.configure(categorical=["zip"])["model_events"] == 61
    assert weights(bandit.model()) == before
    assert refusal(bandit.send("POST", "/rank", json={"actions": [1], "context": {"zip": 1.5}}))[0] == 400
    status, message = refusal(bandit.send("PUT", json={"policy": "linucb(ridge=2)"}))
    assert (status, "pruned events" in message, bandit.status()["policy"]) == (409, True, "linucb")
    assert bandit.configure(policy="linucb(ridge=2)", accept_loss=True)["model_events"] < 61


def test_categories_that_stored_items_do_not_fit_are_refused(bandit):
    bandit.call("PUT", "/items", {"items": {"a": {"size": 42.5}}})
    status, message = refusal(bandit.send("PUT", json={"categorical": ["size"]}))
    assert (status, "'size'" in message, bandit.status()["categorical"]) == (400, True, [])


def test_a_vector_of_another_length_is_named(bandit):
    bandit.call("PUT", "/items", {"items": {"a": {"text": {"embedding": [0.1, 0.2]}}}})
    _, message = refusal(bandit.send("PUT", "/items", json={"items": {"b": {"text": {"embedding": [1.5, 2, 3]}}}}))
    assert "'text.embedding' has 3 numbers, but had 2" in message


@pytest.mark.parametrize("actions", [[{"id": "a"}, {"id": "b"}], ["a", {"id": "b", "features": {"colour": "blue"}}]])
def test_actions_without_features_have_their_stored_ones(bandit, actions):
    bandit.configure(policy="linucb(scope=global, alpha=0)")
    bandit.call("PUT", "/items", {"items": {"a": {"colour": "red"}, "b": {"colour": "blue"}}})
    teach(bandit, actions, "a")
    assert {max(bandit.rank(one, probabilities=True)["probabilities"]) for one in (actions, ["a", "b"])} == {0.975}


def test_a_replaced_item_keeps_its_place_for_the_holdout(bandit):
    bandit.configure(holdout=1)
    bandit.call("PUT", "/items", {"items": ["a", "b", "c"]})
    for price in range(6):
        bandit.call("PUT", "/items", {"items": {"a": {"price": price}}})
        assert bandit.rank(None)["ranking"] == list(bandit.model().items) == ["a", "b", "c"]


def test_waiting_events_do_not_bring_a_deleted_item_back(bandit):
    for action in ("gone", "back"):
        bandit.reward(bandit.rank([action])["event_id"])
        bandit.call("DELETE", f"/items/{action}")
    bandit.call("PUT", "/items", {"items": ["back"]})
    assert bandit.end_waits()["learned"] == 2
    scores = bandit.model().choose(["gone", "back", "new"]).scores
    assert scores["gone"] == scores["new"] < scores["back"]


def test_a_held_reward_outlives_a_change_of_settings(bandit):
    assert bandit.reward("early", 12.5) == "held"
    assert bandit.send("PUT", json={"policy": "ts"}).status_code == 409
    bandit.configure(aggregation="sum")
    bandit.rank(["a"], event_id="early")
    assert {"learned": 1, "defaulted": 0, "unknown": 0}.items() <= bandit.end_waits().items()


def test_a_default_reward_bars_click_policies_only_once_it_is_used(bandit):
    bandit.configure(default_reward=-0.1)
    bandit.configure(default_reward=0, policy="ts")
    bandit.configure(default_reward=-0.1, policy="linucb")
    bandit.rank()
    bandit.end_waits()
    assert bandit.send("PUT", json={"default_reward": 0, "policy": "ts"}).status_code == 409


def test_a_user_is_not_called_deleted_while_a_reader_keeps_their_bytes(bandit, data):
    bandit.rank(user="kept-by-a-reader")
    with closing(sqlite3.connect(data / FILE_NAME)) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM armwise_events")
        assert refusal(bandit.send("DELETE", "/users/kept-by-a-reader"))[0] == 503
    bandit.call("DELETE", "/users/kept-by-a-reader")
    assert not any(b"kept-by-a-reader" in file.read_bytes() for file in data.iterdir())


@pytest.mark.parametrize("policy", ["auto", "linucb", "adalinucb", "ts"])
def test_a_stray_vector_costs_no_waiting_event_and_locks_nobody_out(bandit, policy):
    bandit.configure(policy=policy)
    for vector in ([1, 2], [0.5] * 9, [0.25] * 9, [3]):
        bandit.rank({"a": {"look": vector}}, context={"taste": vector})
    assert bandit.end_waits()["learned"] == 4
    bandit.rank({"a": {"look": [0.5] * 9}}, context={"taste": [0.5] * 9, "steady": [1, 2]})
    assert bandit.end_waits()["learned"] == 5
    assert refusal(bandit.send("POST", "/rank", json={"actions": ["a"], "context": {"steady": [1]}}))[0] == 400


def test_a_new_policy_keeps_the_order_of_the_items(bandit):
    bandit.call("PUT", "/items", {"items": ["a"]})
    bandit.call("DELETE", "/items/a")
    bandit.call("PUT", "/items", {"items": ["a", "b", "c"]})
    bandit.configure(policy="auto", holdout=1)
    assert bandit.rank(None)["ranking"] == ["a", "b", "c"]


def test_a_deleted_user_is_not_quoted_by_the_features_of_actions(bandit, data):
    bandit.call("PUT", "/items", {"items": {"b": {"subject": "Weekly offers"}}})
    bandit.rank({"a": {"subject": "Hello Ann Example"}}, user="ann")
    bandit.end_waits()
    bandit.call("DELETE", "/users/ann")
    assert not any(b"Ann Example" in file.read_bytes() for file in data.iterdir())
    assert b"subject=Weekly offers" in bandit.send("GET", "/model").content


def test_a_model_file_takes_over_a_bandit_that_was_only_set_up(tmp_path):
    (trained := armwise.Bandit("linucb")).observe("a", 1)
    trained.save(model := tmp_path / "model.armwise")
    with Server("--data", tmp_path / "data") as server:
        server.bandit("default", reward_wait_seconds=60).call("PUT", "/items", {"items": ["a", "b"]})
    with Server("--data", tmp_path / "data", "--model", model) as server:
        bandit = server.bandit("default")
        assert {"reward_wait_seconds": 60, "items": 2, "model_events": 1}.items() <= bandit.status().items()
        assert bandit.send("PUT", json={"policy": "ts"}).status_code == 409
        bandit.configure(policy="ts", accept_loss=True)
        assert bandit.configure(policy="auto")["serving"].startswith("auto")
