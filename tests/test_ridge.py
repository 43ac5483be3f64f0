"""Closed forms and limits of ridge regression."""

import numpy as np
import pytest

import armwise
from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.kernel import kernel
from armwise.engine.notes import read_merits
from armwise.models.covariance import Regressions, open_regression, update
from tests.support import learned_state, play, shared, visits


def bonus(bandit, context):
    decision = bandit.choose(["a", "b", "c"], context)
    return decision._read(read_merits)[0] - decision.scores["a"]


def test_the_bonus_of_an_untrained_action():
    assert bonus(armwise.Bandit("linucb(alpha=0.5, ridge=100, intercept=false)"), [1]) == pytest.approx(0.05)


def test_forgetting_returns_a_variance_to_the_prior_and_no_further():
    bandit = armwise.Bandit("linucb(alpha=2, ridge=16, forgetting=0.05, intercept=false)")
    for _ in range(50):
        bandit.observe("a", 0.5, [1, 3])
    assert bonus(bandit, [0, 1]) < 0.3
    for _ in range(3000):
        bandit.observe("a", 0.5, [1, 0])
    assert bonus(bandit, [0, 1]) == pytest.approx(0.5)


@kernel
def _update_often(regressions: Regressions, rows: Floats2, targets: Floats, passes: int) -> None:
    for _ in range(passes):
        for row in range(len(rows)):
            update(regressions, 0, rows[row], 5, targets[row], 1.0)


def test_ten_million_updates_agree_with_a_direct_solve():
    generator, regressions = np.random.default_rng(0), Regressions(0.3, "model")
    x = generator.normal(size=(10_000, 5)) @ generator.normal(size=(5, 5))
    targets = x @ [1, -2, 3, 0, 5] + generator.normal(size=10_000)
    open_regression(regressions, 1, 5)
    _update_often(regressions, np.pad(x, ((0, 0), (0, 3))), targets, 1000)
    gram, root = 1000 * x.T @ x + 0.3 * np.eye(5), regressions.roots[0, :5, :5]
    assert regressions.weights[0, :5] == pytest.approx(np.linalg.solve(gram, 1000 * x.T @ targets), rel=1e-7)
    assert root @ root.T == pytest.approx(np.linalg.inv(gram), rel=1e-7, abs=0)


def test_a_model_that_cannot_fit_is_refused_with_its_size_and_the_alternative():
    with pytest.raises(ValueError, match=r"2,001 features for each of 10,000 actions would take 322.6 GB.*auto"):
        armwise.Bandit("linucb").choose(range(10_000), np.ones(2000))


def test_memory_does_not_grow_with_events():
    bandit, sizes = armwise.Bandit("linucb(scope=user)", seed=0), []
    for _ in range(2):
        play(bandit, visits(500))
        sizes.append(sum(map(len, learned_state(bandit).values())))
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("policy", ["linucb", "ucb1", "epsilon_greedy"])
def test_a_row_that_passes_to_another_action_does_not_serve_the_removed_one(policy):
    bandit = armwise.Bandit(policy)
    untried = bandit.choose(["a"]).scores
    bandit.observe("a", 0)
    assert bandit.choose(["a", "b"]).scores["b"] == untried["a"]
    bandit.remove_items(["a"])
    bandit.observe("b", 1)
    scores = bandit.choose(["a", "b"]).scores
    assert scores["a"] == untried["a"] < scores["b"]


def test_lastfm_hits():
    world = armwise.worlds.lastfm(shared("hetrec2011-lastfm-2k"))
    policies = [f"linucb(alpha=0.3, ridge=0.3, scope={scope})" for scope in ("user", "global")]
    hits = armwise.simulate(world, policies, runs=4).table["hits_at_1"].to_list()
    assert world.rounds == 71_064
    assert hits == pytest.approx([13_100, 12_250], rel=0.05)


def test_one_regression_that_starts_narrow_keeps_one_covariance():
    bandit = armwise.Bandit("linucb(scope=global)")
    for action in range(20):
        bandit.observe(action, 1, {"x": 0.5})
    assert len(bandit.engine.models[0].regressions.roots) == 1
