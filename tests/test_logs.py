"""Reading logs: columns, order, candidates, leaks and the rewards join. The logs are simulated."""

import gzip
import json
import pickle
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from armwise.data import text_files
from armwise.data.logs import join, ordering, vw
from armwise.data.logs.opening import LogOptions, open_log
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_records
from armwise.features.keys import NOBODY, key_of
from tests.support import shared

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def read(source, **options):
    return open_log(source, LogOptions(**options))


def events(log):
    found = []
    for batch in log.batches():
        for index in range(batch.size):
            pool = [str(batch.items.ids[row]) for row in batch.pool_rows[slice(*batch.pool_spans[index])]]
            span = slice(*batch.context_spans[index])
            context = dict(
                zip(map(batch.names.name, batch.context_keys[span]), batch.context_values[span], strict=True)
            )
            event = {"action": pool[batch.shown[index]], "pool": pool, "context": context}
            columns = ("rewards", "probabilities", "users", "slots", "weights", "due")
            found.append(event | {name: column[index] for name in columns if len(column := getattr(batch, name))})
    return found


def column(log, name):
    return [event[name] for event in events(log)]


def clicks(count=60):
    generator = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "Timestamp": [datetime(2024, 1, 1) + timedelta(minutes=minute) for minute in range(count)],
            "User ID": generator.choice(["001", "002"], count),
            "ITEM_ID": generator.choice([7, 8, 9], count),
            "click": generator.random(count) < 0.2,
            "pscore": generator.choice([0.25, 0.5], count),
            "country": generator.choice(["FR", "NA"], count),
            "age": generator.integers(18, 70, count),
        }
    )


@pytest.fixture
def write(tmp_path):
    def written(text, name="log.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


def test_every_format_gives_the_same_events(tmp_path):
    import pandas as pd

    frame, folder = clicks(), tmp_path / "days"
    folder.mkdir()
    frame.write_csv(tmp_path / "a.tsv", separator="\t")
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_excel(tmp_path / "a.xlsx", position="A3")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    frame[:30].write_csv(folder / "day2.csv")
    frame[30:].select(reversed(frame.columns)).rename(str.lower).write_parquet(folder / "day10.parquet")
    (folder / "_SUCCESS").touch()
    expected, indexed = events(read(frame)), pd.DataFrame(frame.to_dict(as_series=False)).set_index("Timestamp")
    assert expected[0]["users"] == key_of(frame["User ID"][0])
    assert expected[0]["context"] == {f"country={frame['country'][0]}": 1, "age": frame["age"][0]}
    for source in [*tmp_path.glob("a.*"), folder, str(folder / "day*"), indexed, frame.lazy()]:
        assert events(pickle.loads(pickle.dumps(read(source)))) == expected, source


def test_ids_that_pandas_wrote_as_floats(write):
    assert column(read(write("action,reward,user\n1,0,7.0\n1,0,\n")), "users") == [key_of(7), NOBODY]


def test_a_word_for_nothing_among_json_numbers(write):
    lines = [json.dumps({"action": "a", "reward": 0, "age": age}) for age in ("n/a", 31)]
    assert column(read(write("\n".join(lines), "log.jsonl")), "context") == [{}, {"age": 31}]


def test_an_id_too_long_for_any_integer_type(write):
    path = write(json.dumps({"action": "a", "reward": 0, "user": 10**40}), "log.jsonl")
    assert column(read(path), "users") == [key_of(10**40)]


def test_lists_that_pandas_wrote(write):
    log = read(write("""action,reward,tags\na,0,"['x', 'y']"\na,0,[]\n"""))
    assert column(log, "context") == [{"tags=x": 1, "tags=y": 1}, {}]


def test_it_says_how_it_read_each_column(write):
    path = write("event_id,shown_as,won,zip,shop,note,revenue\n1,a,yes,01234,5,x,3\n2,b,no,12345,6,y,0\n")
    log = read(path, action="Shown As", reward="won", ignore="note", categorical=["shop"])
    uses = ["key, not context", "action", "reward", "context: category", "context: category", "ignored"]
    assert [use for _, use in log.reading[:6]] == uses
    assert log.reading[6][1].startswith("left out")
    assert not log.has_probabilities
    assert column(log, "context") == [{"zip=01234": 1, "shop=5": 1}, {"zip=12345": 1, "shop=6": 1}]
    for options in ({}, {"action": "nope"}, {"action": "shown_as", "categorical": "nope"}):
        with pytest.raises(ValueError, match="it has event_id, shown_as"):
            read(path, **options)


@pytest.mark.parametrize(
    ("row", "name"),
    [
        (",1,0.5,1,1,a|b,1", "action"),
        ("c,1,0.5,1,1,a|b,1", "action"),
        ("a,,0.5,1,1,a|b,1", "reward"),
        ("a,inf,0.5,1,1,a|b,1", "reward"),
        ("a,1,0,1,1,a|b,1", "prob"),
        ("a,1,1.5,1,1,a|b,1", "prob"),
        ("a,1,0.5,soon,1,a|b,1", "time"),
        ("a,1,0.5,1,1.5,a|b,1", "slot"),
        ("a,1,0.5,1,1,,1", "pool"),
        ("a,1,0.5,1,1,a|b,old", "age"),
    ],
)
def test_a_bad_value_names_file_line_and_column(write, row, name):
    path = write("Title\naction,reward,prob,time,slot,pool,age\n" + "a,1,0.5,1,1,a|b,30\n" * 20 + f"\n{row}\n")
    with pytest.raises(ValueError, match=f"log.csv, line 24, column '{name}'"):
        events(read(path))


def test_rows_are_sorted_by_time_through_files(tmp_path, monkeypatch):
    frame = clicks(300)
    expected = events(read(frame))
    frame.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "log.csv")
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(ordering, "BUCKET_BYTES", 10_000)
    log = read(tmp_path / "log.csv")
    assert events(log) == events(pickle.loads(pickle.dumps(log))) == expected
    assert "sorted" in " ".join(log.notes)


