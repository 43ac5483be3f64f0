import numpy as np
import pytest

import armwise
from armwise.data.worlds import NewsSite
from armwise.ensembles.base import MEMBER_CHANCES
from armwise.policies import as_policy
from armwise.policies.ensembles import ensemble
from tests.support import play, visits

KINDS = ["hyper_random", "hyperts", "hypertsfb"]


class BySegment(armwise.PythonPolicy):
    lessons = 0

    def probabilities(self, actions, context, user):
        return [float(action == ("a" if "segment=m" in context else "b")) for action in actions]

    def learn(self, action, features, reward, context, user):
        self.lessons += 1


def test_the_default_is_the_papers_24_and_equal_models_are_shared():
    assert repr(as_policy("hypertsfb()")) == "hypertsfb"
    assert as_policy(repr(as_policy("hyperts(floor=0.1)"))).floor == 0.1
    assert [armwise.Bandit(kind).engine.plan.models for kind in KINDS] == [24, 24, 9]


@pytest.mark.parametrize("kind", KINDS)
def test_a_python_member_is_judged_taught_and_saved(kind, tmp_path):
    policy = ensemble(kind, "fixed(action=d)", BySegment())
    bandit = armwise.Bandit(policy, seed=0)
    play(bandit, visits(1500))
    mixer = bandit.engine.mixer
    shares, rewards = mixer.member_shares(), mixer.member_rewards()
    assert shares.sum() == pytest.approx(1)
    assert shares[1] == pytest.approx(0.5, abs=0.05) if kind == "hyper_random" else shares[1] > 0.85
    assert rewards[1] == pytest.approx(0.7, abs=0.07)
    assert rewards[0] < 0.4
    bandit.save(tmp_path / "model")
    lessons = armwise.load(tmp_path / "model", policy=policy).engine.models[1].script.lessons
    assert lessons == (1500 if kind == "hypertsfb" else round(1500 * shares[1]))


def test_both_papers_join_with_changing_candidates_and_late_rewards():
    policy = "hypertsfb(auto, adalinucb, linucb(alpha=0.1), epsilon_greedy(0.05), random)"
    world = NewsSite(25_000, churn=True, delay=200)
    ((run,),) = armwise.simulate(world, [policy], runs=1, keep_bandits=True).runs.values()
    assert run.relative_to_random > 1.5
    assert run.bandit.engine.mixer.member_shares()[-1] < 0.1


def test_observing_teaches_the_models_and_not_the_ensemble():
    bandit = armwise.Bandit("hyperts(epsilon_greedy, ts)")
    for step in range(40):
        bandit.observe("ab"[step % 2], step % 2)
    assert bandit.engine.mixer.member_shares().tolist() == [0, 0]
    assert bandit.choose(["a", "b"]).scores["b"] > 0.75


def test_thompson_members_estimate_their_chances_closely():
    bandit, generator = armwise.Bandit("hypertsfb(ts, tsnr)", seed=0), np.random.default_rng(0)
    for step in range(400):
        decision = bandit.choose(range(20), {"who": str(step % 3)})
        if step % 10 == 0:
            estimated, exact = (decision._advice(everyone=roughly)[0, MEMBER_CHANCES:] for roughly in (True, False))
            is_weighed = exact > 0
            assert estimated[is_weighed] == pytest.approx(exact[is_weighed], rel=0.03, abs=2e-3)
        bandit.learn(decision, generator.random() < decision.action / 40)


def test_only_hyper_random_over_suitable_members_takes_other_rewards():
    assert [as_policy(f"{kind}(auto, linucb)").clicks_only for kind in KINDS] == [False, True, True]
    assert as_policy("hyper_random(auto, ts)").clicks_only


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: as_policy("hypertsfb(auto, hyperts)"), "cannot hold the ensemble hyperts"),
        (lambda: as_policy("hyperts(auto)"), "2 to 500"),
        (lambda: as_policy("hyperts(0.1)"), "cannot read"),
        (lambda: ensemble("hypertsbf"), "did you mean hypertsfb"),
        (lambda: ensemble("hyperts", "auto", 3), "a policy is text"),
    ],
)
def test_mistakes_are_refused(make, complaint):
    with pytest.raises(ValueError, match=complaint):
        make()
