"""Which actions count as candidates in a log that lists none. The logs are simulated."""

import numpy as np
import polars as pl
import pytest

import armwise
from armwise.data import text_files
from armwise.data.logs import vw
from armwise.data.logs.opening import open_log
from armwise.evaluation.opening_pool import OpeningPool


def uniform_log(actions=30, events=600):
    generator = np.random.default_rng(0)
    shown, clicks = generator.integers(1, actions + 1, events), generator.random(events) < 0.3
    return pl.DataFrame({"action": shown, "click": clicks.astype(int), "probability": 1 / actions})


@pytest.mark.parametrize("name", ["log.csv", "log.vw"])
def test_the_logger_earns_the_logged_reward_even_if_its_pool_spans_batches(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 500)
    monkeypatch.setattr(vw, "_BLOCK_BYTES", 500)
    log = uniform_log()
    log.write_csv(tmp_path / "log.csv")
    (tmp_path / "log.vw").write_text("".join(f"{action}:{-click}:{p} | a\n" for action, click, p in log.rows()))
    result = armwise.evaluate(tmp_path / name, "random")
    assert result.table.filter(pl.col("estimator").is_in(["ips", "snips"]))["value"].to_list() == pytest.approx(
        [log["click"].mean()] * 2
    )
    assert sum("lists no candidates" in note for note in result.notes) == 1
    assert any("first 30 actions were all on offer" in note for note in result.notes)


def test_a_later_action_still_waits_for_its_first_appearance():
    late = pl.DataFrame({"action": [9], "click": [1], "probability": [0.25]})
    log = open_log(pl.concat([uniform_log(3, 50), late]))
    (batch,) = OpeningPool.of(log, log.batches).batches(log.batches)
    assert np.diff(batch.pool_spans).ravel().tolist() == [3] * 50 + [4]


@pytest.mark.parametrize(
    ("actions", "probabilities"),
    [
        ("ab" * 100 + "c", 1 / 3),  # too late to have been there all along
        ("abab", 1 / 3),
        ("abc", [1 / 3, 0.6, 0.1]),
        ("abc", 1.0),
    ],
)
def test_other_probabilities_prove_nothing_of_later_actions(actions, probabilities):
    log = open_log(pl.DataFrame({"action": list(actions), "click": 0, "probability": probabilities}))
    assert OpeningPool.of(log, log.batches) is None
    assert "none before its first appearance" in " ".join(log.notes)