def test_no_item_is_a_candidate_before_its_first_appearance(write, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 30)
    log = read(write("action,reward,position\n" + "".join(f"{a},0,{n % 3 + 1}\n" for n, a in enumerate("bbabbacab"))))
    assert ["".join(pool) for pool in column(log, "pool")] == ["b"] * 2 + ["ba"] * 4 + ["bac"] * 3
    assert (log.slots, column(log, "slots")[:3]) == (3, [0, 1, 2])
    assert all(word in " ".join(log.notes) for word in ("first appearance", "positions"))


@pytest.mark.parametrize(
    "listed", ["7|x", "7; x", "7 x", '[7, "x"]', "['7', 'x']", '{"7": {"a": 1}, "x": null}', ["7", "x"]]
)
def test_candidates_in_any_spelling(listed):
    (event,) = events(read(pl.DataFrame({"action": ["x"], "reward": [1], "candidates": [listed]})))
    assert (event["action"], event["pool"]) == ("x", ["7", "x"])


def test_the_services_export(write):
    record = {"event_id": "e", "timestamp": 1, "user": None, "action": "a", "reward": 1, "probability": 0.5}
    records = [
        record | {"position": None, "candidates": ["a", "b"], "context": {"geo": {"city": "Oslo"}, "tags": ["x"]}},
        record | {"position": None, "candidates": {"b": {"price": 2}, "a": None}, "context": {"age": 3, "ip": "z"}},
    ]
    log = read(write("\n".join(map(json.dumps, records)), "log.jsonl"), ignore="ip")
    assert column(log, "context") == [{"geo.city=Oslo": 1, "tags=x": 1}, {"age": 3}]
    assert (column(log, "pool"), log.has_users) == ([["a", "b"], ["b", "a"]], False)


def test_columns_that_give_the_reward_or_the_action_away_are_left_out():
    frame, noise = clicks(3000), pl.Series(np.random.default_rng(1).random(3000))
    telling = {
        "dwell": pl.col("click") * noise,
        "landing": pl.when("click").then(pl.lit("page")),
        "status": pl.when("click").then(pl.lit("won")).otherwise("country"),
        "bought": pl.col("click") & (noise < 0.2),
        "item_price": pl.col("ITEM_ID") * 2.5,
    }
    frame = frame.with_columns(**telling, keen=pl.col("click") + 3 * noise.shuffle(0) > 2)
    log = read(frame)
    assert {name for name, use in log.reading if use.startswith("left out")} == set(telling)
    assert len(log.cautions) == len(telling)
    assert set(events(log)[0]["context"]) - {"country=FR", "country=NA"} == {"age", "keen"}
    assert dict(read(frame, keep="dwell").reading)["dwell"] == "context: number"
    nested = read(frame.select("ITEM_ID", "click", context=pl.struct("age", "dwell").struct.json_encode()))
    assert set(events(nested)[0]["context"]) == {"age"}


