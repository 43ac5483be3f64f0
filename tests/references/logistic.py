from collections import defaultdict

import numpy as np
from scipy import stats
from scipy.special import expit

from tests.references.common import flat, winning_chances


class Logistic:
    """One regression per action, in dicts and double precision. Subclasses say how it explores."""

    tolerance = 1e-5

    def __init__(self, policy, bandit):
        self.policy, self.precision = policy, getattr(policy, "precision", 1.0)
        self.weights, self.curvatures, self.numbers = defaultdict(float), defaultdict(float), defaultdict(list)

    def raw(self, visit, action):
        return flat(visit["context"]) | flat(visit["actions"][action], "item.")

    def features(self, visit, action):
        x = {"1": 1.0}
        for name, value in self.raw(visit, action).items():
            past = self.numbers[name]
            # After 32 values, scales are renewed at every eighth.
            past = past[: len(past) // 8 * 8] if len(past) > 32 else past
            if past:
                value = (value - np.mean(past)) / np.std(past) if len(set(past)) > 1 else 0
            x[name] = np.clip(value, -5, 5)
        return list(x), np.array(list(x.values()))

    def learn(self, visit, action, reward):
        for name, value in self.raw(visit, action).items():
            self.numbers[name] += [] if "=" in name else [value]
        names, x = self.features(visit, action)
        w, h = (np.array([table[action, name] for name in names]) for table in (self.weights, self.curvatures))
        if hasattr(self.policy, "learning_rate"):
            stiffness = np.array([0.25] + [x @ x] * (len(x) - 1)) / self.policy.learning_rate
        else:
            stiffness = self.precision
        p, steps = expit(w @ x), x / (stiffness + h)
        for name, step, value in zip(names, steps, x, strict=True):
            self.weights[action, name] += step * (reward - p) / (1 + p * (1 - p) * steps @ x)
            self.curvatures[action, name] += p * (1 - p) * value**2

    def posterior(self, visit, action):
        names, x = self.features(visit, action)
        w, h = (np.array([table[action, name] for name in names]) for table in (self.weights, self.curvatures))
        return w @ x, np.sqrt(np.sum(x**2 / (self.precision + h)))

    def forecast(self, visit):
        logits, deviations = np.transpose([self.posterior(visit, action) for action in visit["actions"]])
        return expit(logits), self.chances(logits, deviations)


class Sampling(Logistic):
    def chances(self, logits, deviations):
        return winning_chances([stats.norm(*shape) for shape in zip(logits, deviations, strict=True)])
