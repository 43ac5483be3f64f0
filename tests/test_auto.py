"""What `auto` promises beyond the conformance suite. All rewards here are simulated."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armwise
from armwise.data.worlds import LabelledTable, NewsSite, PayoffTable
from armwise.models.auto import pairs
from tests.support import shared


def run(world, policy="auto", runs=1):
    return next(iter(armwise.simulate(world, policy, runs=runs, bucket=world.rounds // 5).runs.values()))


def late_share_of_regret(one):
    """Regret in the last fifth, as a share of what a random choice would lose."""
    _, expected, best, random, _ = one.sums[-1]
    return (best - expected) / (best - random)


def segment_payoffs(scale, shift):
    generator = np.random.default_rng(0)
    segments = generator.integers(3, size=3000)
    payoffs = pl.DataFrame((np.eye(3)[segments] + generator.normal(size=(3000, 3))) * scale + shift)
    return PayoffTable(payoffs.with_columns(segment=segments.astype(str)), payoffs.columns)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e9, 0), (1, -50), (2, 1e4)])
def test_the_unit_of_reward_does_not_matter(scale, shift):
    plain, changed = (
        np.mean([one.regret for one in run(segment_payoffs(*unit), runs=3)]) for unit in ((1, 0), (scale, shift))
    )
    assert changed / scale == pytest.approx(plain, rel=0.04)


@pytest.mark.parametrize(("poor", "good"), [(0, 1), (-1, 0), (-1, 1), (1, 5), (0, 59.9)])
@pytest.mark.parametrize("first", ["poor", "good"])
def test_any_two_values_are_learned_whichever_comes_first(poor, good, first):
    bandit, rewards = armwise.Bandit(seed=0), {"poor": poor, "good": good}
    for action in [first] * 30 + ["poor", "good"] * 40:
        bandit.observe(action, rewards[action])
    decision = bandit.choose(["poor", "good"])
    assert decision.scores == pytest.approx(rewards, abs=0.1 * (good - poor))
    assert decision.probabilities["good"] > 0.98


def test_finds_one_percent_among_half_percents():
    generator = np.random.default_rng(0)
    clicks = pl.DataFrame((generator.random((50_000, 10)) < [0.005] * 9 + [0.01]).astype(float))
    comparison = armwise.simulate(PayoffTable(clicks, clicks.columns), "auto", runs=5, keep_bandits=True)
    favourites = [one.bandit.explain().actions["action"][0] for one in comparison.runs["auto"]]
    assert favourites == ["column_9"] * 5


def test_a_first_sale_after_a_thousand_zeros_keeps_what_was_known():
    bandit, generator = armwise.Bandit(seed=0), np.random.default_rng(0)
    for _ in range(1000):
        bandit.observe("dud", 0)
    bandit.observe("hit", 59.90)
    assert bandit.choose(["dud", "hit", "new"]).ranking[-1] == "dud"
    for _ in range(2000):
        bandit.observe("hit", generator.uniform(20, 80) * (generator.random() < 0.1))
    scores = bandit.choose(["dud", "hit"]).scores
    assert scores["hit"] == pytest.approx(5, rel=0.25)
    assert scores["dud"] < 0.5


@pytest.mark.parametrize("outlier", [1e6, -1e4])
def test_one_wild_reward_does_not_stop_learning(outlier):
    bandit, generator = armwise.Bandit(seed=0), np.random.default_rng(0)
    for step in range(3000):
        who, action = "mn"[step % 2], "xyz"[step // 2 % 3]
        reward = generator.normal(3 + (step > 600 and (who, action) in (("m", "x"), ("n", "y"))), 1)
        bandit.observe(action, outlier if step == 502 else reward, {"who": who})
    assert [bandit.choose(["x", "y"], {"who": who}).probabilities["x"] > 0.9 for who in "mn"] == [True, False]


@pytest.mark.parametrize(
    "twist", [{"churn": True}, {"drift": True}, {"delay": 3000}, {"revenue": True}, {"slots": 5}], ids=str
)
def test_learns_a_site_with_any_twist(twist):
    assert np.mean([late_share_of_regret(one) for one in run(NewsSite(30_000, **twist), runs=3)]) < 0.4


def test_learns_what_no_straight_line_can():
    points = np.random.default_rng(0).normal(size=(3000, 2))
    table = pl.DataFrame(points * [1e-3, 1e6]).with_columns(label=points[:, 0] * points[:, 1] > 0)
    assert late_share_of_regret(run(LabelledTable(table, "label"))[0]) < 0.15


def test_users_tastes_carry_over_to_items_never_shown():
    bandit = armwise.Bandit(seed=0)
    for step in range(400):
        user, genre = ("ann", "bob")[step % 2], ("jazz", "rock")[step // 2 % 2]
        bandit.observe(step, (user == "ann") == (genre == "jazz"), user=user, features={"genre": genre})
    fresh = {"new jazz": {"genre": "jazz"}, "new rock": {"genre": "rock"}}
    assert [bandit.choose(fresh, user=user).action for user in ("ann", "bob")] == ["new jazz", "new rock"]


def test_an_endless_stream_of_new_values_stays_under_the_cap(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_CONTEXT_CELLS", 2000)
    bandit = armwise.Bandit(seed=0)
    for step in range(6000):
        who, action = "mn"[step % 2], "xy"[step // 2 % 2]
        bandit.observe(action, (who == "m") == (action == "x"), {"who": who, "junk": [f"{step}a", f"{step}b"]})
    assert bandit.engine.models[0].pool.actions.shared.grid.cells_used < 2020
    assert [bandit.choose(["x", "y"], {"who": who}).scores["x"] > 0.8 for who in "mn"] == [True, False]


def test_removed_items_free_their_weights():
    bandit = armwise.Bandit(seed=0)
    for step in range(3000):
        bandit.observe(step // 10, step % 3 == 0, {"segment": f"s{step % 7}"})
        if step % 10 == 9 and step > 100:
            bandit.remove_items([step // 10 - 10])
    assert bandit.engine.models[0].pool.actions.shared.grid.cells_used < 200
    assert np.isfinite(list(bandit.choose([0, 299], {"segment": "s1"}).scores.values())).all()


extremes = st.floats(-1e30, 1e30) | st.sampled_from([0, 1, 1e-300, -1e30, 1e30])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(extremes, extremes, extremes), min_size=1, max_size=40))
def test_stays_finite_on_extreme_numbers(events):
    bandit = armwise.Bandit(seed=0)
    for level, price, reward in events:
        decision = bandit.choose({"a": {"price": price}, "b": {"price": level}, "c": None}, {"level": level}, k=2)
        assert np.isfinite(list(decision.scores.values())).all()
        assert sum(decision.probabilities.values()) == pytest.approx(1)
        bandit.learn(decision, {decision.actions[1]: reward})


def test_lastfm():
    (one,) = run(armwise.worlds.lastfm(shared("hetrec2011-lastfm-2k")))
    assert one.hits[0] > 24_000


def test_rows_that_move_when_items_are_removed_keep_room_for_their_summaries():
    bandit = armwise.Bandit(seed=0)
    for action in range(200):
        bandit.observe(action, 0, {"tags": ["a", "b", "c"]})
    bandit.remove_items(range(28))
    weights = bandit.engine.models[0].pool.actions.shared
    assert min(len(weights.means), len(weights.savings)) >= weights.grid.entries_used + 8
