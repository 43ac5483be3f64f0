from collections import defaultdict

import numpy as np
from scipy.special import expit

from tests.references import linucb
from tests.references.common import flat


def crossed(visit, action):
    context, item = {"1": 1.0} | flat(visit["context"]), flat(visit["actions"][action], "item.")
    return {(left, right): item[left] * context[right] for left in item for right in context}


class Reference(linucb.Reference):
    """Forms every matrix of the paper, with the exact σ. Features are (item's, context's) pairs of names."""

    tolerance = 1e-5

    def __init__(self, policy, bandit):
        super().__init__(policy, bandit)
        self.windows = defaultdict(list)
        self.filters = defaultdict(lambda: defaultdict(lambda: 1.0))

    def features(self, visit, action):
        return crossed(visit, action)

    def terms(self, user, asked):
        """The item feature of each column, and what each entry of W adds to the centre and to the variance."""
        past = self.history[user]
        names = list({name: None for features, _ in [(asked, 0), *past] for name in features})
        seen = np.array([[features.get(name, 0) for name in names] for features, _ in past]).reshape(-1, len(names))
        inverse = np.linalg.inv(seen.T @ seen + self.policy.ridge * np.eye(len(names)))
        moments = seen.T @ [reward for _, reward in past]
        x = np.array([asked.get(name, 0) for name in names])
        item = np.array([asked.get((left, "1"), 0) for left, _ in names])
        gated = expit(np.outer(item, item)) * inverse
        return [left for left, _ in names], gated * np.outer(x, moments), gated * np.outer(x, x)

    def filter(self, user, names):
        return np.array([[self.filters[user][row, column] for column in names] for row in names])

    def learn(self, visit, action, reward, revealed=None):
        self.history[visit["user"]].append((self.features(visit, action), reward))
        self.slide(visit, action, reward, revealed)

    def slide(self, visit, action, reward, revealed=None):
        user, trials = visit["user"], self.windows[visit["user"]]
        trials.append([(self.features(visit, one), earned) for one, earned in (revealed or {action: reward}).items()])
        if len(trials) % self.policy.every:
            return
        size = (self.policy.user_windows or {}).get(str(user), self.policy.window)
        rows, gradient = [row for trial in trials[-size:] for row in trial], defaultdict(float)
        for features, earned in rows:
            names, slopes, _ = self.terms(user, features)
            z = (slopes * self.filter(user, names)).sum()
            if revealed:
                error = (z - earned) / (z * (1 - z)) if 0.001 < z < 0.999 else 0
            else:
                error = np.clip(z, 0, 1) - earned
            for (row, column), slope in np.ndenumerate(slopes):
                gradient[names[row], names[column]] += error * slope / len(rows)
        for entry, slope in gradient.items():
            self.filters[user][entry] -= self.policy.learning_rate * slope

    def posterior(self, visit, action):
        names, centre, variance = self.terms(visit["user"], self.features(visit, action))
        weights = self.filter(visit["user"], names)
        return (centre * weights).sum(), np.sqrt(max((variance * weights).sum(), 0))
