"""`Bandit` and `Decision`, whatever the policy."""

import copy
import enum
import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from safetensors.numpy import save_file

import armwise
from armwise.policies import as_policy
from tests.support import learned_state, play, view, visits

VECTORS = np.random.default_rng(0).normal(size=(4, 3))


class Loyal(armwise.PythonPolicy):
    def __init__(self):
        self.favourite, self.lessons = None, []

    def probabilities(self, actions, context, user):
        return [
            float(action == self.favourite) if self.favourite in actions else 1 / len(actions) for action in actions
        ]

    def learn(self, action, features, reward, context, user):
        self.favourite = action if reward else None
        self.lessons.append([features, context])


@pytest.mark.parametrize("policy", ["auto", "linucb(scope=global)"])
def test_every_form_of_actions_gives_the_same_scores(policy):
    def scores(actions, stored=None):
        bandit = armwise.Bandit(policy, seed=0)
        if stored is not None:
            bandit.set_items(stored)
        for step in range(20):
            bandit.learn(bandit.choose(actions), step % 3 == 0)
        return list(bandit.choose(actions).scores.values())

    wanted = pytest.approx(scores(VECTORS))
    assert scores(np.asfortranarray(VECTORS)) == wanted
    assert scores(dict(enumerate(VECTORS))) == wanted
    assert scores(dict(enumerate(VECTORS.tolist()))) == wanted
    assert scores(None, VECTORS) == wanted
    assert scores(range(4), dict(enumerate(VECTORS))) == wanted
    assert scores(np.array(["0", "1", "2", "3"]), VECTORS) == wanted


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, lambda columns: pd.DataFrame(columns).set_index("id")])
def test_items_from_a_table(frame):
    bandit = armwise.Bandit("linucb(scope=global)", seed=0)
    bandit.set_items(frame({"id": [7, 8], "price": [1.0, 2.0], "kind": ["x", None]}))
    bandit.observe("other", 1, features={"kind": "x"})
    assert bandit.choose().scores == pytest.approx({7: 0.5, 8: 0})


def test_stored_items_can_be_replaced_removed_and_saved(tmp_path):
    bandit = armwise.Bandit("linucb(scope=global, alpha=0)", seed=0)
    bandit.observe("other", 1, features={"price": 1})
    bandit.set_items({"a": {"price": 1}, "b": {"price": 2}, "c": {"price": 3}})
    decision = bandit.choose()
    for price in range(20):
        bandit.set_items({"c": {"price": -price}})
    bandit.remove_items(["a"])
    with pytest.raises(ValueError, match="'price'"):
        bandit.set_items({"b": {"price": 9}, "d": {"price": np.nan}})
    bandit.learn(decision, 3)  # by the price that c had then
    bandit.save(tmp_path / "model")
    assert armwise.load(tmp_path / "model").choose().scores == pytest.approx({"b": 20 / 11, "c": -190 / 11})


@pytest.mark.parametrize("actions", [["a", "b"], VECTORS, {"a": None, "b": None}, None], ids=range(4))
def test_recommending_between_two_calls_leaves_their_candidates_alone(actions):
    bandit = armwise.Bandit("ucb1(alpha=0)", seed=0)
    bandit.set_items(["a", "b"])
    bandit.observe("b", 1)
    bandit.observe(1, 1)
    before = bandit.choose(actions).scores
    bandit.recommend(pl.DataFrame({"age": [1.0], "offered": [["x"]]}), candidates="offered")
    assert bandit.choose(actions).scores == before


