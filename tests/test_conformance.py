"""What every registered policy must do. A policy joins by being registered."""

import copy
import importlib
import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import armwise
from armwise.features.keys import key_of
from armwise.policies import as_policy
from tests.support import EVERY_POLICY, Scripted, learned_state, make, play, view, visits

pytestmark = pytest.mark.parametrize("policy", EVERY_POLICY)
IGNORES_REWARDS = {"random", "fixed"}
IGNORES_CONTEXT = {*IGNORES_REWARDS, "beta_ts", "ucb1"}
# These explore by chance alone, so a new action has no claim to be tried sooner than others.
IGNORES_UNCERTAINTY = {"fixed"}


def skip_if(policy, names, why):
    if as_policy(policy).name in names:
        pytest.skip(f"{policy} {why}")


def trained(policy, events=120):
    bandit = make(policy)
    play(bandit, visits(events))
    return bandit


def simulated(policy, world):
    ((run,),) = armwise.simulate(world, [policy], runs=1, keep_bandits=True).runs.values()
    return run


def assert_alike(one, other):
    assert view(one)[0] == view(other)[0]
    for (scores, chances), (other_scores, other_chances) in zip(view(one)[1], view(other)[1], strict=True):
        assert scores == pytest.approx(other_scores, rel=1e-4, abs=1e-6)
        assert chances == pytest.approx(other_chances, abs=1e-3)


def test_text_gives_the_policy_back(policy):
    parsed = as_policy(policy)
    assert as_policy(repr(parsed)) == as_policy(parsed.text(whole=True)) == parsed


def test_agrees_with_its_naive_reference(policy):
    bandit = make(policy)
    reference = importlib.import_module(f"tests.references.{bandit.policy.name}").Reference(bandit.policy, bandit)
    for step, (visit, clicks) in enumerate(visits(150)):
        decision = bandit.choose(**visit)
        if step < 6 or step % 12 == 0:
            scores, chances = reference.forecast(visit)
            tolerance = getattr(reference, "tolerance", 1e-8)
            assert list(decision.scores.values()) == pytest.approx(list(scores), abs=tolerance)
            if chances is not None:
                assert list(decision.probabilities.values()) == pytest.approx(list(chances), abs=3e-3)
        reference.decision = decision
        reference.learn(visit, decision.action, clicks[decision.action])
        bandit.learn(decision, clicks[decision.action])


@pytest.mark.parametrize("delay", [0, 7])
def test_single_calls_equal_the_batch_loop(policy, delay):
    bandit, waiting, earned = make(policy), [], 0
    for visit, clicks in visits(200):
        decision = bandit.choose(**visit)
        waiting.append((decision, clicks[decision.action]))
        earned += clicks[decision.action]
        if len(waiting) > delay:
            bandit.learn(*waiting.pop(0))
    run = simulated(policy, Scripted(200, delay))
    assert run.reward == earned
    assert_alike(run.bandit, bandit)


def test_a_frame_with_reordered_columns_teaches_the_same(policy):
    reordered = Scripted(60, frame=lambda records: pd.DataFrame(records)[["age", "segment"]])
    uniform = replace(as_policy(policy), floor=1)
    one, other = (view(simulated(uniform, world).bandit)[1][0][0] for world in (reordered, Scripted(60)))
    assert one == pytest.approx(other, rel=1e-4, abs=1e-6)


def test_the_seed_and_replica_fix_the_draws(policy):
    def actions(**options):
        bandit = make(replace(as_policy(policy), floor=0.5), **options)
        return [decision.action for decision in play(bandit, visits(60))]

    assert actions(seed=1) == actions(seed=1)
    assert actions(seed=2) != actions(seed=1) != actions(seed=1, replica=1)


@pytest.mark.parametrize("way", ["file", "pickle", "deepcopy"])
def test_continues_identically_after_a_copy(policy, way, tmp_path):
    unbroken, script = make(policy), list(visits(200))
    play(unbroken, script[:100])
    if way == "file":
        unbroken.save(tmp_path / "model")
        resumed = armwise.load(tmp_path / "model")
    else:
        resumed = pickle.loads(pickle.dumps(unbroken)) if way == "pickle" else copy.deepcopy(unbroken)
    first, second = ([(one.action, one.scores) for one in play(bandit, script[100:])] for bandit in (unbroken, resumed))
    assert first == second
    assert learned_state(unbroken) == learned_state(resumed)


