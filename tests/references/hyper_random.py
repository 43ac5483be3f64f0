import importlib

import numpy as np

from armwise.engine.notes import DRAWER


class Reference:
    """Mixes the members' references. Weights come from draws, so `test_hyper_literal` checks those."""

    tolerance = 1e-5

    def __init__(self, policy, bandit):
        self.bandit, self.floors = bandit, [member.floor for member in policy.policies]
        self.members = [
            importlib.import_module(f"tests.references.{member.name}").Reference(member, bandit)
            for member in policy.policies
        ]

    def weights(self):
        return np.full(len(self.members), 1 / len(self.members))

    def pupils(self):
        return [self.members[int(self.decision._by_slot(DRAWER)[0])]]

    def learn(self, visit, action, reward):
        for member in self.pupils():
            member.learn(visit, action, reward)

    def forecast(self, visit):
        scores, chances = (np.array(part) for part in zip(*(one.forecast(visit) for one in self.members), strict=True))
        floors = np.array(self.floors)[:, None]
        return self.weights() @ scores, self.weights() @ ((1 - floors) * chances + floors / chances.shape[1])
