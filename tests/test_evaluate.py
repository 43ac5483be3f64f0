"""Estimators and verdicts, on simulated logs with a known truth."""

import copy

import numpy as np
import polars as pl
import pytest
from scipy.special import stdtrit

import armwise
from armwise.evaluation.estimators import GROUPS, Stakes, Tally, estimate
from armwise.evaluation.intervals import t_quantile
from armwise.evaluation.scoring import Scorer
from armwise.papers.hypertsfb.stand_ins import UniformLog
from benchmarks import coverage
from tests.logged_worlds import ACTIONS, CLICKS, MemoryLog, segment_log
from tests.support import EVERY_POLICY, FRIENDS, learned_state, make

NEAR_GREEDY = (0.97, 0.01, 0.01, 0.01)


def row(result, estimator, policy=None):
    rows = result.table.filter(estimator=estimator)
    return (rows.filter(policy=policy) if policy else rows).row(0, named=True)


def own_log(bandit, events, *, learns):
    generator, columns = np.random.default_rng(1), []
    segments = generator.integers(2, size=events)
    for segment in segments:
        decision = bandit.choose(list("abcd"), {"segment": "mn"[segment]})
        shown = ACTIONS.index(decision.action)
        columns.append((shown, float(generator.random() < CLICKS[segment, shown]), decision.probability))
        if learns:
            bandit.learn(decision, columns[-1][1])
    return MemoryLog(*np.transpose(columns), segments=segments, size=128)


@pytest.mark.parametrize("policy", ["auto", "linucb(floor=0.2)", "random"])
def test_the_logging_policy_gets_the_mean_reward_of_its_own_log(policy):
    log = own_log(make(policy), 500, learns=True)
    result = armwise.evaluate(log, policy)
    for estimator in ("ips", "snips"):
        assert row(result, estimator)["value"] == pytest.approx(log.columns["rewards"].mean())
    assert "chooses just as" in result.verdict


def test_doubly_robust_with_a_zero_model_is_ips():
    generator, tally = np.random.default_rng(0), Tally()
    rewards, weights = generator.random(3000), generator.exponential(size=3000)
    tally.add(np.arange(3000) % GROUPS, rewards, weights, predicted=0.0, expected=0.0)
    dr, ips = (estimate([tally], name, Stakes())[0].mean for name in ("dr", "ips"))
    assert dr == ips == pytest.approx(np.mean(rewards * weights))


def test_doubly_robust_gains_from_a_good_model():
    result = armwise.evaluate(segment_log(20_000, clicks=np.array([[0.95] * 4, [0.05] * 4])), "auto")
    dr, snips = (row(result, name) for name in ("dr", "snips"))
    assert dr["lift_high"] - dr["lift_low"] < 0.7 * (snips["lift_high"] - snips["lift_low"])


@pytest.mark.parametrize("actions", [1, 4])
def test_a_policy_that_the_log_never_follows_has_no_estimate(actions):
    log = MemoryLog(np.zeros(500), np.arange(500) % 2, np.ones(500), actions=actions)
    result = armwise.evaluate(log, "fixed(action=b)")
    assert result.table["value"].to_list() == [None] * 4
    assert result.verdict.startswith("No estimate for fixed(action=b): the log never shows 'b'.")
    assert result.curves["value"].is_null().all()


def test_a_logger_that_never_explores_supports_no_estimate():
    result = armwise.evaluate(segment_log(2000, [[1, 0, 0, 0], [0, 1, 0, 0]]), "random")
    assert row(result, "snips")["value"] is None
    assert "covers only 25% of its choices" in result.verdict


def test_a_policy_that_the_log_covers_in_part_cannot_win():
    result = armwise.evaluate(segment_log(20_000, (0.1, 0.1, 0.8, 0)), "random")
    assert row(result, "snips")["lift_low"] > 0
    assert result.verdict.startswith("Cannot tell whether random would have done better: the log covers only 7")


@pytest.mark.parametrize("reward", [0, 1])
def test_equal_rewards_give_that_value_and_an_interval_with_width(reward):
    result = armwise.evaluate(segment_log(400, clicks=np.full((2, 4), reward)), "fixed(action=a)")
    found = row(result, "snips")
    assert found["value"] == pytest.approx(reward)
    assert 0 <= found["low"] < found["high"] - 0.01 < found["high"] <= 1
    assert result.verdict.startswith("Cannot tell")


def test_a_log_without_probabilities_offers_both_ways_on():
    log = segment_log(2000, hide_probabilities=True)
    with pytest.raises(ValueError, match=r"--uniform.*--estimate-probabilities"):
        armwise.evaluate(log)
    declared = armwise.evaluate(log, probabilities="uniform")
    assert declared.table.equals(armwise.evaluate(segment_log(2000)).table)
    assert "your word that the logger chose uniformly" in declared.verdict


