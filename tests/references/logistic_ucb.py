from tests.references.common import greedy
from tests.references.logistic import Logistic


class Reference(Logistic):
    def chances(self, logits, deviations):
        return greedy(logits + self.policy.alpha * deviations)
