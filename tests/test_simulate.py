"""`simulate`, its command, and start-up."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import armwise
from armwise.cli import main
from armwise.data.worlds import LabelledTable, NewsSite, PayoffTable


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code, *capsys.readouterr()


def test_the_measures_of_a_known_world():
    world = PayoffTable(pl.DataFrame({"a": [1.0] * 100, "b": 2.0, "c": 6.0}), ["a", "b", "c"])
    best, worst = armwise.simulate(world, ["fixed(action=a)", "fixed(action=c)"], runs=30).table.to_dicts()
    assert (best["reward"], best["regret"], best["relative_to_random"], best["mrr_at_10"]) == (600, 0, 2, 1)
    assert (worst["reward"], worst["regret"], worst["hits_at_1"], worst["hits_at_3"]) == (100, 500, 0, 100)
    assert worst["hits_at_2_low"] < 50 < worst["hits_at_2_high"]


def test_a_policy_meets_the_same_draws_whatever_runs_beside_it():
    world = NewsSite(2000, churn=True, drift=True, delay=300, slots=3)
    alone = armwise.simulate(world, "linucb", runs=3, workers=1).runs["linucb"]
    together = armwise.simulate(world, ["random", "linucb", "ucb1"], runs=3, workers=2).runs["linucb"]
    assert all(np.array_equal(one.sums, other.sums) for one, other in zip(alone, together, strict=True))
    assert len({run.reward for run in alone}) == 3


@pytest.mark.parametrize("delay", [0, 8192, 9000, 30_000])
def test_rewards_arrive_as_late_as_asked_across_batches(delay):
    (run,) = armwise.simulate(NewsSite(25_000, delay=delay), "random", runs=1, keep_bandits=True).runs["random"]
    assert run.bandit.events == max(25_000 - delay, 0)


def test_the_verdict_admits_what_it_cannot_tell():
    world = NewsSite(3000)
    assert "leads random by" in armwise.simulate(world, ["linucb", "random"], runs=6).verdict
    assert "cannot tell" in armwise.simulate(world, ["random", "random(floor=0.5)"], runs=6).verdict
    assert "one run cannot tell" in armwise.simulate(world, ["linucb", "random"], runs=1).verdict


def test_the_label_is_not_part_of_the_context():
    table = pl.DataFrame({"noise": np.arange(2000) % 7, "Label": np.random.default_rng(0).integers(2, size=2000)})
    assert armwise.simulate(LabelledTable(table, "label"), "auto", runs=1).table["reward"][0] < 1100


def test_a_table_from_the_command_line(tmp_path, capsys):
    (tmp_path / "pets.csv").write_text("sound,pet\n" + "woof,dog\nmeow,<b>cat\n" * 200)
    arguments = ["simulate", tmp_path / "pets.csv", "--label", "pet", "--runs", 2, "--report", tmp_path / "out.html"]
    status, output, _ = command(capsys, *arguments, "--policy", "auto", "--policy", "fixed(action='<b>cat')", "--json")
    assert status == 0
    assert [row["reward"] for row in json.loads(output)["results"]] == [pytest.approx(395, abs=5), 200]
    page = (tmp_path / "out.html").read_text()
    assert page.index("earned the most") < page.index("<table") < page.index("data-chart")
    assert "<b>cat" not in page
    assert "<script src" not in page[: page.index("<script>")]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["simulate", "nowhere.csv"], "neither a file nor a world"),
        (["simulate", "news", "--label", "x"], "--label does not apply"),
        (["simulate", "news", "--revenue", "--policy", "beta_ts"], "clicks only"),
        (["simulate", "news", "--runs", "0"], "runs must be"),
        (["simulate", "lastfm", "--data", "nowhere"], "give the data set's folder"),
        (["simulate", "log.csv", "--fitted", "--churn"], "no option 'churn'"),
        (["demo", "--report", "nowhere/demo.html"], "does not exist"),
        (["explain", "nowhere"], "no model file"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(arguments, complaint, capsys):
    status, output, errors = command(capsys, *arguments)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert complaint in errors


def test_a_log_becomes_a_world_from_the_command_line(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("shown,won\n" + "a,1\na,1\na,1\na,0\nb,0\nb,1\n" * 200 + "c,1\n")
    flags = ["--fitted", "--actions", 2, "--reward", "won", "--policy", "fixed(action=a)", "--json"]
    result = json.loads(command(capsys, "simulate", tmp_path / "log.csv", *flags)[1])
    assert (result["simulated"], result["rounds"]) == (True, 1200)
    assert result["results"][0]["reward"] == pytest.approx(900, abs=15)


def test_small_rewards_are_not_rounded_away():
    world = PayoffTable(pl.DataFrame({"a": [0.001] * 100, "b": 0.002}), ["a", "b"])
    assert "earned 0.2, 1.33× random" in armwise.simulate(world, "fixed(action=b)", runs=1).verdict


def test_a_reader_that_stops_early_does_not_cost_the_report(tmp_path, capsys, monkeypatch):
    def hang_up(*_):
        raise ValueError("the reader has gone")

    monkeypatch.setattr("armwise.cli.output.print_table", hang_up)
    command(capsys, "simulate", "--rounds", 100, "--policy", "random", "--report", tmp_path / "out.html")
    assert "random earned" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_the_version_is_told(capsys):
    assert command(capsys, "--version") == (0, f"armwise {armwise.__version__}\n", "")


def test_the_demo_ends_with_a_table_and_a_report(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output, _ = command(capsys, "demo")
    assert status == 0
    assert "(simulated)" in output
    assert "auto earned the most" in output
    assert (tmp_path / "armwise-demo.html").exists()


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_help_loads_no_heavy_library():
    code = "import sys, armwise.cli; print({'numpy', 'numba', 'polars', 'rich', 'litestar'} & set(sys.modules))"
    assert python(code) == "set()\n"


def test_a_second_process_compiles_nothing():
    code = """
import armwise
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
    bandit = armwise.Bandit()
    bandit.learn(bandit.choose(["a", "b"], {"age": 3}), 1)
    armwise.simulate(armwise.worlds.NewsSite(100), ["auto", "linucb"], runs=1)
print(len(compiles.buffer))
"""
    python(code)
    assert python(code) == "0\n"


def test_the_command_reads_a_table_in_another_encoding(tmp_path, capsys):
    (tmp_path / "table.csv").write_text("size;drink\n1,500;Café\n2,500;Thé\n", encoding="cp1252")
    flags = ["--label", "drink", "--encoding", "cp1252", "--decimal", ",", "--policy", "random", "--json"]
    assert json.loads(command(capsys, "simulate", tmp_path / "table.csv", *flags)[1])["rounds"] == 2
