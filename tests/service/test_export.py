"""What `armwise export` writes, and that the other commands read it."""

import json

import polars as pl
import pytest

import armwise
from armwise.cli import app
from tests.service.test_calls import visit


def export(bandit, data, path, *more):
    app(["export", str(path), "--data", str(data), "--bandit", bandit.name, *more], standalone_mode=False)
    return path


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "csv"])
def test_evaluate_and_fit_read_an_export(bandit, data, tmp_path, ending):
    bandit.configure(policy="linucb(floor=1)")
    played = visit(bandit, 400)
    bandit.end_waits()
    bandit.rank()
    path = export(bandit, data, tmp_path / f"log.{ending}")

    twin, request = armwise.Bandit("linucb"), played[0][0]
    twin.fit(path)
    assert twin.events == 400
    assert twin.choose(**request).scores == pytest.approx(bandit.model().choose(**request).scores)
    evaluation, earned = armwise.evaluate(path, ["random"]).to_dict(), sum(reward for _, _, reward in played) / 400
    assert (evaluation["events"], evaluation["probabilities"]) == (400, "logged")
    assert evaluation["results"][0]["value"] == pytest.approx(earned, abs=0.05)


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "csv"])
def test_numbers_that_are_categories_stay_so(bandit, data, tmp_path, ending):
    bandit.configure(policy="linucb(floor=1)", categorical=["shop.zip", "brand"])
    actions = {"a": {"brand": 7}, "b": {"brand": 90}}
    contexts = [{"shop": {"zip": code}} for code in (75001, 10115, 94103)]
    answers = bandit.rank_many([{"actions": actions, "context": context} for context in contexts] * 20)
    bandit.reward_many([{"event_id": answer["event_id"], "reward": 1} for answer in answers[::2] + answers[3::6]])
    bandit.end_waits()
    twin, served = armwise.Bandit("linucb").fit(export(bandit, data, tmp_path / f"log.{ending}")), bandit.model()
    for context in contexts:
        assert twin.choose(actions, context).scores == pytest.approx(served.choose(actions, context).scores)


def test_a_broken_list_of_categories_is_named():
    log = pl.DataFrame({"action": ["a", "b"], "reward": [0, 1], "armwise_categorical": ['["zip"]', "zip"]})
    with pytest.raises(ValueError, match=r"row 2.*no list"):
        armwise.Bandit().fit(log)
    assert armwise.Bandit().fit(log, ignore=["armwise_categorical"]).events == 2


def test_slates_the_holdout_and_formulas(bandit, data, tmp_path):
    answer = bandit.rank(["=1+1", "b", "c", "d"], k=2, exclude=["d"], context={"page": {"kind": "home"}}, user=7)
    first, second = answer["actions"]
    bandit.reward(answer["event_id"], 2.5, action=second)
    bandit.configure(holdout=1)
    bandit.rank(["=1+1", "b"])
    bandit.end_waits()

    rows = [json.loads(line) for line in export(bandit, data, tmp_path / "log.jsonl").read_text().splitlines()]
    assert [(row["action"], row["position"], row["reward"]) for row in rows] == [(first, 1, 0), (second, 2, 2.5)]
    assert [row["probability"] for row in rows] == answer["slot_probabilities"]
    assert rows[0]["candidates"] == ["=1+1", "b", "c"]
    assert rows[1]["candidates"] == [action for action in rows[0]["candidates"] if action != first]
    assert (rows[0]["user"], rows[0]["context"]) == ("7", {"page": {"kind": "home"}})
    assert pl.read_csv(export(bandit, data, tmp_path / "held.csv", "--holdout"))["action"].to_list() == ["'=1+1"]


def test_mistakes_are_named(server, data, tmp_path):
    with pytest.raises(ValueError, match="no bandit 'absent'"):
        export(server.bandit("absent"), data, tmp_path / "log.csv")
    with pytest.raises(ValueError, match="holds no armwise data"):
        export(server.bandit("default"), tmp_path, tmp_path / "log.csv")
    assert not list(tmp_path.iterdir())


def test_context_keys_may_have_the_names_of_columns_and_actions_may_look_like_floats(bandit, data, tmp_path):
    actions, contexts = ["1.0", "2.0"], [{"position": place, "timestamp": place} for place in ("top", "side")]
    answers = bandit.rank_many([{"actions": actions, "context": context} for context in contexts] * 10)
    bandit.reward_many([{"event_id": answer["event_id"], "reward": 1} for answer in answers[::2]])
    bandit.end_waits()
    path, served = export(bandit, data, tmp_path / "log.csv"), bandit.model()
    twin = armwise.Bandit("linucb").fit(path)
    assert twin.choose(actions, contexts[0]).scores == pytest.approx(served.choose(actions, contexts[0]).scores)
    assert dict(twin.open_log(path).reading)["position"] == "position"


def test_slates_are_evaluated_by_their_first_slots(bandit, data, tmp_path):
    bandit.configure(policy="random")
    answers = bandit.rank_many([{"actions": list("abcd"), "k": 3}] * 600)
    paid = [answer["event_id"] for answer in answers if "a" in answer["actions"]]
    bandit.reward_many([{"event_id": event_id, "reward": 1, "action": "a"} for event_id in paid])
    bandit.end_waits()
    evaluation = armwise.evaluate(export(bandit, data, tmp_path / "log.parquet"), ["fixed(action=a)", "random"])
    values = {(row["policy"], row["estimator"]): row["value"] for row in evaluation.table.to_dicts()}
    assert values["fixed(action=a)", "snips"] == pytest.approx(1)
    assert values["random", "snips"] == pytest.approx(sum(answer["action"] == "a" for answer in answers) / 600)
    assert "Only first positions are scored" in " ".join(evaluation.notes)