def test_choosing_changes_nothing_that_was_learned(policy):
    bandit = trained(policy)
    bandit.choose(["a", "z"], {"segment": "m"})
    before = view(bandit)
    for length in (2, 3):
        bandit.choose({"new": {"colour": "red"}, "a": None}, {"unseen": [0.5] * length}, user="stranger")
    assert view(bandit) == before


def test_recommend_scores_as_choose_does(policy):
    bandit, (visit, _) = trained(policy, 40), next(visits(1, seed=5))
    bandit.set_items(visit["actions"])
    ranked = bandit.recommend(pd.DataFrame([visit["context"] | {"user": visit["user"]}]))
    assert dict(ranked.select("action", "score").iter_rows()) == pytest.approx(bandit.choose(**visit).scores, abs=1e-6)


@pytest.mark.parametrize("floor", [0, 0.2])
def test_frequencies_match_probabilities(policy, floor):
    bandit, (visit, _), draws = (
        trained(replace(as_policy(policy), floor=floor), 25),
        next(visits(1, seed=5)),
        2500,
    )
    seen, promised = Counter(), Counter()
    for _ in range(draws):
        decision = bandit.choose(**visit)
        chances = decision.probabilities
        assert decision.probability == pytest.approx(chances[decision.action])
        assert decision.probability > 0
        assert min(chances.values()) >= floor / 4 - 1e-12
        seen[decision.action] += 1
        promised.update(chances)
    assert promised.total() == pytest.approx(draws)
    for action, count in promised.items():
        assert abs(seen[action] - count) <= 4.5 * math.sqrt(abs(count * (1 - count / draws))) + 1


def test_slot_probabilities_are_true(policy):
    """Weighting by them must count each of the twelve ordered pairs once."""
    bandit, (visit, _), weights = (
        trained(replace(as_policy(policy), floor=0.6), 25),
        next(visits(1)),
        Counter(),
    )
    for _ in range(2000):
        page = bandit.choose(**visit, k=2)
        weights[tuple(page.actions)] += 1 / math.prod(page.slot_probabilities) / 2000
    assert list(weights.values()) == pytest.approx([1] * 12, abs=0.55)


def test_equal_histories_split_evenly(policy):
    skip_if(policy, {"fixed"}, "has a favourite")
    bandit = make(policy)
    decisions = [bandit.choose(["x", "y", "z"], {"age": 0.3}) for _ in range(900)]
    for action in "xyz":
        assert np.mean([one.probabilities[action] for one in decisions[:200]]) == pytest.approx(1 / 3, abs=0.03)
        assert sum(one.action == action for one in decisions) == pytest.approx(300, abs=60)


def test_a_new_action_is_tried(policy):
    skip_if(policy, IGNORES_UNCERTAINTY, "does not explore by uncertainty")
    bandit, shown = make(policy), set()
    for step in range(900):
        decision = bandit.choose(["x", "y"] if step < 400 else ["x", "y", "new"], user=1)
        bandit.learn(decision, step % 10 == 0)
        shown.add(decision.action)
    assert "new" in shown


def test_a_late_reward_counts_for_the_right_action(policy):
    late, prompt = make(policy), make(policy)
    context = {"age": 0.5}
    first = late.choose(["a", "b", "c"], context)
    context["age"] = -9.0
    late.choose(["c", "a", "d"], context)
    late.learn(armwise.Decision.from_json(first.to_json()), 1.0)
    prompt.learn(prompt.choose(["a", "b", "c"], {"age": 0.5}), 1.0)
    assert_alike(late, prompt)


def test_exclusion(policy):
    bandit, actions = trained(policy), ["a", "b", "c", "d", "e"]
    best = bandit.choose(actions).action
    decision = bandit.choose(actions, exclude=[best, "never offered"])
    assert sorted(decision.ranking) == sorted(set(actions) - {best})
    assert sum(decision.probabilities.values()) == pytest.approx(1)
    assert len(bandit.choose(actions).ranking) == 5
    with pytest.raises(ValueError, match="every action is excluded"):
        bandit.choose(actions, exclude=actions)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_bad_numbers_are_refused_and_change_nothing(policy, bad):
    bandit = trained(policy)
    decision, before = bandit.choose(["a", "b"]), view(bandit)
    with pytest.raises(ValueError, match=r"'visit\.age'"):
        bandit.choose(["a", "b"], {"visit": {"age": bad}})
    with pytest.raises(ValueError, match="'price'"):
        bandit.observe("a", 1, {"fresh": "value"}, features={"price": bad})
    with pytest.raises(ValueError, match="reward"):
        bandit.learn(decision, bad)
    assert view(bandit) == before
    bandit.learn(decision, 1)


