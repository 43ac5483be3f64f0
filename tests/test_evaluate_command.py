"""`armwise evaluate` on files, as a user runs it."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import armwise
from armwise.cli import main
from tests.support import shared


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            main(["evaluate", *map(str, arguments)])
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed.err if status else json.loads(printed.out) if "--json" in arguments else printed.out

    return command


def clicks(events=6000, seed=0, offers=("a", "b", "c")):
    """Simulated: each of two zip codes likes another offer."""
    generator = np.random.default_rng(seed)
    place, offer = generator.integers(2, size=events), generator.integers(3, size=events)
    click = generator.random(events) < np.where(place == offer, 0.4, 0.1)
    return pl.DataFrame({"zip": 10115 + place, "Item_ID": np.array(offers)[offer], "pscore": 1 / 3, "click": click})


def values(printed, policy):
    return {row["estimator"]: row["value"] for row in printed["results"] if row["policy"] == policy}


def test_with_no_flags_it_says_how_it_read_the_log_and_who_wins(run):
    clicks().write_csv("clicks.csv")
    lines = [" ".join(line.split()) for line in run("clicks.csv").splitlines()]
    assert {"action Item_ID", "reward click", "probability pscore"} <= set(lines)
    assert any("were all on offer from the start" in line for line in lines)
    assert any(line.startswith("replay (leads): What would it have earned live") for line in lines)
    assert lines[-1].startswith("auto would have earned more")


def test_json_and_both_kinds_of_frame_agree(run):
    pandas, log = pytest.importorskip("pandas"), clicks(1500)
    log.write_csv("clicks.csv")
    printed = run("clicks.csv", "--json")
    assert (printed["events"], printed["logged_reward"]) == (1500, log["click"].mean())
    assert {"policy", "estimator", "value", "low", "high", "effective_events"} <= printed["results"][0].keys()
    for frame in (log, pandas.DataFrame(log.to_dict(as_series=False))):
        result = armwise.evaluate(frame)
        assert isinstance(result, armwise.Comparison)
        assert result.to_dict()["results"] == printed["results"]


def test_no_estimate_is_null_and_still_makes_a_report(run):
    Path("log.csv").write_text("action,reward,probability\n" + "a,1,1\na,0,1\n" * 50)
    printed = run("log.csv", "--policy", "fixed(action=b)", "--json", "--report", "r.html")
    assert set(values(printed, "fixed(action=b)").values()) == {None}
    assert "never shows" in Path("r.html").read_text(encoding="utf-8")


def test_a_log_without_probabilities_needs_one_flag(run):
    clicks(1500).drop("pscore").write_csv("log.csv")
    assert "--uniform" in run("log.csv", status=2)
    assert "not both" in run("log.csv", "--uniform", "--estimate-probabilities", status=2)
    assert run("log.csv", "--uniform", "--json")["probabilities"] == "uniform"
    assert "rests on estimated probabilities" in run("log.csv", "--estimate-probabilities")


def test_a_column_that_gives_the_reward_away_does_not_pass_as_a_result(run):
    log = clicks().drop("zip")
    log.with_columns(landing=pl.when("click").then("Item_ID").otherwise(pl.lit("none"))).write_csv("log.csv")
    assert values(run("log.csv", "--json"), "auto")["snips"] < 0.3
    assert values(run("log.csv", "--json", "--keep", "landing"), "auto")["snips"] > 0.4


def test_a_model_meets_the_log_with_its_own_categories_and_items(run):
    items = {"a": {"price": 1.0}, "b": {"price": -1.0}, "c": {"price": 0.0}}
    bandit = armwise.Bandit("linucb(scope=global)", seed=0)
    bandit.fit(pl.DataFrame({"action": list("abc") * 20, "reward": [0, 1, 0] * 20}), items=items).save("price.armwise")
    armwise.Bandit("linucb(alpha=0)", seed=0).fit(clicks(), categorical=["zip"]).save("zip.armwise")
    clicks(seed=1).write_csv("later.csv")
    printed = run("later.csv", "--model", "zip.armwise", "--json")
    assert values(printed, "model zip.armwise") == pytest.approx(dict.fromkeys(["dr", "snips", "ips"], 0.4), abs=0.04)
    printed = run("later.csv", "--model", "price.armwise", "--policy", "fixed(action=b)", "--json")
    assert values(printed, "model price.armwise")["ips"] == pytest.approx(
        values(printed, "fixed(action=b)")["ips"], 0.01
    )


def test_users_text_stays_text_in_the_report(run):
    markup = "<script>alert(1)</script>"
    clicks(600, offers=(markup, "b", "c")).rename({"zip": "<img src=x>"}).write_csv("log.csv")
    run("log.csv", "--policy", f"fixed(action='{markup}')", "--report", "r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert markup not in page
    assert "<img src=x>" not in page


def test_the_report_cannot_replace_the_log(run):
    clicks(30).write_csv("log.csv")
    before = Path("log.csv").read_text()
    assert "log.csv" in run("log.csv", "--report", "log.csv", status=2)
    assert Path("log.csv").read_text() == before


def test_gzipped_yahoo_files_are_replayed(run):
    generator = np.random.default_rng(0)
    shown, clicked = generator.integers(1, 4, size=900), generator.random(900) < 0.3
    lines = [f"{time} id-{shown[time]} {clicked[time]:d} |user 1 9 |id-1 |id-2 |id-3\n" for time in range(900)]
    Path("days").mkdir()
    for day in range(3):
        Path(f"days/{day}.gz").write_bytes(gzip.compress("".join(lines[300 * day : 300 * day + 300]).encode()))
    (found,) = run("days", "--policy", "fixed(action='id-2')", "--estimator", "replay", "--json")["results"]
    assert found["matched_events"] == (shown == 2).sum()
    assert found["value"] == pytest.approx(clicked[shown == 2].mean())


@pytest.mark.parametrize("logger", ["bts", "random"])
def test_open_bandit_matches_a_direct_calculation_and_ranks_nothing(run, logger):
    path = shared(f"open-bandit/{logger}/all/all.csv")
    log = pl.read_csv(path).sort("timestamp", maintain_order=True)
    favourite = log.filter(click=1)["item_id"].mode().min()
    printed = run(path, "--policy", "auto", "--policy", "random", "--policy", f"fixed(action={favourite})", "--json")
    uniform, is_favourite = 1 / log["item_id"].is_first_distinct().cum_sum(), log["item_id"] == favourite
    fixed = np.where(is_favourite.cum_sum() > 0, is_favourite, uniform)
    if logger == "random":
        uniform, fixed = log["propensity_score"], is_favourite.to_numpy()
        assert values(printed, "random")["ips"] == pytest.approx(printed["logged_reward"])
    for policy, chances in (("random", uniform.to_numpy()), (f"fixed(action={favourite})", fixed)):
        weights, rewards = chances / log["propensity_score"].to_numpy(), log["click"].to_numpy()
        assert values(printed, policy)["ips"] == pytest.approx(np.mean(weights * rewards), rel=1e-9)
        assert values(printed, policy)["snips"] == pytest.approx(weights @ rewards / weights.sum(), rel=1e-9)
    assert printed["verdict"].startswith("Cannot tell")
    assert f"Too few clicks ({log['click'].sum()}) to rank policies" in printed["verdict"]


@pytest.mark.parametrize("source", ["days", "days/*.csv"])
def test_a_report_never_replaces_a_file_of_the_log(run, source):
    Path("days").mkdir()
    clicks(50).write_csv("days/1.csv")
    assert "is an input" in run(source, "--report", "days/1.csv", status=2)
    assert "is a folder" in run(source, "--report", "days", status=2)
    assert pl.read_csv("days/1.csv").equals(clicks(50))


def test_a_report_may_lie_in_the_folder_of_its_log(run):
    clicks(50).write_csv("1.csv")
    Path("report.html").write_text("<!doctype html>")
    assert run(".", "--policy", "random", "--report", "report.html", "--json")["events"] == 50


def test_a_file_that_lacks_a_column_is_told_so(run):
    clicks(50).write_csv("1.csv")
    clicks(50).drop("pscore").write_csv("2.csv")
    assert "2.csv, line 2, column 'pscore': the column is missing here" in run("*.csv", status=2)


def test_a_frozen_model_has_its_own_question_and_a_warning_on_the_log_that_it_learned(run):
    clicks(1500).write_csv("seen.csv")
    clicks(1500, seed=1).write_csv("new.csv")
    armwise.Bandit("auto", seed=0).fit("seen.csv").save("m.armwise")
    assert "trained on this very log" in run("seen.csv", "--model", "m.armwise", "--json")["verdict"]
    printed = run("new.csv", "--model", "m.armwise")
    assert "this very log" not in printed
    assert "dr (leads): What would it have earned as it is" in printed
    assert "as it is" not in run("new.csv", "--model", "m.armwise", "--keep-learning")