def test_the_join_credits_the_latest_impression_and_reports_the_rest(write):
    log = write("day,user,item\n2024-01-05,u,a\n2024-01-01,u,a\n2024-01-02,v,a\n2024-01-20,u,b\n")
    rows = ["1,u,a,2024-01-06,5", "1,u,a,2024-01-06,5", "2,u,a,2024-01-07,2", "3,v,a,2024-01-19,1"]
    rows += ["4,u,b,2024-01-03,1", "5,w,a,2024-01-03,1"]
    orders = write("\n".join(["order_id,user_id,sku,day,amount", *rows]), "orders.csv")
    joined = read(log, timestamp="day", rewards=orders, on="user,item=sku", window="3d")
    assert (column(joined, "rewards"), column(joined, "due")) == ([0, 0, 7, 0], [2, 2, 3, 4])
    (account,) = joined.cautions
    for part in ("2 of 6", "1 matched no", "1 came before", "1 came more than 3d", "line 5", "1 repeated"):
        assert part in account
    with pytest.raises(ValueError, match="several impressions"):
        read(log, rewards=orders, on="user")


@quick
@given(*[st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30)), max_size=12)] * 2)
def test_the_join_equals_a_direct_search(shown, bought):
    shown, bought = [(0, 0), *shown], [(0, 0), *bought]
    impressions = pl.DataFrame(shown, ["user", "time"], orient="row").with_columns(action=1)
    purchases, ordered = pl.DataFrame(bought, ["user", "time"], orient="row"), sorted(shown, key=lambda row: row[1])
    expected = [0] * len(shown)
    for user, time in bought:
        if earlier := [at for at, row in enumerate(ordered) if row[0] == user and time - 5 <= row[1] <= time]:
            expected[earlier[-1]] += 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(join, "_IMPRESSIONS_AT_ONCE", 4)
        log = read(impressions, rewards=purchases, on="user", window="5s", time_format="seconds")
    assert column(log, "rewards") == expected


def test_a_window_needs_the_unit_of_counted_time():
    shown = pl.DataFrame({"date": [45_292.5], "user": 1, "action": 1})
    options = {"rewards": pl.DataFrame({"date": ["2024-01-02 11:00"], "user": 1}), "on": "user", "window": "1d"}
    with pytest.raises(ValueError, match="--time-format seconds, days or excel"):
        read(shown, **options)
    assert column(read(shown, **options, time_format="excel"), "rewards") == [1]


def test_honest_columns_are_kept():
    generator = np.random.default_rng(2)
    cities = pl.Series(generator.integers(700, size=4000)).cast(pl.String) + "x"
    frame = clicks(4000).with_columns(click=generator.random(4000) < 0.5, city=cities, trend=np.arange(4000))
    assert read(frame).cautions == []


def test_usual_names_with_other_meanings(write):
    log = read(write("date,time,position,arm,click\n2024-01-01,10:00,left,Tea,0\n2024-01-01,9:30,top,tea,1\n"))
    assert column(log, "context") == [{"position=top": 1}, {"position=left": 1}]
    assert "look alike" in log.cautions[0]
    assert column(read(write("time,arm,click\nmorning,a,0\n")), "context") == [{"time=morning": 1}]


def test_sorting_mixes_listed_and_described_candidates(write):
    write('{"time": 2, "action": "a", "reward": 0, "candidates": ["a", "b"]}', "1.jsonl")
    path = write('{"time": 1, "action": "c", "reward": 0, "candidates": {"c": {"x": 1}}}', "2.jsonl")
    assert column(read(path.parent), "pool") == [["c"], ["a", "b"]]


words = st.text("abé_", min_size=1, max_size=3)
numbers = st.floats(-1e20, 1e20).map(lambda number: float(f"{number:.9g}") if abs(number) > 1e-9 else 0.0)
spaces = st.tuples(st.lists(words, unique=True, max_size=3), st.dictionaries(words, numbers | words, max_size=3))


