"""The calls and the join, against one running server."""

import pytest

import armwise
from armwise.engine.ledger import EARNED, SHOWN
from armwise.policies import as_policy
from tests.service.servers import eventually, weights
from tests.support import EVERY_POLICY, FRIENDS, visits


def totals(model, column=EARNED):
    ledger = model.engine.ledger
    return {action: ledger.totals[row, column] for row, action in ledger.ids.items()}


def visit(bandit, count, seed=0, **more):
    """Rank and reward simulated visits. Returns each one's request, action and reward."""
    some = list(visits(count, seed))
    answers = bandit.rank_many([request | more for request, _ in some])
    played = [
        (request, one["action"], clicks[one["action"]]) for (request, clicks), one in zip(some, answers, strict=True)
    ]
    clicked = [one["event_id"] for one, (_, _, click) in zip(answers, played, strict=True) if click]
    bandit.reward_many([{"event_id": event_id, "reward": 1} for event_id in reversed(clicked)])
    return played


def taught(policy, played):
    twin = armwise.Bandit(policy)
    for request, action, reward in played:
        twin.observe(action, reward, request["context"], user=request["user"], features=request["actions"][action])
    return twin


def test_default_exists_from_the_start(server):
    status = server.bandit("default").status()
    assert (status["policy"], status["reward_wait_seconds"], status["default_reward"]) == ("auto", 600, 0)
    assert server.http.get("/v1/bandits/absent").status_code == 404
    assert server.http.post("/v1/bandits/absent/rank", json={"actions": [1]}).status_code == 404


@pytest.mark.parametrize(
    "actions", [[1, 2, 3], {"1": {"x": 1}, "2": [], "3": None}, [{"id": 1, "features": [1]}, 2, 3]]
)
def test_rank_takes_every_form_of_actions(bandit, actions):
    answer = bandit.rank(actions, exclude=[2], probabilities=True)
    assert sorted(map(str, answer["ranking"])) == ["1", "3"]
    assert (answer["action"], answer["probability"]) == (answer["ranking"][0], answer["probabilities"][0])
    assert sum(answer["probabilities"]) == pytest.approx(1)


def test_events_are_learned_in_order_once_their_wait_ends(bandit):
    played = visit(bandit, 200)
    assert (bandit.status()["pending"], bandit.model().events) == (200, 0)
    status = bandit.end_waits()
    assert (status["learned"], status["defaulted"]) == (200, sum(not reward for _, _, reward in played))
    assert weights(bandit.model()) == weights(taught("linucb", played))


def test_the_wait_ends_by_itself(bandit):
    bandit.configure(reward_wait_seconds=0.3, default_reward=-0.5)
    bandit.rank(["a"])
    bandit.wait_for(pending=0, learned=1, defaulted=1)
    assert totals(bandit.model()) == {"a": -0.5}


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_every_policy_learns_and_keeps_the_floor(server, policy):
    bandit = server.bandit("every", policy=policy, floor=0.2, graph=FRIENDS if as_policy(policy).needs_graph else None)
    try:
        visit(bandit, 30)
        bandit.rank(k=2)
        assert bandit.end_waits()["learned"] == 31
        assert min(bandit.rank(**next(visits(1))[0], probabilities=True)["probabilities"]) >= 0.2 / 4 - 1e-9
    finally:
        bandit.send("DELETE")


def test_an_ensemble_learns_from_its_own_advice(bandit):
    bandit.configure(policy="hyperts(random, linucb)")
    before = weights(bandit.model())
    visit(bandit, 50)
    bandit.end_waits()
    assert any(name.startswith("mixer.") and before[name] != after for name, after in weights(bandit.model()).items())


def test_a_repeated_event_id_gets_the_same_answer(bandit):
    first = bandit.rank(list(range(50)), event_id="e", context={"x": 1, "y": 2})
    assert bandit.rank(list(range(50)), context={"y": 2, "x": 1}, event_id="e") == first
    assert bandit.send("POST", "/rank", json={"actions": [1], "event_id": "e"}).status_code == 409
    assert bandit.status()["decisions"] == 1


def test_a_repeat_is_answered_even_if_it_could_no_longer_be_decided(bandit):
    bandit.call("PUT", "/items", {"items": ["a"]})
    first = bandit.rank(None, event_id="e")
    bandit.call("DELETE", "/items/a")
    assert bandit.rank(None, event_id="e") == first
    assert bandit.send("POST", "/rank", json={"event_id": "new"}).status_code == 400


