"""The compiled ensembles take shortcuts. They must earn what the paper's own algorithms earn."""

import numpy as np
import polars as pl
import pytest

import armwise
from armwise.data.worlds import PayoffTable
from armwise.policies.ensembles import ensemble
from tests.references import hyper_literal

MEMBERS = ["random", "epsilon_greedy(0.05)", "epsilon_greedy(0.5)", "softmax(1.0)", "ts(1.0)"]
CLICKS = np.array([[0.8, 0.2, 0.3, 0.1, 0.4], [0.1, 0.7, 0.3, 0.2, 0.4], [0.2, 0.1, 0.3, 0.8, 0.4]])
ROUNDS, SEEDS = 4_000, 6


@pytest.mark.parametrize("kind", ["hyperts", "hypertsfb"])
def test_the_fast_version_is_within_two_percent_of_the_literal_one(kind):
    arms, literal, fast, unguided = list(range(CLICKS.shape[1])), [], [], []
    for seed in range(SEEDS):
        generator = np.random.default_rng(seed)
        segments = generator.integers(len(CLICKS), size=ROUNDS)
        rewards = 1.0 * (generator.random((ROUNDS, len(arms))) < CLICKS[segments])
        contexts = [{"segment": str(segment)} for segment in segments]
        literal += getattr(hyper_literal, kind)(MEMBERS, arms, zip(contexts, rewards.tolist(), strict=True), seed)
        world = PayoffTable(pl.DataFrame(contexts).hstack(pl.DataFrame(rewards, list("abcde"))), list("abcde"))
        policies = [ensemble(kind, *MEMBERS), ensemble("hyper_random", *MEMBERS)]
        compared = armwise.simulate(world, policies, runs=2, seed=seed).runs
        for means, runs in zip((fast, unguided), compared.values(), strict=True):
            means += [run.reward / ROUNDS for run in runs]
    print(f"{kind}: literal {np.mean(literal):.4f}, fast {np.mean(fast):.4f}, hyper_random {np.mean(unguided):.4f}")
    assert np.mean(fast) == pytest.approx(np.mean(literal), rel=0.02)
    assert np.mean(unguided) < 0.8 * np.mean(literal)
