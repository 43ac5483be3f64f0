"""Thompson sampling's short cuts, for large pools and for long histories."""

import numpy as np
import pytest
from scipy import stats

import armwise
from armwise.compiled.arrays import Floats, Ints
from armwise.compiled.dice import Dice
from armwise.compiled.kernel import kernel
from armwise.explorers.base import Explorer, sample
from armwise.explorers.distributions import normal_deviate, tail_bound
from armwise.explorers.thompson import Thompson
from tests.references.common import winning_chances

POOL, DRAWS = 160, 20_000


@kernel
def _count_wins(explorer: Explorer, center: Floats, spread: Floats, dice: Dice, merits: Floats, wins: Ints) -> None:
    for _ in range(DRAWS):
        wins[sample(explorer, center, spread, dice, merits)] += 1


@pytest.mark.parametrize("kind", ["normal", "rare clicks", "few trials"])
def test_every_part_of_a_large_pool_wins_as_often_as_by_plain_draws(kind):
    generator, turns = np.random.default_rng(0), np.arange(POOL) % 2
    if kind == "normal":
        explorer, center, spread = Thompson.gaussian(0.5), 0.6 * turns, 2.0 - 0.5 * turns
        scores = generator.normal(center, 0.5 * spread, (DRAWS, POOL))
    else:
        clicks, misses = (2.0 + 9 * turns, 200.0 + 300 * turns) if kind == "rare clicks" else (1.0 + turns, 1.0)
        explorer, center, spread = Thompson.beta(), clicks / (clicks + misses), clicks + misses
        scores = generator.beta(clicks, misses, (DRAWS, POOL))
    wins = np.zeros(POOL, np.int64)
    _count_wins(explorer, center, spread, Dice(position=1), np.empty(POOL), wins)
    plain = np.bincount(scores.argmax(axis=1), minlength=POOL)
    by_part = [counts.reshape(5, -1, 2).sum(axis=1).ravel() for counts in (wins, plain)]
    assert stats.chi2_contingency(by_part).pvalue > 0.01


def test_the_normal_deviate_of_a_beta_is_close():
    for clicks, misses, share in np.random.default_rng(0).random((300, 3)):
        a, b = 25 * 1e4 ** (clicks**3), 25 * 1e6 ** (misses**3)
        assert stats.norm.cdf(normal_deviate(a, b, stats.beta.ppf(share, a, b))) == pytest.approx(share, abs=1e-5)


def test_long_histories_give_the_true_chances():
    bandit, histories = armwise.Bandit("beta_ts"), {"a": (30, 600), "b": (95, 2000), "c": (2, 60)}
    for action, (clicks, misses) in histories.items():
        for reward in [1] * clicks + [0] * misses:
            bandit.observe(action, reward)
    wanted = winning_chances([stats.beta(1 + clicks, 1 + misses) for clicks, misses in histories.values()])
    assert list(bandit.choose(list(histories)).probabilities.values()) == pytest.approx(wanted, abs=1e-3)


def test_the_bound_is_never_below_the_tail():
    generator = np.random.default_rng(0)
    for clicks, misses, tail in 10 ** (generator.random((300, 3)) ** 2 * [4, 6, -9]):
        bar = stats.beta.isf(tail, clicks, misses)
        assert tail_bound(True, clicks / (clicks + misses), clicks + misses, bar) >= tail * (1 - 1e-6)
        assert tail_bound(False, clicks, misses, stats.norm.isf(tail, clicks, misses)) >= tail
