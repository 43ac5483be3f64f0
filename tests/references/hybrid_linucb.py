from types import SimpleNamespace

import numpy as np

from tests.references import linucb
from tests.references.adalinucb import crossed
from tests.support import FRIENDS


def ties():
    """The friend graph, with everybody as their own friend."""
    matrix = np.eye(6)
    for user, friend in FRIENDS:
        matrix[user, friend] = matrix[friend, user] = 1
    return matrix


class Reference(linucb.Reference):
    """One regression over the shared features and a block of local ones for every owner."""

    def __init__(self, policy, bandit):
        super().__init__(SimpleNamespace(**vars(policy), forgetting=0), bandit)
        vectors = np.linalg.svd(ties())[0][:, : policy.embedding]
        self.places = {user: [1, *(vector / np.linalg.norm(vector))] for user, vector in enumerate(vectors)}

    def owner(self, visit, action):
        return None

    def features(self, visit, action):
        owner, place = super().owner(visit, action), self.places.get(visit["user"], [1])
        local = {("local", owner, name): value for name, value in super().features(visit, action).items()}
        return local | {
            ("shared", axis, name): value * coordinate
            for name, value in crossed(visit, action).items()
            for axis, coordinate in enumerate(place)
        }
