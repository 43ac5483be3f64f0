from tests.references.common import greedy
from tests.references.logistic import Logistic


class Reference(Logistic):
    def __init__(self, policy, bandit):
        super().__init__(policy, bandit)
        self.bandit = bandit

    def chances(self, logits, deviations):
        opens_epoch = self.bandit.events % self.policy.length == 0
        return greedy(0 * logits if opens_epoch else logits)
