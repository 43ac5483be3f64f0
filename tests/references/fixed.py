from tests.references.common import Counting


class Reference(Counting):
    def forecast(self, visit):
        return self.means(visit), [float(action == self.policy.action) for action in visit["actions"]]
