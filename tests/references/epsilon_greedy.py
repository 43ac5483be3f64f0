from tests.references.common import greedy
from tests.references.logistic import Logistic


class Reference(Logistic):
    def chances(self, logits, deviations):
        return (1 - self.policy.epsilon) * greedy(logits) + self.policy.epsilon / len(logits)
