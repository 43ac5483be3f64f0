from types import SimpleNamespace

import numpy as np
from scipy.linalg import block_diag

from tests.references import linucb
from tests.references.adalinucb import crossed
from tests.references.hybrid_linucb import ties


class Reference(linucb.Reference):
    """One regression on w ⊗ x. The clusters are the two triangles of friends, or else the users themselves."""

    def __init__(self, policy, bandit):
        super().__init__(SimpleNamespace(**vars(policy), forgetting=0, scope="global"), bandit)
        self.size = 3 if policy.clusters == 2 else 1
        members = np.repeat(np.eye(6 // self.size), self.size, axis=0)
        between = block_diag(members.T @ ties() @ members, 1)
        self.influence = between / between.sum(axis=0)

    def features(self, visit, action):
        return {
            (cluster, name): share * value
            for name, value in crossed(visit, action).items()
            for cluster, share in enumerate(self.influence[:, visit["user"] // self.size])
        }
