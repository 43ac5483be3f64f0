"""The routes that `recommend` takes for many rows or many places. The logs are simulated."""

import numpy as np
import polars as pl
import pytest

import armwise
from armwise.data import recommendations


def simulated(rows, actions=12):
    generator = np.random.default_rng(0)
    shown, age = generator.integers(actions, size=rows), generator.normal(size=rows)
    context = {"age": age, "time": 1.7e9 + 1e7 * generator.random(rows), "city": generator.choice(list("xyz"), rows)}
    return pl.DataFrame({"action": shown, "reward": generator.random(rows) < 0.3 + 0.1 * age * np.cos(shown)}), context


@pytest.mark.parametrize("policy", ["linucb", "lints(scope=global)", "hyperts(linucb, linucb(ridge=9))", "auto"])
def test_many_rows_get_the_scores_of_choose(policy, monkeypatch):
    monkeypatch.setattr(recommendations, "_PLACES_AT_ONCE", 100)
    monkeypatch.setattr(recommendations, "_SCORES_AT_ONCE", 100)
    log, context = simulated(300)
    visits = pl.DataFrame(context).rename({"time": "joined"})
    bandit = armwise.Bandit(policy, seed=0).fit(log.hstack(visits))
    picks = bandit.recommend(visits.head(60), k=4)
    assert picks.select("row", "rank").rows() == [(row, rank) for row in range(1, 61) for rank in range(1, 5)]
    for row, visit in enumerate(visits.head(60).to_dicts(), 1):
        scores, own = bandit.choose(list(range(12)), visit).scores, picks.filter(row=row)
        assert own["score"].to_list() == pytest.approx(sorted(scores.values(), reverse=True)[:4], abs=1e-6)
        assert own["score"].to_list() == pytest.approx([scores[action] for action in own["action"]], abs=1e-6)


@pytest.mark.parametrize("k", [1, 2, 7, 64, 500])
def test_any_number_of_places_is_sorted_and_equals_keep_their_order(k):
    prices = np.random.default_rng(k).integers(9, size=100)
    bandit = armwise.Bandit("linucb(scope=global, intercept=false)", seed=0)
    bandit.set_items({item: {"price": float(price)} for item, price in enumerate(prices)})
    bandit.observe("sold out", 1.0, features={"price": 1.0})
    picks = bandit.recommend(pl.DataFrame({"user": ["ana"]}), k=k)
    assert picks["action"].to_list() == np.argsort(-prices, kind="stable")[:k].tolist()


def test_two_columns_that_could_both_be_a_feature_are_left_out_with_a_warning():
    log, context = simulated(50)
    bandit = armwise.Bandit("linucb", seed=0).fit(log.with_columns(age=context["age"]))
    with pytest.warns(UserWarning, match="lacks context that the model learned from: age"):
        assert len(bandit.recommend(pl.DataFrame({"Age": [1.0], "AGE": [2.0]}))) == 5


def test_a_model_that_forgot_its_contexts_values_recommends_as_before():
    bandit, table = armwise.Bandit("linucb", seed=0), pl.DataFrame({"country": ["FR", "US"], "age": [31, 52]})
    for action, row in zip("ab", table.to_dicts(), strict=True):
        bandit.observe(action, 1, row)
    before = bandit.recommend(table)
    for _ in range(2):
        bandit.engine.encoder.names.forget_values(np.zeros(0, np.int64))
    assert bandit.recommend(table).equals(before)
    assert set(bandit.explain().features["feature"]) == {"age"}
    bandit.observe("a", 1, {"country": "FR"})
    assert set(bandit.explain().features["feature"]) == {"age", "country=FR"}