def test_retried_early_late_and_unknown_rewards(bandit):
    assert [bandit.reward("early", 2), bandit.reward("early", 2), bandit.reward("never")] == [
        "held",
        "duplicate",
        "held",
    ]
    for event_id in ("early", "usual", "slow"):
        bandit.rank([event_id], event_id=event_id)
    assert [bandit.reward("usual", amount) for amount in (3, 3, 3, 9)] == ["accepted", *["duplicate"] * 3]
    bandit.end_waits()
    assert [bandit.reward("slow"), bandit.reward("slow"), bandit.reward("early", 2)] == [
        "late",
        "duplicate",
        "duplicate",
    ]
    bandit.wait_for(learned=3, defaulted=1, late=1, duplicate=6, unknown=1)
    assert totals(bandit.model()) == {"early": 2, "usual": 3, "slow": 0}


def test_sum_tells_a_retry_from_a_second_purchase(bandit):
    bandit.configure(aggregation="sum")
    event_id = bandit.rank(["a"])["event_id"]
    assert [bandit.reward(event_id, 5, reward_id=order) for order in "xxy"] == ["accepted", "duplicate", "accepted"]
    assert "reward_id" in bandit.send("POST", "/reward", json={"event_id": event_id, "reward": 1}).text
    bandit.end_waits()
    assert totals(bandit.model()) == {"a": 10}


def test_without_a_default_unrewarded_events_are_not_learned(bandit):
    bandit.configure(default_reward=None)
    bandit.reward(bandit.rank(["a"])["event_id"], 0)
    bandit.rank(["b"])
    status = bandit.end_waits()
    assert (status["learned"], status["skipped"], totals(bandit.model(), SHOWN)) == (1, 1, {"a": 1})


def test_a_slate_is_rewarded_by_action(bandit):
    answer = bandit.rank(k=2)
    assert (answer["actions"], len(answer["slot_probabilities"])) == (answer["ranking"][:2], 2)
    for wrong in ({}, {"action": answer["ranking"][2]}):
        assert (
            bandit.send("POST", "/reward", json={"event_id": answer["event_id"], "reward": 1} | wrong).status_code
            == 400
        )
    bandit.reward(answer["event_id"], 4, action=answer["actions"][1])
    bandit.end_waits()
    assert totals(bandit.model()) == dict(zip(answer["actions"], (0, 4), strict=True))


def test_rewards_that_the_policy_cannot_learn_are_refused(bandit):
    bandit.configure(policy="beta_ts", aggregation="sum")
    bandit.rank(event_id="e")
    for event_id in ("e", "held"):
        rewards = [
            {"event_id": event_id, "reward": amount, "reward_id": str(n)} for n, amount in enumerate((0.5, 1, 1))
        ]
        assert [bandit.send("POST", "/reward", json=one).status_code for one in rewards] == [400, 200, 400]
    assert bandit.send("PUT", json={"default_reward": 0.5}).status_code == 400
    bandit.configure(policy="linucb")
    bandit.reward("e", 12.5, reward_id="z")
    assert bandit.send("PUT", json={"policy": "beta_ts"}).status_code == 409


def test_an_event_that_cannot_be_learned_is_passed(bandit):
    for size in (1, 1.5, 2):
        bandit.rank(context={"size": size})
    bandit.configure(categorical=["size"])
    status = bandit.end_waits()
    assert (status["learned"], status["skipped"], status["unlearnable"]) == (2, 1, 1)


def test_a_batch_is_taken_whole_or_not_at_all(bandit):
    bandit.rank(event_id="taken")
    fine = {"actions": ["a"], "event_id": "new"}
    for wrong, status in (({"actions": []}, 400), ({"actions": ["z"], "event_id": "taken"}, 409)):
        assert bandit.send("POST", "/rank/batch", json={"requests": [fine, wrong]}).status_code == status
    rewards = [{"event_id": name, "reward": 1} for name in ("taken", "unknown")]
    wrong = {"event_id": "taken", "reward": 1, "action": "z"}
    assert bandit.send("POST", "/reward/batch", json={"requests": [*rewards, wrong]}).status_code == 400
    bandit.wait_for(decisions=1, unknown=0)
    assert bandit.reward_many(rewards) == ["accepted", "held"]


@pytest.mark.parametrize("faulty", [{"actions": 3}, {"actions": ["a", "a"]}, {"actions": [], "event_id": "named"}])
def test_a_batch_names_its_faulty_request(bandit, faulty):
    requests = [{"actions": ["a", "b"]}] * 130 + [faulty, {"actions": ["a"]}]
    response = bandit.send("POST", "/rank/batch", json={"requests": requests})
    assert response.status_code == 400
    assert response.json()["error"]["message"].startswith("requests[130]: ")


def test_json_as_libraries_write_it(server, bandit):
    assert bandit.configure(policy=None, holdout=None, default_reward=None)["default_reward"] is None
    answer = bandit.rank(event_id=1001, k=None, deferred=None, probabilities=None, context=None)
    assert bandit.rank(event_id="1001", k=1, deferred=False) == answer
    assert [bandit.reward(1001, True, reward_id=7), bandit.reward("1001", 1, reward_id="7")] == [
        "accepted",
        "duplicate",
    ]
    assert bandit.send("POST", "/rank", content=b'\xef\xbb\xbf{"actions": ["a"]}').json()["action"] == "a"
    assert '"age": NaN' in bandit.send("POST", "/rank", content='{"context": {"age": NaN}}').json()["error"]["message"]
    assert server.http.head("/health").status_code == 200


