"""What the conformance suite's four actions cannot show of the logistic model."""

import numpy as np
import pytest
from scipy import sparse

import armwise
from armwise.policies import as_policy
from tests.references import ts


def test_many_changing_actions_and_sparse_features_agree_with_the_reference():
    bandit, generator = armwise.Bandit("ts(2)", seed=0), np.random.default_rng(0)
    reference = ts.Reference(bandit.policy, bandit)
    for step in range(600):
        pool = step // 6 + generator.permutation(20)[:12]
        context = {"common": str(step % 3), "rare": str(generator.integers(60))}
        visit = {"actions": dict.fromkeys(pool.tolist()), "context": context}
        decision = bandit.choose(**visit)
        logits = np.array([reference.posterior(visit, action)[0] for action in visit["actions"]])
        assert list(decision.scores.values()) == pytest.approx(1 / (1 + np.exp(-logits)), abs=1e-5)
        if step % 150 == 0:
            assert list(decision.probabilities.values()) == pytest.approx(reference.forecast(visit)[1], abs=3e-3)
        click = float(generator.random() < 0.3)
        bandit.learn(decision, click)
        reference.learn(visit, decision.action, click)


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_unit_of_a_number_does_not_matter(unit):
    def scores(unit):
        bandit = armwise.Bandit("epsilon_greedy")
        for value in np.random.default_rng(0).normal(size=300):
            bandit.observe("a", value > 0, {"x": (value + 50) * unit})
        return [bandit.choose(["a"], {"x": value * unit}).scores["a"] for value in (49, 51)]

    low, high = scores(unit)
    assert low < 0.15 < 0.85 < high
    assert [low, high] == pytest.approx(scores(1.0), abs=1e-4)


def test_a_sparse_row_with_a_huge_entry_is_learned():
    bandit = armwise.Bandit("logistic_ucb")
    rows = [sparse.csr_array(([1.0, 1e30], ([0, 0], [column, 999_999])), shape=(1, 10**6)) for column in (5, 70_000)]
    for step in range(1000):
        bandit.observe("a", step % 2, rows[step % 2])
    assert bandit.choose(["a"], rows[0]).scores["a"] < 0.3 < 0.7 < bandit.choose(["a"], rows[1]).scores["a"]


def test_at_the_cap_rare_features_go_and_useful_ones_stay():
    bandit = armwise.Bandit("epsilon_greedy(max_weights=1000)")
    with pytest.warns(UserWarning, match="request"):  # noqa: PT031 - it takes many events
        for step in range(3000):
            bandit.observe("a", step % 2, {"request": f"r{step}", "who": "mn"[step % 2]})
    assert bandit.engine.models[0].grid.cells_used <= 130
    assert bandit.choose(["a"], {"who": "n"}).scores["a"] > 0.9


@pytest.mark.parametrize("others", [2, 30])
def test_a_removed_action_starts_afresh_and_its_neighbours_stay(others):
    bandit, actions = armwise.Bandit("epsilon_greedy"), ["gone", *range(others)]
    for step, action in enumerate(actions * 20):
        bandit.observe(action, step % 7 == 0, {"who": "m"})
    before = bandit.choose(actions, {"who": "m"}).scores
    bandit.remove_items(["gone"])
    assert bandit.choose(actions, {"who": "m"}).scores == before | {"gone": 0.5}
    for action in ("gone", "new"):
        bandit.observe(action, 0, {"who": "m"})
    after = bandit.choose(["gone", "new"], {"who": "m"}).scores
    assert after["gone"] == after["new"]


@pytest.mark.parametrize(
    "text",
    ["epsilon_greedy(2)", "softmax(0)", "epoch_greedy(0)", "epoch_greedy(2.5)", "ts(0)", "tsnr(learning_rate=0)"],
)
def test_parameters_out_of_range_are_refused(text):
    with pytest.raises(ValueError, match="must be"):
        as_policy(text)
