from collections import defaultdict

import numpy as np

from tests.references.common import flat, greedy


class Reference:
    """Solves every regression anew from its whole history."""

    def __init__(self, policy, bandit):
        self.policy, self.history = policy, defaultdict(list)

    def owner(self, visit, action):
        cluster = visit["user"] // 3  # the two triangles of friends, then everybody else
        return {"action": action, "user": visit["user"], "cluster": cluster, "global": None}[self.policy.scope]

    def features(self, visit, action):
        context, item = {"1": 1.0} | flat(visit["context"]), flat(visit["actions"][action], "item.")
        if self.policy.scope == "action":
            return context | item
        return {(left, right): item[left] * context[right] for left in item for right in context}

    def learn(self, visit, action, reward):
        self.history[self.owner(visit, action)].append((self.features(visit, action), reward))

    def posterior(self, visit, action):
        asked, past = self.features(visit, action), self.history[self.owner(visit, action)]
        names = list({name: None for features, _ in [(asked, 0), *past] for name in features})
        gram, moments = self.policy.ridge * np.eye(len(names)), np.zeros(len(names))
        for age, (features, reward) in enumerate(reversed(past)):
            x, weight = (
                np.array([features.get(name, 0) for name in names]),
                (1 - self.policy.forgetting) ** age,
            )
            gram, moments = gram + weight * np.outer(x, x), moments + weight * reward * x
        x = np.array([asked.get(name, 0) for name in names])
        return x @ np.linalg.solve(gram, moments), np.sqrt(x @ np.linalg.solve(gram, x))

    def forecast(self, visit):
        means, deviations = np.transpose([self.posterior(visit, action) for action in visit["actions"]])
        return means, self.chances(means, self.policy.alpha * deviations)

    def chances(self, means, bonuses):
        return greedy(means + bonuses)