@quick
@given(st.dictionaries(words | st.just(""), spaces, min_size=1, max_size=3), numbers)
def test_vw_features_get_the_keys_of_dicts(tmp_path_factory, namespaces, cost):
    line, context = f"3:{cost}:0.25 'tag ", {}
    for space, (tags, named) in namespaces.items():
        pairs = [f"{name}{'=' if isinstance(value, str) else ':'}{value}" for name, value in named.items()]
        line += " ".join([f"|{space}", *tags, *pairs, ""])
        context |= {space: tags} | {f"{space}.{name}".lstrip("."): value for name, value in named.items()}
    if set(namespaces) & set(namespaces.get("", ((), ()))[1]):
        return  # One dict cannot hold both a namespace and a feature of that name.
    (path := tmp_path_factory.getbasetemp() / "log.vw").write_text(line, encoding="utf-8")
    (batch,), encoder = read(path).batches(), Encoder()
    _, keys, values = encode_records([context], encoder)
    assert batch.context_keys.tolist() == keys.tolist()
    assert [*batch.context_values, *batch.rewards] == pytest.approx([*values, -cost], rel=1e-14)
    assert list(map(batch.names.name, keys)) == list(map(encoder.names.name, keys))


@quick
@given(st.text("12:.|e-a ='\n", max_size=30), st.sampled_from(["1:0:0.5 | a\n2:0:1 | a\n", "shared | a\n0:0:1 | a\n"]))
def test_any_vw_text_is_read_or_refused_by_line(tmp_path_factory, text, start):
    (path := tmp_path_factory.getbasetemp() / "any.vw").write_text(start + text)
    try:
        outcome = all(0 < chance <= 1 for chance in column(read(path), "probabilities"))
    except ValueError as error:
        outcome = "any.vw, line" in str(error)
    assert outcome


def test_vw_labels(write):
    log = read(write("2:-1:0.5 |a x |b y\n| unlabelled\n3 1:0:0.5 2 |a:2 x\n3:2:1 |\n"), ignore="b")
    assert [(event["action"], event["pool"], event["rewards"], event["context"]) for event in events(log)] == [
        ("2", ["2"], 1, {"a=x": 1}),
        ("1", ["3", "1", "2"], 0, {"a=x": 2}),
        ("3", ["2", "3", "1"], -2, {}),
    ]
    assert "line 2" in log.cautions[0]
    with pytest.raises(ValueError, match=r"line 2, column 13: 'b:nan'"):
        events(read(write("1:0:0.5 | a\n1:0:0.5 | a b:nan\n")))


def test_cb_adf_events_survive_the_cuts_between_blocks(write, monkeypatch):
    monkeypatch.setattr(vw, "_BLOCK_BYTES", 20)
    log = read(write("shared |u s\n| a\n0:-1:0.5 | b\n| c\n\n" * 5))
    assert [(event["action"], len(event["pool"]), event["context"]) for event in events(log)] == [
        ("1", 3, {"u=s": 1})
    ] * 5


def test_dsjson(write):
    context = {"geo": {"city": "Oslo", "_ip": "x"}, "_multi": [{"_tag": "a"}, {"_tag": "b"}]}
    event = {"_label_cost": -2, "_label_probability": 0.8, "_labelIndex": 1.0, "c": context, "pdrop": 0.75}
    log = read(write("\n".join(map(json.dumps, [event | {"_skipLearn": True}, event])), "log.json"))
    (found,) = events(log)
    assert [found[name] for name in ("action", "rewards", "weights", "context")] == ["b", 2, 4, {"geo.city=Oslo": 1}]
    assert "_skipLearn" in log.cautions[0]


@pytest.mark.parametrize("fault", [{"_labelIndex": 2}, {"_labelIndex": None}, {"_label_cost": "x"}, {"c": {}}])
def test_a_faulty_dsjson_event_is_named(write, fault):
    event = {"_label_cost": 0, "_labelIndex": 0, "c": {"_multi": [{"a": 1}]}}
    with pytest.raises(ValueError, match=r"log\.json, line 3: .*(_label|_multi)"):
        read(write(f"{json.dumps(event)}\n\n{json.dumps(event | fault)}", "log.json"))


def test_yahoo_is_recognised(write):
    assert column(read(write("1317513291 id-2 1 |user 1 9 |id-1 |id-2\n", "day")), "probabilities") == [0.5]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("vw/cb_load.dat", 113),
        ("vw/cb_test.ldf", 2),
        ("vw/dsjson_cb.json", 23),
        ("open-bandit/bts/men", 10_000),
    ],
)
def test_real_logs(name, count):
    log = read(shared(name))
    assert sum(batch.size for batch in log.batches()) == log.events == count
    assert not any(use.startswith("left out") for _, use in log.reading)