def test_unseen_and_missing_features_work(policy):
    bandit = trained(policy)
    for context in (
        {"segment": "unheard of", "age": None},
        {},
        None,
        {"tags": [], "deep": {"er": {"est": True}}},
    ):
        decision = bandit.choose(["a", "b"], context)
        assert np.isfinite(list(decision.scores.values())).all()
        bandit.learn(decision, 0)


def test_the_best_action_is_learned_without_context(policy):
    skip_if(policy, IGNORES_REWARDS, "does not learn")
    bandit, generator = make(policy), np.random.default_rng(0)
    for action in generator.choice(["x", "y", "z"], 900).tolist():
        bandit.observe(action, generator.random() < (0.7 if action == "y" else 0.2), user=1)
    scores = bandit.choose(["x", "y", "z"], user=1).scores
    assert max(scores, key=scores.get) == "y"


@pytest.mark.parametrize(
    "distraction",
    [
        lambda step: {},
        lambda step: {"start": 1.7e9 + 60 * step, "end": 1.7e9 + 60 * step + step % 7},
        lambda step: {"level": 5 + 1e-9 * (step % 3) if step < 1000 else 6.0},
    ],
    ids=["plain", "unix times", "a constant that jumps"],
)
def test_context_tells_users_apart(policy, distraction):
    skip_if(policy, IGNORES_CONTEXT, "ignores context")
    bandit = make(policy)
    for step in range(1200):
        who, action = "mn"[step % 2], "xy"[step // 2 % 2]
        bandit.observe(action, (who, action) in (("m", "x"), ("n", "y")), {"who": who} | distraction(step), user=1)
    for who, liked in (("m", "x"), ("n", "y")):
        decision = bandit.choose(["x", "y"], {"who": who} | distraction(1200), user=1)
        assert max(decision.scores, key=decision.scores.get) == liked
        assert np.isfinite([*decision.scores.values(), *decision.probabilities.values()]).all()


def test_other_rewards_are_learned_or_refused_by_name(policy):
    bandit = make(policy)
    for reward in (-1, 0.3, 12.5):
        if bandit.policy.clicks_only:
            with pytest.raises(ValueError, match=bandit.policy.name):
                bandit.learn(bandit.choose(["a"]), reward)
        else:
            bandit.learn(bandit.choose(["a"]), reward)
    assert bandit.events == (0 if bandit.policy.clicks_only else 3)


def test_a_fresh_id_in_every_event_is_named_in_a_warning(policy):
    if getattr(as_policy(policy), "forgetting", 0):
        pytest.skip("forgetting 500 features takes seconds, and plain linucb covers the rest")
    bandit = make(policy)
    with pytest.warns(UserWarning, match="feature") as caught:  # noqa: PT031 - it takes many events
        for step in range(520):
            bandit.observe("a", step % 2, {"request": f"r{step}"}, user=1)
    assert any("'request'" in str(warning.message) for warning in caught)


def test_removed_items_and_forgotten_users_leave_no_trace_of_their_ids(policy):
    bandit = make(policy)
    for step in range(40):
        bandit.learn(bandit.choose(["gone", "kept"], user=["leaver", "stayer"][step % 2]), step % 3 == 0)
    bandit.forget_user("leaver")
    bandit.remove_items(["gone"])
    saved = b"".join(learned_state(bandit).values())
    assert np.int64(key_of("leaver")).tobytes() not in saved
    bandit.learn(bandit.choose(["gone", "kept", "new"], user="leaver"), 1)


def test_threads_lose_no_update(policy, tmp_path):
    bandit = make(policy)

    def work(worker):
        for step in range(250):
            bandit.learn(bandit.choose(["a", "b", worker], {"step": step % 5}, user=worker), step % 2)
            if step == 100:
                bandit.save(tmp_path / "model")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert bandit.events == 2000
    assert 800 < armwise.load(tmp_path / "model").events <= 2000
