from scipy import stats

from tests.references import linucb
from tests.references.common import winning_chances


class Reference(linucb.Reference):
    def chances(self, means, deviations):
        if self.policy.scope != "action":
            return None
        return winning_chances([stats.norm(*shape) for shape in zip(means, deviations, strict=True)])
