import pytest

from tests.service.servers import weights
from tests.support import make, visits


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("policy", ["lints", "hyperts(random, linucb)", "hypertsfb(random, linucb, lints)"])
def test_a_packed_decision_teaches_what_the_whole_one_does(policy, k):
    bandit, twin = make(policy), make(policy)
    for number, (visit, clicks) in enumerate(visits(40), 1):
        decision = bandit.choose(**visit, k=k)
        rewards = {action: clicks[action] for action in decision.actions}
        bandit.learn(decision, rewards)
        twin.learn_packed(decision.packed(), list(rewards.values()), number)
    assert weights(twin) == weights(bandit)