def test_a_batch_names_its_faulty_reward(bandit):
    bandit.configure(policy="ts")
    requests = [{"event_id": "a", "reward": 1}, {"event_id": "b", "reward": 2}]
    assert "requests[1]: " in bandit.send("POST", "/reward/batch", json={"requests": requests}).text


def test_stored_items(bandit):
    items = {"a/1": {"size": [1, 0]}, "b": {"size": [0, 1]}}
    assert bandit.call("PUT", "/items", {"items": items})["items"] == 2
    assert bandit.send("PUT", "/items", json={"items": {"c": {"size": [1]}}}).status_code == 400
    answer = bandit.rank(None)
    assert sorted(answer["ranking"]) == sorted(items)
    bandit.reward(answer["event_id"])
    bandit.call("PUT", "/items", {"items": {answer["action"]: {"size": [5, 5]}}})
    bandit.end_waits()
    played = [({"actions": items, "context": None, "user": None}, answer["action"], 1)]
    assert bandit.model().choose(items).scores == pytest.approx(taught("linucb", played).choose(items).scores)
    bandit.call("DELETE", "/items/a%2F1")
    assert bandit.rank(None)["ranking"] == ["b"]


def test_a_new_policy_is_trained_from_the_log(bandit):
    played = visit(bandit, 300)
    bandit.end_waits()
    played += visit(bandit, 50, seed=1)
    assert bandit.configure(policy="linucb(ridge=5)")["serving"] == "linucb(ridge=5.0, floor=0.05)"
    assert bandit.end_waits()["learned"] == 350
    assert weights(bandit.model()) == weights(taught("linucb(ridge=5)", played))


def test_retention_prunes_the_log_and_settings_keep_what_it_taught(bandit):
    bandit.rank(["a"], event_id="old")
    visit(bandit, 100)
    bandit.end_waits()
    before = weights(bandit.model())
    bandit.configure(retention_events=0)
    eventually(lambda: bandit.reward("old") == "held")
    status = bandit.configure(policy="lints(alpha=0.3)", floor=0.5, holdout=0.2, aggregation="sum")
    assert (status["serving"], status["learned"]) == ("lints(alpha=0.3, floor=0.5)", 101)
    assert weights(bandit.model()) == before


def test_deleting_a_user_leaves_no_trace(bandit, data):
    bandit.configure(policy="linucb(scope=user)")
    items, secret = {"a": [1.0], "b": [-1.0]}, {"address": "12-rue-secrete"}
    for user in ("ann/secret", "bob"):
        bandit.reward(bandit.rank(items, user=user)["event_id"])
    bandit.rank(items, user="ann/secret", context={"mail": "ann@learned.example"})
    bandit.end_waits()
    bandit.rank(items, user="ann/secret", context=secret)
    assert bandit.call("DELETE", "/users/ann%2Fsecret") == {"events_deleted": 3}
    for policy in ("linucb(scope=user)", "linucb(scope=user, ridge=2)"):
        bandit.configure(policy=policy)
        bandit.end_waits()
        ann, bob, stranger = (bandit.model().choose(items, user=user).scores for user in ("ann/secret", "bob", "new"))
        assert ann == stranger != bob
    stored = b"".join(file.read_bytes() for file in data.iterdir())
    assert not [text for text in (b"ann/secret", b"12-rue-secrete", b"ann@learned") if text in stored]


def test_the_holdout_is_stable_and_stays_on_the_first_listed_action(bandit):
    bandit.configure(holdout=0.1)
    requests = [{"actions": ["x", "c", "a", "b"], "exclude": ["x"], "user": user} for user in range(1000)]
    first, second = (
        {user: one for user, one in enumerate(bandit.rank_many(requests)) if "holdout" in one} for _ in "12"
    )
    assert first.keys() == second.keys()
    assert 70 < len(first) < 130
    assert {(one["action"], one["probability"]) for one in first.values()} == {("c", 1)}
    assert bandit.end_waits()["learned"] == 2000


def test_openapi_health_and_metrics(server, bandit):
    bandit.rank()
    document = server.http.get("/openapi.json").json()
    schema = document["paths"]["/v1/bandits/{name}/rank"]["post"]["requestBody"]["content"]["application/json"][
        "schema"
    ]
    assert "event_id" in document["components"]["schemas"][schema["$ref"].split("/")[-1]]["properties"]
    assert server.http.get("/health").json() == {"status": "ok"}
    eventually(lambda: f'armwise_pending{{bandit="{bandit.name}"}} 1.0' in server.http.get("/metrics").text)
    assert 'armwise_call_seconds_count{call="rank",status="200"}' in server.http.get("/metrics").text