def test_estimated_probabilities_follow_a_logger_that_uses_context():
    log = segment_log(30_000, [[0.7, 0.1, 0.1, 0.1], [0.1, 0.7, 0.1, 0.1]], hide_probabilities=True)
    result = armwise.evaluate(log, "fixed(action=a)", probabilities="estimated")
    assert log.columns["rewards"][log.columns["shown"] == 0].mean() > 0.43
    assert result.table["value"].to_list() == pytest.approx([0.3] * 4, abs=0.025)
    assert "rests on estimated probabilities" in result.verdict


def test_replay_leads_on_a_uniform_log_and_not_on_a_near_greedy_one():
    uniform, greedy = (armwise.evaluate(segment_log(20_000, logger)) for logger in ((0.25,) * 4, NEAR_GREEDY))
    assert uniform.estimator == uniform.table["estimator"][0] == "replay"
    assert uniform.verdict.startswith("auto would have earned more")
    assert greedy.estimator in ("dr", "snips")
    assert row(greedy, "replay", "random")["matched_events"] < 300
    assert row(greedy, "replay", "random")["low"] < CLICKS.mean() < row(greedy, "replay", "random")["high"]


def test_cannot_tell_names_an_amount_of_data_that_does_tell():
    clicks = np.array([[0.06, 0.05, 0.045, 0.045]] * 2)
    said = armwise.evaluate(segment_log(2000, clicks=clicks, seed=1), "fixed(action=a)").verdict
    assert said.startswith("Cannot tell")
    events = int(said.split("bout ")[1].split()[0].replace(",", ""))
    assert 10_000 < events < 200_000
    assert "would have earned more" in armwise.evaluate(segment_log(events, clicks=clicks), "fixed(action=a)").verdict


def test_a_worse_policy_is_called_so():
    assert armwise.evaluate(segment_log(5000), "fixed(action=d)").verdict.startswith("No policy here would have beaten")


def test_a_handful_of_events_names_no_winner():
    shown = np.arange(24) % 2
    result = armwise.evaluate(MemoryLog(shown, 1 - shown, np.full(24, 0.5), actions=2), "fixed(action=a)")
    assert row(result, result.estimator)["lift_low"] > 0
    assert result.verdict.startswith("Cannot tell")


def test_rewards_that_fall_due_after_the_log_ends_are_noted():
    late, soon = (segment_log(1000, size=300, due=np.minimum(np.arange(1000) + wait, 1000)) for wait in (600, 5))
    assert "60% of the rewards" in " ".join(armwise.evaluate(late, "random").notes)
    assert not armwise.evaluate(soon, "random").notes


def test_probabilities_that_do_not_fit_the_candidates_are_noted():
    log = segment_log(2000)
    log.columns["probabilities"] /= 10
    result = armwise.evaluate(log, "random", estimator="ips")
    assert result.verdict.startswith("Cannot tell")
    assert "weights average 10.00" in " ".join(armwise.evaluate(log, "random").notes)


def test_more_policies_widen_the_lift_but_not_the_value():
    log, policies = segment_log(3000), [f"fixed(action={action})" for action in "abcd"]
    alone, among = (row(armwise.evaluate(log, some), "snips", policies[0]) for some in (policies[:1], policies))
    assert among["low"] == alone["low"]
    assert (among["lift"] - among["lift_low"]) / (alone["lift"] - alone["lift_low"]) == pytest.approx(1.28, abs=0.02)


def test_intervals_are_clustered_by_user():
    generator = np.random.default_rng(0)
    users, shown = generator.integers(100, size=20_000), generator.integers(4, size=20_000)
    columns = shown, shown == users % 4, np.full(20_000, 0.25)
    keys = generator.integers(2**62, size=100)[users] | 1
    by_user, by_event = (
        row(armwise.evaluate(MemoryLog(*columns, users=named), "fixed(action=a)"), "snips") for named in (keys, None)
    )
    assert by_user["high"] - by_user["low"] == pytest.approx(2 * 1.96 * np.sqrt(0.25 * 0.75 / 100), rel=0.2)
    assert by_user["lift_high"] - by_user["lift_low"] > 5 * (by_event["lift_high"] - by_event["lift_low"])


