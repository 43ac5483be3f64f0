"""How often `evaluate`'s 95% intervals hold the truth, on simulated logs, and how wide they are."""

import numpy as np
import polars as pl

import armwise
from benchmarks.measuring import show
from tests.logged_worlds import MemoryLog

TRIALS, EVENTS, ACTIONS, ROUNDS = 1_000, 10_000, 5, 20
POLICY, TARGET = "fixed(action=b, floor=0.2)", np.array([0.04, 0.84, 0.04, 0.04, 0.04])
APPEAL = np.array([1.2, 1.3, 1.0, 0.8, 0.7])
PRICES = np.array([20.0, 30.0, 25.0, 40.0, 10.0])
# A kind of reward: the mean chance of one, and the sigma of its lognormal amount.
REWARDS = {"10% clicks": (0.1, 0), "1% clicks": (0.01, 0), "heavy-tailed revenue": (0.05, 1.5)}


def uniform(means):
    return np.full(ACTIONS, 1 / ACTIONS)


def skewed(means):
    return np.array([0.7, 0.05, 0.15, 0.08, 0.02])


def adaptive(means):
    """Epsilon-greedy on the rewards so far."""
    best = means == means.max()
    return 0.2 / ACTIONS + 0.8 * best / best.sum()


def simulated_log(logger, rate, sigma, generator):
    """A log, each action's true mean, and the logger's true mean."""
    truth, size = rate * APPEAL * (PRICES if sigma else 1), EVENTS // ROUNDS
    trials, earned, columns, logged = np.ones(ACTIONS), np.zeros(ACTIONS), [], 0.0
    for _ in range(ROUNDS):
        chances = logger(earned / trials)
        shown = generator.choice(ACTIONS, size, p=chances)
        rewards = (generator.random(size) < rate * APPEAL[shown]).astype(float)
        if sigma:
            rewards *= PRICES[shown] * generator.lognormal(-(sigma**2) / 2, sigma, size)
        trials += np.bincount(shown, minlength=ACTIONS)
        earned += np.bincount(shown, rewards, ACTIONS)
        columns.append((shown, rewards, chances[shown]))
        logged += chances @ truth / ROUNDS
    return MemoryLog(*np.concatenate(columns, axis=1), actions=ACTIONS, size=EVENTS), TARGET @ truth, logged


def measure(logger, rate, sigma, trials):
    generator, tables = np.random.default_rng(0), []
    for seed in range(trials):
        log, truth, logged = simulated_log(logger, rate, sigma, generator)
        table = armwise.evaluate(log, POLICY, seed=seed, workers=1, bucket=EVENTS).table
        tables.append(table.with_columns(truth=truth, true_lift=truth - logged))
    column = pl.col
    lift_error = column("lift") - column("true_lift")
    return (
        pl.concat(tables)
        .group_by("estimator")
        .agg(
            covered=column("truth").is_between("low", "high").fill_null(False).mean(),
            width=(column("high") - column("low")).mean() / _range(column("value")),
            lift_covered=column("true_lift").is_between("lift_low", "lift_high").fill_null(False).mean(),
            lift_width=(column("lift_high") - column("lift_low")).mean() / _range(lift_error),
        )
        .sort("estimator")
    )


def _range(values):
    return values.quantile(0.975, "linear") - values.quantile(0.025, "linear")


def main(trials=TRIALS):
    rows = [
        {"logging": logger.__name__, "reward": kind, "estimator": estimator}
        | {"covered": f"{covered:.1%}", "width": f"{width:.2f}×"}
        | {"lift covered": f"{lift_covered:.1%}", "lift width": f"{lift_width:.2f}×"}
        for logger in (uniform, skewed, adaptive)
        for kind, (rate, sigma) in REWARDS.items()
        for estimator, covered, width, lift_covered, lift_width in measure(logger, rate, sigma, trials).iter_rows()
    ]
    show(f"{trials:,} simulated logs of {EVENTS:,} events each; mean widths over the estimates' own 95% range", rows)
