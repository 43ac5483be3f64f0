from scipy import stats

from tests.references.common import Counting, winning_chances


class Reference(Counting):
    def forecast(self, visit):
        posteriors = [
            stats.beta(1 + self.totals[action], 1 + self.trials[action] - self.totals[action])
            for action in visit["actions"]
        ]
        return [posterior.mean() for posterior in posteriors], winning_chances(posteriors)
