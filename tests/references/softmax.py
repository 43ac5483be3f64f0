from scipy.special import expit, softmax

from tests.references.logistic import Logistic


class Reference(Logistic):
    def chances(self, logits, deviations):
        return softmax(expit(logits) / self.policy.temperature)
