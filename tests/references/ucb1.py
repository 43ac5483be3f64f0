import numpy as np

from tests.references.common import Counting, greedy


class Reference(Counting):
    def forecast(self, visit):
        trials = np.array([self.trials[action] for action in visit["actions"]])
        if (trials == 0).any():
            return self.means(visit), greedy(1.0 * (trials == 0))
        bonus = self.policy.alpha * np.sqrt(2 * np.log(self.trials.total()) / trials)
        return self.means(visit), greedy(self.means(visit) + bonus)
