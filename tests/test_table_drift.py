"""Columns that look different in another block, file or table than where they were first read."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

import armwise
from armwise.data import text_files
from armwise.data.data_frames import as_polars, series_of
from armwise.data.tables import Dialect, Table
from armwise.features.wire import pack, unpack


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 2000)


@pytest.fixture(scope="module")
def shop():
    """Simulated: the young like tea, and so do those on version 1.0."""
    bandit = armwise.Bandit("linucb", seed=0)
    for age, version in [(20, "2.5"), (75, "2.5"), (75, "1.0")] * 5:
        for action in ("green tea", "port"):
            bandit.observe(
                action, (age == 20 or version == "1.0") == (action == "green tea"), {"age": age, "v": version}
            )
    return bandit


def written(folder, text, name="table.csv"):
    (folder / name).write_text(text)
    return folder / name


def tea_scores(bandit, table):
    return dict(bandit.recommend(table).filter(action="green tea").select("row", "score").iter_rows())


def expected(bandit, *contexts):
    scores = {row: bandit.choose(["green tea"], one).scores["green tea"] for row, one in enumerate(contexts, 1)}
    return pytest.approx(scores)


def test_a_visitor_without_context_keeps_their_row(shop, tmp_path):
    contexts = [{"age": 20, "v": "2.5"}, {}, {"age": 75, "v": "2.5"}]
    assert tea_scores(shop, pd.DataFrame(contexts)) == expected(shop, *contexts)
    assert tea_scores(shop, written(tmp_path, "age,v\n20,2.5\n\n,\n75,2.5\n,\n\n")) == expected(shop, *contexts)
    assert list(tea_scores(shop, written(tmp_path, "id,age,v\n7,20,2.5\n,,\n8,75,2.5\n,,\n"))) == [1, 3]
    with pytest.raises(ValueError, match="has no rows"), pytest.warns(UserWarning, match="lacks context"):
        shop.recommend(written(tmp_path, "id,age\n,\n"))


def test_recommend_reads_columns_as_the_model_met_them(shop, tmp_path):
    contexts = [{"age": 20, "v": "1.0"}, {"age": 9, "v": "1.0"}]
    assert tea_scores(shop, written(tmp_path, "age,v\n20,1.0\n09,1.0\n")) == expected(shop, *contexts)
    assert tea_scores(shop, pl.DataFrame({"age": ["20", "9"], "v": "1.0"})) == expected(shop, *contexts)
    with pytest.raises(ValueError, match="line 3, column 'age': 'unknown' is not a number"):
        shop.recommend(written(tmp_path, "age,v\n20,1.0\nunknown,1.0\nunknown,1.0\n"))


def test_set_items_reads_columns_as_the_model_met_them():
    bandit, twin = armwise.Bandit(), armwise.Bandit()
    bandit.set_items({"a": {"price": 1.5}})
    bandit.set_items(pd.DataFrame({"item_id": ["b"], "price": ["2.5"]}).rename_axis("index"))
    twin.set_items({"a": {"price": 1.5}, "b": {"price": 2.5}})
    assert unpack(pack(bandit.items)) == unpack(pack(twin.items))


def test_spaces_stay_within_values(shop, tmp_path):
    table = pl.DataFrame({"candidates": ["green tea"], "age": 20, "v": "1.0"})
    assert shop.recommend(table)["action"].to_list() == ["green tea"]
    assert Table(written(tmp_path, "home city\nNew York\nSan Jose\n")).first().frame.columns == ["home city"]


def test_one_decimal_mark_holds_for_the_whole_file(tmp_path, small_blocks, monkeypatch):
    monkeypatch.setattr("armwise.data.cells._SAMPLED_CELLS", 10)
    early, late = ("sales;town\n" + "1.250;Ulm\n" * rows + "0,5;Ulm\n" + "1.250;Ulm\n" * 500 for rows in (50, 500))
    assert {rows.decimal for rows in Table(written(tmp_path, early)).chunks()} == {","}
    with pytest.raises(ValueError, match="--decimal ,"):
        Table(written(tmp_path, late)).whole()
    assert len(Table(tmp_path / "table.csv", Dialect(decimal=",")).whole()) == 1001


@pytest.mark.parametrize(("first", "later", "ids"), [("1.0", "2.5", {1, "2.5"}), ("2.5", "1.0", {"1.0", "2.5"})])
def test_an_id_is_spelled_alike_in_every_block(tmp_path, small_blocks, first, later, ids):
    lines = [f"{first},0", *["1.0,1"] * 900, f"{later},0", *["1.0,1"] * 900]
    bandit = armwise.Bandit("ucb1").fit(written(tmp_path, "\n".join(["action,reward", *lines])))
    assert set(bandit.engine.ledger.ids.values()) == ids


def test_a_column_that_starts_with_missing_words_is_still_numbers(tmp_path, small_blocks):
    lines = [f"a,{row % 2},{'NA' if row < 600 else row % 7}" for row in range(900)]
    log = armwise.Bandit().open_log(written(tmp_path, "\n".join(["action,reward,age", *lines])))
    assert sum(batch.size for batch in log.batches()) == 900
    assert dict(log.reading)["age"] == "context: number"


def test_columns_that_a_later_file_adds_do_not_leak(tmp_path):
    written(tmp_path, "item_id,click\na,1\nb,0\n", "day1.csv")
    written(tmp_path, "item_id,click,revenue,user_id,note\na,1,9.5,7,x\nb,0,0,8,y\n", "day2.csv")
    with pytest.warns(UserWarning, match="'(revenue|user_id)' begins only in .*day2"):
        bandit = armwise.Bandit("linucb").fit(tmp_path)
    assert set(bandit.explain().features["feature"]) == {"note=x"}
    reading = dict(armwise.Bandit().open_log(tmp_path, user="user_id", ignore="note").reading)
    assert (reading["user_id"], reading["note"], reading["revenue"][:8]) == ("user", "ignored", "left out")


def test_booleans_named_as_categories_are_the_same_from_text(tmp_path):
    log = pl.DataFrame({"action": "a", "reward": [1, 0, 1, 1], "member": [True, False, False, True]})
    log.write_csv(tmp_path / "log.csv")
    bandits = [armwise.Bandit("linucb").fit(one, categorical=["member"]) for one in (log, tmp_path / "log.csv")]
    from_frame, from_text = ([one.choose(["a"], {"member": m}).scores["a"] for m in (True, False)] for one in bandits)
    assert from_text == from_frame
    assert from_text[0] > from_text[1]


@pytest.mark.parametrize(
    ("values", "column"),
    [
        ([np.int64(0), 0.9, None], [0, 0.9, None]),
        ([True, 0.5], [1, 0.5]),
        ([1, "none", 2], ["1", "none", "2"]),
        ([["x"], "y"], ['["x"]', '["y"]']),
        ([pd.Interval(1, 2), uuid.UUID(int=0)], ["(1, 2]", str(uuid.UUID(int=0))]),
    ],
)
def test_mixed_python_values_keep_their_meaning(values, column):
    assert series_of("cells", values).to_list() == column


def test_labels_that_are_alike_as_text_are_refused():
    with pytest.raises(ValueError, match="'1' appears twice"):
        as_polars(pd.DataFrame({1: [0], "1": [0]}))
