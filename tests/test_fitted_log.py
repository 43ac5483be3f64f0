"""The KDD reader, and the world that is fitted to a log."""

import numpy as np
import pytest

import armwise
from armwise.data.logs.kdd import KddLog
from armwise.data.worlds.fitted import FittedLog
from tests.logged_worlds import CLICKS, MemoryLog, segment_log
from tests.paper_files import write_kdd, write_yahoo


def test_kdd_rows_become_one_event_per_impression(tmp_path):
    url = 18446744073709551615
    rows = [
        (2, 3, 10, 1, 7),
        (0, 1, 30, 1, 7),
        (0, 2, 20, 2, 0),
        (5, 1, 20, 2, 7),
        ("x", 1, 20, 2, 7),
        (1, 1, 20, 9, 8),
    ]
    lines = [f"{click}\t{n}\t{url}\t{ad}\t1\t2\t1\t{query}\t0\t0\t0\t{user}\n" for click, n, ad, query, user in rows]
    (tmp_path / "training.txt").write_text("".join(lines))
    (tmp_path / "queryid_tokensid.txt").write_text("1\t12|5\n2\t77\n")
    (tmp_path / "userid_profile.txt").write_text("7\t2\t4\n")
    log = KddLog(tmp_path, ads=2)
    (batch,) = log.batches()
    names = [[batch.names.name(key) for key in batch.context_keys[slice(*span)]] for span in batch.context_spans]
    assert [batch.items.ids[1 + place] for place in batch.shown] == [10, 10, 10, 20, 20, 20]
    assert (batch.rewards[:3].sum(), batch.rewards[3:].tolist()) == (2, [0, 0, 1])
    assert names == [["query=12", "query=5", "gender=2", "age=4"]] * 3 + [["query=77"]] * 2 + [[]]
    assert log.notes == log.cautions == ["Malformed rows set aside: 2."]
    assert sum(batch.size for batch in KddLog(tmp_path, limit=4).batches()) == 4


@pytest.mark.parametrize("text", ["", "some,other\nfile,here\n"])
def test_other_folders_are_refused(tmp_path, text):
    with pytest.raises(FileNotFoundError, match=r"training\.txt"):
        KddLog(tmp_path)
    write_kdd(tmp_path, 10)
    (tmp_path / "training.txt").write_text(text)
    with pytest.raises(ValueError, match="format of KDD"):
        KddLog(tmp_path)


def test_the_fitted_chances_are_the_logs_for_its_most_shown_actions():
    log = segment_log(40_000, (0.4, 0.3, 0.28, 0.02), hide_probabilities=True)
    world = FittedLog(log, actions=3)
    batch, kept = next(world.batches(0)), log.columns["shown"] != 3
    columns = ["abcd".index(action) for action in batch.items.ids[1:]]
    assert (sorted(columns), world.rounds, world.is_simulated) == ([0, 1, 2], kept.sum(), True)
    truth = CLICKS[log.segments[kept][: batch.size]][:, columns]
    assert np.abs(batch.expected - truth.ravel()).max() < 0.025
    assert batch.rewards.mean() == pytest.approx(truth.mean(), abs=0.015)
    assert (batch.rewards != next(world.batches(1)).rewards).any()


def test_policies_learn_from_generated_kdd_and_r6a_files(tmp_path):
    write_kdd(tmp_path, 6_000)
    write_yahoo(tmp_path / "r6a.gz", 6_000, dense=True)
    for log in (KddLog(tmp_path), tmp_path / "r6a.gz"):
        ((run,),) = armwise.simulate(FittedLog(log), "epsilon_greedy", runs=1).runs.values()
        assert run.relative_to_random > 1.6


def test_logs_that_cannot_be_fitted():
    with pytest.raises(ValueError, match="only clicks"):
        FittedLog(MemoryLog([0, 1], [0.5, 1]))
    with pytest.raises(ValueError, match="fewer than two actions"):
        FittedLog(MemoryLog([0, 0], [0, 1]))
    assert next(FittedLog(MemoryLog([0, 1], [0, 1])).batches(0)).expected[:2].sum() == pytest.approx(1)