def test_ids_come_back_as_given_and_1_is_one_action():
    bandit = armwise.Bandit("ucb1(alpha=0)", seed=0)
    bandit.observe("1", 0.5)
    assert bandit.choose([1, "x"]).scores == {1: 0.5, "x": 0}
    assert bandit.choose(VECTORS, exclude=["0", 1, 3]).ranking == [2]


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda bandit: bandit.choose([]), "between 1 and"),
        (lambda bandit: bandit.choose(), "set_items"),
        (lambda bandit: bandit.choose("abc"), "not a str"),
        (lambda bandit: bandit.choose([1, "1"]), "listed twice"),
        (lambda bandit: bandit.choose([1.5]), "strings or integers"),
        (lambda bandit: bandit.choose([{"id": 1}]), "strings or integers"),
        (lambda bandit: bandit.choose(["a"], user=2.5), "strings or integers"),
        (lambda bandit: bandit.choose(["a"], k=0), "k must be"),
        (lambda bandit: bandit.choose(np.array([[np.nan]])), "NaN"),
        (lambda bandit: bandit.learn("a", 1), "use observe"),
        (lambda bandit: bandit.learn(bandit.choose(["a"]), "1"), "finite number"),
        (lambda bandit: bandit.learn(bandit.choose(["a"]), None), "finite number"),
        (lambda bandit: bandit.learn(bandit.choose(["a", "b"], k=2), 1), "which action earned it"),
        (lambda bandit: bandit.learn(bandit.choose(["a", "b"], k=2), {"a": 1, "z": 1}), "'z' was not shown"),
        (lambda bandit: armwise.Decision.from_json('{"id": 1}'), "not a decision"),
    ],
    ids=range(15),
)
def test_mistakes_are_named_and_change_nothing(call, complaint):
    bandit = armwise.Bandit(seed=0)
    play(bandit, visits(10))
    before = view(bandit)
    with pytest.raises(ValueError, match=complaint):
        call(bandit)
    assert view(bandit) == before


def test_a_decision_is_learned_once_by_each_bandit():
    bandit, shadow = armwise.Bandit(seed=0), armwise.Bandit("linucb")
    decision = bandit.choose(["a", "b"])
    bandit.learn(decision, 1)
    shadow.learn(decision, 1)
    for retry in (decision, armwise.Decision.from_json(decision.to_json()), pickle.loads(pickle.dumps(decision))):
        with pytest.raises(ValueError, match="learned already"):
            bandit.learn(retry, 1)
    assert (bandit.events, shadow.events) == (1, 1)


def test_a_decision_survives_json_and_later_learning():
    bandit = armwise.Bandit("lints", seed=0)
    page, twin = bandit.choose(VECTORS, {"tags": ["x"]}, user=4, k=2), copy.deepcopy(bandit)
    restored = armwise.Decision.from_json(page.to_json())
    bandit.learn(page, {page.actions[1]: 1})
    twin.learn(restored, {str(page.actions[1]): 1})
    for name in ("id", "actions", "ranking", "probability", "slot_probabilities", "probabilities", "scores"):
        assert getattr(restored, name) == getattr(page, name)
    assert learned_state(twin) == learned_state(bandit)


@pytest.mark.parametrize("policy", ["auto", "linucb", "beta_ts", "ucb1"])
def test_the_slot_effect_stays_out_of_the_ranking(policy):
    """The better action is mostly shown where few look."""
    bandit, generator = armwise.Bandit(policy, seed=0), np.random.default_rng(0)
    for _ in range(4000):
        for slot, action in enumerate(("poor", "good") if generator.random() < 0.8 else ("good", "poor")):
            chance = {"good": 0.6, "poor": 0.4}[action] * (1, 0.25)[slot]
            bandit.observe(action, generator.random() < chance, position=slot + 1)
    assert bandit.choose(["good", "poor"]).scores == pytest.approx({"good": 0.6, "poor": 0.4}, abs=0.1)


def test_learning_clicks_only_is_warned_of():
    bandit = armwise.Bandit(seed=0)
    with pytest.warns(UserWarning, match="every reward so far"):
        [bandit.learn(bandit.choose(["a", "b"]), 1) for _ in range(50)]


