import numpy as np
import pytest

import armwise
from armwise.evaluation.grid import distinct_policies, run_pass
from armwise.evaluation.replay import ACCEPTED, EARNED, Replayer
from tests.logged_worlds import segment_log
from tests.support import EVERY_POLICY, learned_state, make


def replayed(log, policy, rarest=1.0, bucket=1000, **options):
    bandit = make(policy)
    replayer = Replayer(bandit, bucket, rarest, **options)
    weights = np.concatenate([replayer.read(batch) for batch in log.batches()])
    return bandit, replayer.result(), weights


def test_a_fixed_policy_keeps_exactly_the_events_that_showed_its_action():
    log = segment_log(2500, size=700)
    _, sums, weights = replayed(log, "fixed(action=b)")
    matches, edges = log.columns["shown"] == 1, [0, 1000, 2000]
    assert (weights == 4 * matches).all()
    assert (sums[:, ACCEPTED] == np.add.reduceat(matches, edges)).all()
    assert (sums[:, EARNED] == np.add.reduceat(matches * log.columns["rewards"], edges)).all()


def test_a_skewed_log_is_thinned_to_what_the_policy_would_meet_live():
    bandit, sums, _ = replayed(segment_log(100_000, (0.7, 0.1, 0.1, 0.1)), "random", rarest=0.4)
    assert bandit.engine.ledger.totals[:4, 0] / bandit.events == pytest.approx([0.25] * 4, abs=0.02)
    assert sums[:, EARNED].sum() / sums[:, ACCEPTED].sum() == pytest.approx(0.225, abs=0.015)


def test_events_rarer_than_expected_weigh_more():
    log = segment_log(100_000, (0.7, 0.1, 0.1, 0.1))
    _, sums, weights = replayed(log, "random", rarest=4)
    assert sums[:, EARNED].sum() / sums[:, ACCEPTED].sum() > 0.26
    assert np.average(log.columns["rewards"], weights=weights) == pytest.approx(0.225, abs=0.015)


@pytest.mark.parametrize("delay", [0, 450])
def test_batch_sizes_change_nothing(delay):
    due = np.arange(3000) + 1 + delay
    (whole, sums, weights), (cut, cut_sums, _) = (
        replayed(segment_log(3000, size=size, due=due), "linucb") for size in (3000, 101)
    )
    assert (sums == cut_sums).all()
    assert learned_state(whole) == learned_state(cut)
    assert whole.events == np.count_nonzero(weights[: 3000 - delay])


def test_later_slots_get_what_the_policy_has_left():
    log = segment_log(4000, slots=np.arange(4000) % 2)
    _, _, weights = replayed(log, "fixed(action=a)", slates=True)
    shown, slots = log.columns["shown"][weights > 0], log.columns["slots"][weights > 0]
    assert set(shown[slots == 0]) == {0}
    assert set(shown[slots == 1]) == {1, 2, 3}


@pytest.mark.parametrize("policy", [text for text in EVERY_POLICY if text.startswith(("hyper", "auto", "beta"))])
def test_only_accepted_events_are_learned_and_take_a_turn(policy):
    bandit, sums, _ = replayed(segment_log(2000), policy)
    assert bandit.events == bandit.engine.turn == sums[:, ACCEPTED].sum() > 400


def test_many_policies_and_seeds_share_one_pass():
    log, passes = segment_log(3000, size=500), []

    def batches():
        passes.append(1)
        return log.batches()

    def reader_for(policy, seed):
        return Replayer(armwise.Bandit(policy, seed=seed), 1000)

    results = run_pass(batches, reader_for, distinct_policies(["random", "linucb"]), range(3), 2)
    assert len(passes) == 1
    assert (results["linucb"][0] == replayed(log, "linucb")[1]).all()
    assert (results["random"][0] != results["random"][1]).any()
