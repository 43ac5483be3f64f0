from tests.references import hyper_random


class Reference(hyper_random.Reference):
    def weights(self):
        return self.bandit.engine.mixer.weights
