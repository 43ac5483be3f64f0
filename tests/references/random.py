from tests.references.common import Counting


class Reference(Counting):
    def forecast(self, visit):
        return self.means(visit), [1 / len(visit["actions"])] * len(visit["actions"])