def test_events_that_stand_for_dropped_ones_count_as_many():
    rewards = np.arange(1000) % 2
    result = armwise.evaluate(
        MemoryLog(np.arange(1000) // 2 % 4, rewards, np.full(1000, 0.25), weights=3 - 2 * rewards)
    )
    assert result.to_dict()["logged_reward"] == row(result, "ips", "random")["value"] == 0.25


def test_an_event_is_scored_before_it_is_learned_and_learned_only_when_due():
    rewarded = {"shown": np.zeros(6), "rewards": np.ones(6), "probabilities": np.full(6, 0.25)}
    for due, expected in ((None, [1, 4, 4, 4, 4, 4]), (np.arange(6) + 4, [1, 1, 1, 1, 4, 4])):
        scorer = Scorer(make("linucb(alpha=0)"))
        weights = np.concatenate([scorer.read(batch)[0] for batch in MemoryLog(**rewarded, due=due, size=2).batches()])
        assert weights.tolist() == expected


def test_a_trained_bandit_or_its_file_is_scored_frozen_and_left_alone(tmp_path):
    bandit = make("linucb(floor=0.3)")
    own_log(bandit, 12, learns=True)
    log, before = own_log(copy.deepcopy(bandit), 500, learns=False), learned_state(bandit)
    bandit.save(tmp_path / "m.armwise")
    result = armwise.evaluate(log, [bandit, tmp_path / "m.armwise"])
    assert result.table.filter(estimator="ips")["value"].to_list() == pytest.approx([log.columns["rewards"].mean()] * 2)
    assert "replay" not in result.table["estimator"]
    assert row(armwise.evaluate(log, bandit, keep_learning=True), "ips")["largest_weight"] > 1.01
    assert learned_state(bandit) == before


def test_a_model_trained_on_the_same_log_is_called_out():
    log, bandit = segment_log(1000), make("auto")
    for batch in log.batches():
        bandit.learn_batch(batch)
    assert "trained on this very log" in " ".join(armwise.evaluate(log, bandit).notes)


def test_slots_are_separate_decisions_unless_they_are_slates():
    log = segment_log(40_000, slots=np.arange(40_000) % 2)
    separate, slates = (armwise.evaluate(log, "fixed(action=a)", slates=slates) for slates in (False, True))
    assert separate.table["value"].to_list() == pytest.approx([0.3] * 4, abs=0.015)
    assert slates.table["value"].to_list() == pytest.approx([(0.3 + 0.2) / 2] * 4, abs=0.015)
    assert "one item in every position" in " ".join(separate.notes)


def test_every_policy_can_be_evaluated():
    result = armwise.evaluate(segment_log(400), EVERY_POLICY, graph=FRIENDS)
    assert result.table["value"].is_between(0, 1).all()
    assert result.table["mean_weight"].is_between(0.6, 1.4).all()


def test_results_depend_on_neither_threads_nor_batch_sizes():
    one, two = (
        armwise.evaluate(segment_log(2000, NEAR_GREEDY, size=size), ["auto", "lints"], runs=2, workers=workers)
        for size, workers in ((2000, 1), (77, 2))
    )
    numbers = pl.selectors.numeric()
    assert one.table.select(numbers).to_numpy() == pytest.approx(two.table.select(numbers).to_numpy())


@pytest.mark.parametrize(("room", "passes"), [(1 << 28, 1), (20_000, 2)])
def test_a_log_is_read_once_if_it_is_small_enough_to_keep(monkeypatch, room, passes):
    log, reads = segment_log(2000, size=100), []
    expected, read = armwise.evaluate(log).table, log.batches
    log.batches = lambda: (reads.append(batch.size) or batch for batch in read())
    monkeypatch.setattr("armwise.evaluation.passes.KEPT_BYTES", room)
    assert armwise.evaluate(log).table.equals(expected)
    assert sum(reads) == 2000 * passes


@pytest.mark.parametrize("share", [0.975, 1 - 0.025 / 2000])
def test_the_series_for_students_quantile_is_right_to_four_digits(share):
    assert t_quantile(100, share) == pytest.approx(stdtrit(100, share), rel=1e-4)


def test_curves_end_at_the_estimates():
    result = armwise.evaluate(segment_log(1050, size=333), bucket=100)
    last = result.curves.filter(events=1050)
    assert len(result.curves) == 11 * len(result.table)
    assert last.select("value", "low", "high").equals(result.table.select("value", "low", "high"))


def test_replay_agrees_with_running_live_for_as_many_events():
    site = armwise.worlds.NewsSite(100_000, articles=5)
    found = row(armwise.evaluate(UniformLog(site), "auto", estimator="replay"), "replay")
    live = armwise.simulate(armwise.worlds.NewsSite(found["matched_events"], articles=5), "auto", runs=1)
    assert found["low"] < live.table["reward"][0] / found["matched_events"] < found["high"]


def test_intervals_cover_the_truth_on_a_skewed_log_with_rare_clicks():
    found = coverage.measure(coverage.skewed, 0.01, 0, trials=60)
    assert (found["covered"] >= 0.9).all()
    assert (found["lift_covered"] >= 0.9).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "magic"}, "estimator must be"),
        ({"probabilities": "guess"}, "probabilities must be"),
        ({"runs": 0}, "runs must be"),
        ({"policies": []}, "at least one policy"),
        ({"policies": "beta_ts"}, "learns clicks only"),
        ({"policies": "linucb(scope=cluster)"}, "give a graph"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        armwise.evaluate(MemoryLog([0, 1], [2.5, 0], [0.25, 0.25]), **options)
