import json

import numpy as np
import pytest

import armwise
from armwise.cli import main
from tests.support import EVERY_POLICY, make, play, view, visits


@pytest.fixture(scope="module")
def shop():
    """Simulated: the French like wine, the old like tea, and nobody likes high prices."""
    bandit, generator = armwise.Bandit(seed=0), np.random.default_rng(0)
    for _ in range(4000):
        action, country = generator.choice(["wine", "tea", "soda"]), generator.choice(["FR", "US", "JP"])
        age, price = generator.uniform(20, 80), generator.uniform(1, 9)
        chance = 0.35 + 0.4 * (action == "wine" and country == "FR") + (action == "tea") * (age - 50) / 150 - price / 60
        context = {"country": country, "age": age, "noise": generator.normal()}
        bandit.observe(action, generator.random() < chance, context, features={"price": price})
    return bandit


def test_actions_have_counts_and_intervals_that_hold_the_truth(shop):
    actions = {row["action"]: row for row in shop.explain().actions.to_dicts()}
    assert sum(row["shown"] for row in actions.values()) == 4000
    for action, truth in {"wine": 0.4, "tea": 0.2667, "soda": 0.2667}.items():
        assert actions[action]["low"] < truth < actions[action]["high"] < actions[action]["low"] + 0.06


def test_the_features_that_matter_are_named_with_their_signs(shop):
    strongest = {action: (feature, effect) for action, feature, effect, _ in shop.explain(top=1).features.iter_rows()}
    assert {action: (strongest[action][0], strongest[action][1] > 0) for action in ("wine", "tea", None)} == {
        "wine": ("country=FR", True),
        "tea": ("age", True),
        None: ("price", False),
    }


def test_a_decision_is_explained_by_its_own_inputs(shop):
    decision = shop.choose({"wine": {"price": 5}, "soda": {"price": 5}}, {"country": "FR", "age": 50})
    explanation = shop.explain(armwise.Decision.from_json(decision.to_json()))
    assert "wine had the highest expected reward" in explanation.verdict
    assert explanation.candidates["action"].to_list() == ["wine", "soda"]
    assert explanation.reasons.row(0)[:2] == ("wine", "country=FR")


def test_a_linear_model_is_explained_by_its_weights():
    bandit, generator = armwise.Bandit("linucb(ridge=1e-6)", seed=0), np.random.default_rng(0)
    for x, y, price, size in generator.normal(size=(40, 4)):
        bandit.observe("a", 3 * x - y + 2 * price + size / 2, {"x": x, "y": y}, features={"price": price, "size": size})
    explanation = bandit.explain(bandit.choose({"a": {"price": 2.0, "size": 1.0}}, {"x": 0.5, "y": 2.0}), top=4)
    assert dict(explanation.features.filter(action="a")["feature", "effect"].rows()) == pytest.approx({"x": 3, "y": -1})
    added = {"item price": 4, "y": -2, "x": 1.5, "item size": 0.5}
    assert dict(explanation.reasons["feature", "effect"].rows()) == pytest.approx(added)


@pytest.mark.parametrize("policy", EVERY_POLICY)
def test_every_policy_explains_itself_and_stays_unchanged(policy):
    bandit = make(policy)
    assert bandit.explain().verdict == "Nothing has been learned yet."
    decision, before = play(bandit, visits(30))[-1], view(bandit)
    explanation = bandit.explain(decision)
    assert explanation.actions["shown"].sum() == 30
    assert "Actions" in repr(explanation)
    assert view(bandit) == before


def test_an_ensemble_lists_its_members():
    bandit = make("hypertsfb(linucb, random)")
    play(bandit, visits(1500))
    members = bandit.explain().members
    assert members["member"].to_list() == ["linucb", "random"]
    assert members["share"].sum() == pytest.approx(1)
    assert members["estimated_reward"][0] > members["estimated_reward"][1]


def test_the_command_draws_a_filter_and_keeps_ids_as_text(tmp_path, capsys):
    bandit = make("adalinucb")
    play(bandit, visits(60))
    bandit.observe("<script>alert(1)</script>", 1, user=3)
    bandit.save(tmp_path / "model")
    with pytest.raises(SystemExit, match="0"):
        main(["explain", str(tmp_path / "model"), "--user", "3", "--json", "--report", str(tmp_path / "page.html")])
    assert json.loads(capsys.readouterr().out)["filter"][0]["feature"] == "price"
    page = (tmp_path / "page.html").read_text()
    assert "Preference filter" in page
    assert "<script>alert" not in page
    with pytest.raises(SystemExit, match="2"):
        main(["explain", str(tmp_path / "model"), "--user", "stranger"])
