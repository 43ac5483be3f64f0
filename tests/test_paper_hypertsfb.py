import json

import numpy as np
import polars as pl
import pytest

import armwise
from armwise.cli import main
from armwise.evaluation.intervals import over_seeds
from armwise.evaluation.replay import ACCEPTED, EARNED, Replayer
from armwise.papers.hypertsfb import reproduce
from armwise.papers.hypertsfb.published import KDD, YAHOO
from armwise.papers.hypertsfb.runs import POLICIES, Outcome
from armwise.papers.hypertsfb.stand_ins import POOL, AdsStandIn, NewsStandIn, UniformLog
from tests.paper_files import write_kdd, write_yahoo
from tests.support import shared


def test_every_policy_of_the_paper_is_run():
    assert list(YAHOO.relative_ctr) == list(KDD.relative_ctr) == list(POLICIES[:-1])


def test_the_stand_ins_have_the_papers_shape():
    first, *_, last = NewsStandIn(30_000).batches(0)
    assert len(set(first.context_keys.tolist())) == 136
    assert len(set(first.pool_rows[:POOL]) - set(last.pool_rows[-POOL:])) == 26
    (searches,) = AdsStandIn(8_000).batches(0)
    assert searches.items.count - 1 == 50
    assert len(set(searches.context_keys.tolist())) > 8_000


def test_relative_ctr_and_top_shares():
    clicks = np.ones((len(POLICIES), 2, 4))
    clicks[POLICIES.index("hypertsfb")], clicks[POLICIES.index("auto")] = [2, 2, 2, 6], 3
    outcome = Outcome("made up", True, "", 40, 10, np.full_like(clicks, 10), clicks, None)
    assert (outcome.mean("random"), outcome.mean("hypertsfb")) == pytest.approx((1, 3))
    assert outcome.top_shares(1)[-3:].tolist() == [0, 25, 75]
    assert outcome.by_bucket[-2] == pytest.approx([2, 2, 2, 6])


@pytest.mark.parametrize("policy", ["epsilon_greedy(0.1)", "hypertsfb(random, epoch_greedy(10), tsnr)"])
def test_replay_agrees_with_a_live_run_of_as_many_events(policy):
    """Each seed's site is replayed and played live; the interval of the paired gaps must hold zero."""
    gaps, gains = [], []
    for seed in range(8):
        replayer = Replayer(armwise.Bandit(policy, seed=seed), bucket=10**6)
        for batch in UniformLog(armwise.worlds.NewsSite(60_000, articles=5), seed).batches():
            replayer.read(batch)
        accepted, earned = replayer.result()[0, [ACCEPTED, EARNED]]
        site = armwise.worlds.NewsSite(int(accepted), articles=5)
        ((live,),) = armwise.simulate(site, policy, runs=1, seed=seed).runs.values()
        gaps.append(earned / live.reward - 1)
        gains.append(live.relative_to_random - 1)
    gap = over_seeds(gaps)
    print(f"{policy}: replay against live {gap.text('.3f')}; live against random {np.mean(gains):.2f}")
    assert gap.low < 0 < gap.high
    assert gap.high - gap.low < np.mean(gains) / 2


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["reproduce", "hypertsfb", *map(str, arguments)])
    return stopped.value.code, capsys.readouterr()


def test_the_command_reads_files_in_the_real_formats(tmp_path, capsys):
    write_kdd(tmp_path, 3_000)
    for day in (1, 2):
        write_yahoo(tmp_path / f"ydata-fp-td-clicks-v2_0.2011100{day}.gz", 5_000, seed=day)
    report = tmp_path / "out.html"
    status, printed = run(capsys, "--yahoo", tmp_path, "--kdd", tmp_path, "--quick", "--json", "--report", report)
    result = json.loads(printed.out)
    assert status == 0
    assert [(one["events"], one["simulated"]) for one in result["data"]] == [(10_000, False), (3_000, True)]
    table = pl.read_csv(tmp_path / "out-tables" / "relative_ctr.csv").filter(policy="hypertsfb")
    assert table["paper_mean"].to_list() == [2.1183, 2.6536]
    assert (table["mean"] > 2).all()
    assert all(part in report.read_text() for part in ("Table 1", "Figure 1", "Figure 2", "Table 2", "Table 3"))


def test_stand_ins_are_labelled_and_real_tables_run_too():
    result = reproduce(uci=shared("uci"), quick=True, runs=1, rounds=500, logged=2_000)
    assert ["simulated" in name for name in result.summary()["data"]] == [True, True, False, False, False]
    assert all("simulated" in part.title for part in result.page().sections if "stand-in" in part.title)


@pytest.mark.parametrize("option", ["--yahoo", "--kdd", "--uci"])
def test_an_empty_folder_is_one_line(tmp_path, capsys, option):
    status, printed = run(capsys, option, tmp_path, "--report", tmp_path / "out.html")
    assert (status, printed.err.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