@pytest.mark.parametrize("text", ["linucb(alpha=0.3, ridge=0.3, scope=global)", "fixed(action='a b', floor=0.1)"])
def test_policy_text_reads_back(text):
    assert repr(as_policy(text)) == text


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("linucbb", "did you mean linucb"),
        ("linucb(alfa=1)", "did you mean alpha"),
        ("linucb(ridge=0)", "ridge must be above 0"),
        ("linucb(scope=shop)", "one of action, user"),
        ("linucb(alpha=high)", "finite number"),
        (f"linucb(alpha={10**400})", "finite number"),
        ("linucb(alpha=__import__('os').getpid())", "cannot read"),
        ("linucb(", "cannot read"),
        ("fixed", "needs action"),
        ("random(floor=2)", "between 0 and 1"),
        ("linucb(scope=cluster)", "graph="),
        ("(" * 5000, "limited"),
    ],
    ids=range(12),
)
def test_bad_policy_text(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        armwise.Bandit(text)


def test_a_python_policy_sees_the_same_everywhere_and_is_saved(tmp_path):
    bandit = armwise.Bandit(Loyal(), seed=0)
    bandit.learn(bandit.choose({"a": {"price": 2}}, {"country": "FR"}), 1)
    bandit.save(tmp_path / "model")
    with pytest.raises(ValueError, match="pass one as policy="):
        armwise.load(tmp_path / "model")
    for twin in (armwise.load(tmp_path / "model", policy=Loyal()), copy.deepcopy(bandit)):
        assert twin.choose(["b", "a"]).probabilities == {"b": 0, "a": 1}
        assert twin.engine.models[0].script.lessons == [[{"price": 2}, {"country=FR": 1}]]
    (run,) = armwise.simulate(armwise.worlds.NewsSite(50), Loyal(), runs=1, keep_bandits=True).runs["Loyal"]
    assert {"words", "age"} <= {name for features in run.bandit.engine.models[0].script.lessons[0] for name in features}


def test_a_python_policy_must_return_probabilities():
    class Wrong(armwise.PythonPolicy):
        def probabilities(self, actions, context, user):
            return "a"

    with pytest.raises(ValueError, match=r"Wrong\.probabilities must return a list of 2"):
        armwise.Bandit(Wrong()).choose(["a", "b"])


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "cut short"),
        (lambda path: path.write_bytes(b""), "not an armwise model"),
        (lambda path: path.write_bytes(pickle.dumps([1])), "not an armwise model"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9] + b"\xff" * 9), "damaged"),
        (lambda path: save_file({"w": np.ones(2)}, path), "not an armwise model"),
        (lambda path: save_file({"w": np.ones(2)}, path, {"armwise": "99"}), "upgrade armwise"),
    ],
    ids=range(6),
)
def test_a_spoiled_file_gives_a_clear_error(spoil, complaint, tmp_path):
    armwise.Bandit().save(tmp_path / "model")
    spoil(tmp_path / "model")
    with pytest.raises(ValueError, match=complaint):
        armwise.load(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    armwise.Bandit("random").save(tmp_path / "model")
    policy = Loyal()
    policy.favourite = object()
    with pytest.raises(ValueError, match="saved as JSON"):
        armwise.Bandit(policy).save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert repr(armwise.load(tmp_path / "model").policy) == "random"


def test_enums_and_uuids_are_the_ids_that_they_stand_for():
    colour, key = enum.Enum("Colour", {"RED": "red"}).RED, uuid.UUID(int=7)
    bandit, twin = armwise.Bandit("linucb(scope=user)", seed=0), armwise.Bandit("linucb(scope=user)", seed=0)
    for one, ids in ((bandit, [colour, key]), (twin, ["red", str(key)])):
        one.set_items({ids[0]: {"size": 2}})
        one.learn(one.choose(ids, user=ids[1], k=2), {ids[0]: 1})
    assert bandit.choose(user=key).scores == twin.choose(user=str(key)).scores != {"red": 0}
    assert bandit.explain().actions.equals(twin.explain().actions)
    bandit.forget_user(key)
    assert bandit.choose(user=key).scores == {"red": 0}
    bandit.remove_items(colour)
    assert not bandit.items
