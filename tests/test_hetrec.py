"""The HetRec data sets from folders, zips and a local server, and the paper's report on them."""

import functools
import json
import shutil
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import polars as pl
import pytest

from armwise.cli import main
from armwise.data.graphs import friend_keys
from armwise.data.worlds import delicious, hetrec, lastfm
from armwise.evaluation.intervals import Estimate
from armwise.features.keys import key_of
from armwise.papers.adalinucb.findings import NO, SMALLER, UNCLEAR, YES, judged
from armwise.papers.adalinucb.friendship import friendship_test, most_alike, relations_of
from tests.support import shared

USERS, ITEMS = 20, 90


def write_set(folder, layout):
    """A small simulated data set in one of the three layouts, with the official files' line ends."""
    generator = np.random.default_rng(0)
    pairs = [(user, item) for user in range(USERS) for item in generator.choice(ITEMS, 12, replace=False)]
    tagged = [(user, item, tag, 1289255362000) for user, item in pairs for tag in generator.choice(40, 3)]
    counts = pl.DataFrame(tagged, orient="row").group_by("column_1", "column_2").len().rows()
    friends = [(user, (user + 1) % USERS, 1286151259000) for user in range(USERS)]
    contacts = {"user_contacts-timestamps.dat": ("userID contactID timestamp", friends)}
    files = {
        "lastfm": {
            "user_taggedartists.dat": ("userID artistID tagID day", tagged),
            "user_friends.dat": ("userID friendID since", friends),
        },
        "delicious": contacts
        | {
            "user_taggedbookmarks-timestamps.dat": ("userID bookmarkID tagID timestamp", tagged),
            "bookmark_tags.dat": ("bookmarkID tagID tagWeight", counts),
        },
        "partial": contacts
        | {
            "user_bookmarks.tsv": ("userID bookmarkID", pairs),
            "bookmark_tag_counts.tsv": ("bookmarkID tagID count", counts),
        },
    }
    folder.mkdir(parents=True)
    for name, (header, rows) in files[layout].items():
        (folder / name).write_bytes(
            "".join("\t".join(map(str, row)) + "\r\n" for row in [header.split(), *rows]).encode()
        )
    return folder


def zipped(folder, path):
    return shutil.make_archive(str(path), "zip", folder)


def pools(world):
    return np.concatenate([batch.pool_rows for batch in world.batches(0)]).tolist()


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code


@pytest.mark.parametrize(("layout", "opener"), [("lastfm", lastfm), ("delicious", delicious), ("partial", delicious)])
def test_a_folder_its_parent_and_their_zips_give_one_world(tmp_path, layout, opener):
    folder = write_set(tmp_path / "parent" / "set", layout)
    world = opener(folder)
    assert world.rounds == USERS * 12
    assert ("partial" in world.name) == ("partial" in world.description) == (layout == "partial")
    for source in (folder.parent, zipped(folder, tmp_path / "flat"), zipped(folder.parent, tmp_path / "nested")):
        assert pools(opener(source)) == pools(world)


def test_cutting_the_visits_elsewhere_changes_no_draw(tmp_path):
    world = lastfm(write_set(tmp_path / "set", "lastfm"))
    parts = world.visits(0, [(0, 7), (7, world.rounds)])
    assert np.concatenate([batch.pool_rows for batch in parts]).tolist() == pools(world)


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        ("", "not in HetRec's format"),
        ("a,b\n1,2\n", "not in HetRec's format"),
        ("bookmarkID\ttagID\ttagWeight\n1\tx\t1\n", "not in HetRec's format"),
        ("bookmarkID\ttagID\ttagWeight\n1\t\t1\n", "empty cells"),
        ("bookmarkID\ttagID\ttagWeight\n1\t1\t-1\n", "below 1"),
        ("bookmarkID\ttagID\ttagWeight\n1\t1\t1\n", "too few items"),
        ("bookmarkID\ttagID\ttagWeight\n777\t1\t1\n", "too few items"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, contents, complaint):
    folder = write_set(tmp_path / "set", "delicious")
    (folder / "bookmark_tags.dat").write_text(contents)
    with pytest.raises(ValueError, match=complaint):
        delicious(folder)


