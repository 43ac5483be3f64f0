from collections import Counter

import numpy as np


def flat(features, prefix=""):
    """Features by name, with categories as indicators."""
    return {
        prefix + (f"{name}={value}" if isinstance(value, str) else name): 1.0 if isinstance(value, str) else value
        for name, value in (features or {}).items()
    }


def greedy(merits):
    best = np.isclose(merits, np.max(merits), rtol=1e-10, atol=0)
    return best / best.sum()


def winning_chances(distributions):
    """The chance that each of some SciPy distributions gives the highest draw."""
    quantiles = (np.arange(1000) + 0.5) / 1000
    return [
        np.prod([other.cdf(one.ppf(quantiles)) for other in distributions if other is not one], axis=0).mean()
        for one in distributions
    ]


class Counting:
    def __init__(self, policy, bandit):
        self.policy, self.trials, self.totals = policy, Counter(), Counter()

    def learn(self, visit, action, reward):
        self.trials[action] += 1
        self.totals[action] += reward

    def means(self, visit):
        return np.array([self.totals[action] / max(self.trials[action], 1) for action in visit["actions"]])