def test_damaged_oversized_and_wrong_zips_are_refused(tmp_path, monkeypatch):
    whole = tmp_path / "whole.zip"
    zipped(write_set(tmp_path / "set", "lastfm"), tmp_path / "whole")
    data, start = whole.read_bytes(), zipfile.ZipFile(whole).getinfo("user_taggedartists.dat").header_offset + 99
    for damaged in (data[: len(data) // 2], data[:start] + bytes(50) + data[start + 50 :]):
        (tmp_path / "damaged.zip").write_bytes(damaged)
        with pytest.raises(ValueError, match=r"damaged\.zip"):
            lastfm(tmp_path / "damaged.zip")
    with pytest.raises(FileNotFoundError, match=r"no bookmark_tags\.dat"):
        delicious(whole)
    monkeypatch.setattr(hetrec, "LARGEST_PART", 100)
    with pytest.raises(ValueError, match="over the limit"):
        lastfm(whole)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The folder that a local stand-in for the download site serves."""
    (folder := tmp_path / "site").mkdir()
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(hetrec, "DOWNLOADS", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(hetrec, "cache_folder", lambda: tmp_path / "cache")
        yield folder
        server.shutdown()


@pytest.mark.parametrize("opener", [lastfm, delicious])
def test_a_set_is_downloaded_once_and_a_failed_download_is_not_kept(site, tmp_path, opener):
    name, folder = f"hetrec2011-{opener.__name__}-2k", write_set(tmp_path / "set", opener.__name__)
    with pytest.raises(ValueError, match=r"cannot download .*404.*--data"):
        opener()
    (site / f"{name}.zip").write_text("<html>Please log in</html>")
    with pytest.raises(ValueError, match="not a zip"):
        opener()
    zipped(folder, site / name)
    assert pools(opener()) == pools(opener(folder))
    (site / f"{name}.zip").unlink()
    assert opener().rounds == USERS * 12


def test_simulate_says_when_it_uses_the_partial_copy(capsys):
    data = shared("delicious-partial")
    assert not run("simulate", "delicious", "--data", data, "--policy", "random", "--runs", 1, "--json")
    result = json.loads(capsys.readouterr().out)
    assert (result["world"], result["rounds"]) == ("Delicious (partial copy)", 87_210)


def test_reproduce_writes_every_table_and_figure(tmp_path, capsys):
    write_set(tmp_path / "data" / "one", "lastfm"), write_set(tmp_path / "data" / "other", "partial")
    report = tmp_path / "paper.html"
    assert not run("reproduce", "adalinucb", "--data", tmp_path / "data", "--quick", "--report", report, "--json")
    result, page = json.loads(capsys.readouterr().out), report.read_text()
    assert result["visits"] == {"LastFM": 240, "Delicious (partial copy)": 240}
    assert {claim["holds"] for claim in result["claims"]} == {"not judged"}
    for exhibit in ("Table 2", "Table 3", "Table 4", "Tables 5 and 6", *(f"Figure {n}" for n in range(5, 11))):
        assert exhibit in page
    tables = {path.stem: pl.read_csv(path) for path in (tmp_path / "paper-tables").iterdir()}
    totals = tables["figure5_totals"].filter(data="LastFM")
    assert {"auto", "CoLin", "LinUCB, tuned", "AdaLinUCB, frozen filter"} <= set(totals["method"])
    assert totals["paper_reward_gain_percent"][0] == 14.47
    assert (
        tables["figure5_over_time"].filter(data="LastFM", visit=240)["reward"].to_list() == totals["reward"].to_list()
    )
    assert tables["figure6_top_k"].filter(data="LastFM", K=1)["reward"].to_list() == totals["reward"].to_list()
    assert tables["table2_statistics"]["measured"][0] == USERS


@pytest.mark.parametrize("options", [[], ["--runs", 0], ["--report", "missing/report.html"], ["--tables", "missing/a"]])
def test_reproduce_refuses_mistakes_before_it_runs(tmp_path, monkeypatch, capsys, options):
    monkeypatch.chdir(tmp_path)
    assert run("reproduce", "adalinucb", "--data", tmp_path, *options) == 2
    assert (options or ["neither"])[0].strip("-") in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("mean", "margin", "paper", "holds"),
    [
        (12, 2, 14, YES),
        (5, 2, 14, SMALLER),
        (1, 2, 14, NO),
        (-3, 2, None, NO),
        (1, 2, None, UNCLEAR),
        (9, np.nan, 4, UNCLEAR),
    ],
)
def test_claims_are_judged_by_their_interval(mean, margin, paper, holds):
    assert judged("claim", Estimate(mean, mean - margin, mean + margin), paper).holds == holds


def test_friends_of_friends_are_two_steps_away_even_through_a_user_without_a_filter():
    keys = np.array([key_of(user) for user in ("a", "b", "d", "loner")])
    relations = relations_of(friend_keys([("a", "b"), ("b", "c"), ("c", "d")]), keys)
    assert np.argwhere(relations["friends"]).tolist() == [[0, 1], [1, 0]]
    assert np.argwhere(relations["friends of friends"]).tolist() == [[1, 2], [2, 1]]


@pytest.mark.parametrize(("likeness", "holds"), [(5, YES), (0, NO)])
def test_the_friendship_test_finds_planted_likeness_and_no_other(likeness, holds):
    generator, circles = np.random.default_rng(0), np.arange(120) // 6
    filters = likeness * generator.normal(size=(20, 9))[circles] + generator.normal(size=(120, 9))
    friends = {"friends": circles[:, None] == circles}
    (claim,) = friendship_test(most_alike(filters), friends, generator.integers(1, 50, 120), 0).claims
    assert claim.holds == holds
