"""A model reads a new table's columns as it learned them, whatever they look like there. The logs are simulated."""

import copy
import json

import numpy as np
import polars as pl
import pytest

import armwise

ACTIONS = ["a", "b"]


def taught(*values):
    """It has learned that `a` suits the first size, and `b` the others."""
    bandit = armwise.Bandit("linucb", seed=0)
    for value in values * 20:
        for action in ACTIONS:
            bandit.observe(action, (action == "a") == (value == values[0]), {"size": value})
    return bandit


def scores(bandit, values):
    return [score for value in values for score in bandit.choose(ACTIONS, {"size": value}).scores.values()]


def log_file(folder, cells, header="size"):
    lines = (f"{ACTIONS[at % 2]},{at % 3 % 2},0.5,{cell}" for at, cell in enumerate(cells))
    (path := folder / "log.csv").write_text("\n".join([f"action,reward,probability,{header}", *lines]))
    return path


@pytest.mark.parametrize("header", ["size", "Size"])
@pytest.mark.parametrize(
    ("earlier", "later"),
    [(("38", "S"), ["38", "40"]), (("1.0", "beta"), ["1.0", "2.0"]), ((3, 5, "unknown"), [3, "unknown", 4.5, 'a "b"'])],
)
def test_fit_adds_to_the_features_that_were_learned(tmp_path, earlier, later, header):
    fitted, observed = taught(*earlier), taught(*earlier)
    cells = [cell if cell != 'a "b"' else '"a ""b"""' for cell in later]
    fitted.fit(log_file(tmp_path, cells * 3, header))
    for at, value in enumerate(later * 3):
        observed.observe(ACTIONS[at % 2], at % 3 % 2, {"size": value})
    assert scores(fitted, [*earlier, *later]) == pytest.approx(scores(observed, [*earlier, *later]))


def test_a_frame_of_integers_adds_to_categories():
    fitted, observed = taught("38", "S"), taught("38", "S")
    fitted.fit(pl.DataFrame({"action": ["b"], "reward": [1], "size": [38]}))
    observed.observe("b", 1, {"size": "38"})
    assert scores(fitted, ["38", "S"]) == pytest.approx(scores(observed, ["38", "S"]))


def test_stray_text_does_not_turn_learned_numbers_into_categories(tmp_path):
    bandit, log = taught(1, 2), log_file(tmp_path, [1, "small", "large", 2])
    before = scores(bandit, [1, 2])
    with pytest.raises(ValueError, match=r"line 3, column 'size': 'small' is not a number, which the model expects"):
        bandit.fit(log)
    assert scores(bandit, [1, 2]) == before
    assert bandit.fit(log, categorical="size").events == 84


def test_a_logs_items_add_to_the_features_that_were_learned(tmp_path):
    from_file = armwise.Bandit("linucb(scope=global)", seed=0)
    from_file.set_items({"a": {"fit": "38"}, "b": {"fit": "S"}})
    from_file.observe("a", 1)
    from_mapping = copy.deepcopy(from_file)
    (tmp_path / "items.csv").write_text("id,Fit\nc,38\nd,40")
    from_file.fit(log_file(tmp_path, [1, 2]), items=tmp_path / "items.csv")
    from_mapping.fit(log_file(tmp_path, [1, 2]), items={"c": {"fit": "38"}, "d": {"fit": "40"}})
    assert from_file.choose().scores == from_mapping.choose().scores


def test_a_trained_model_is_evaluated_on_the_features_that_it_learned(tmp_path):
    rows = [(action, int((action == "a") == (size == 38)), 0.5, size) for size in (38, 40) for action in ACTIONS]
    log = pl.DataFrame(rows * 200, schema=["action", "reward", "probability", "size"], orient="row")
    log.write_csv(tmp_path / "log.csv")
    from_file = armwise.evaluate(tmp_path / "log.csv", [taught("38", "40", "S")])
    from_text = armwise.evaluate(log.cast({"size": pl.String}), [taught("38", "40", "S")])
    assert from_file.table.equals(from_text.table)


def test_recommend_reads_numbers_beside_words_cell_by_cell(tmp_path):
    bandit = taught(3, 5, "unknown")
    (tmp_path / "visits.csv").write_text("id,size\n1,3\n2,unknown\n3,\n4,5")
    picks = bandit.recommend(tmp_path / "visits.csv").sort("row", "action")
    assert picks["score"].to_list() == pytest.approx(scores(bandit, [3, "unknown", None, 5]))


def test_two_spellings_of_an_earlier_column_stay_two_columns(tmp_path):
    (tmp_path / "1.csv").write_text("action,reward,size\na,1,3")
    (tmp_path / "2.csv").write_text("action,reward,Size,SIZE\nb,0,4,5")
    assert armwise.Bandit().fit(tmp_path).events == 2


@pytest.mark.parametrize("values", [(1.0, 2.0), ("38", "S")])
@pytest.mark.parametrize("forgets_values", [False, True])
@pytest.mark.parametrize(
    "names",
    [[f"f{number}" for number in range(3000)], ["q[1]", "q[2]"], ["size=S"], ["How likely is it?" * 9], ["é" * 60]],
    ids=["some share a short hash", "brackets", "equals sign", "too long to keep", "just too long"],
)
def test_recommend_reads_every_column_that_was_learned(tmp_path, names, values, forgets_values):
    bandit, contexts = armwise.Bandit("logistic_ucb", seed=0), [dict.fromkeys(names, value) for value in values]
    for turn in range(6):
        bandit.observe("a", turn % 2, contexts[turn % 2])
    if forgets_values:
        bandit.engine.encoder.names.forget_values(np.zeros(0, np.int64))
    pl.DataFrame(contexts[:1]).write_csv(tmp_path / "visits.csv")
    expected = bandit.choose(["a"], contexts[0]).scores["a"]
    assert bandit.recommend(tmp_path / "visits.csv")["score"].item() == pytest.approx(expected, rel=1e-9, abs=0)


def segmented(name, values, rows=100):
    """A uniform log in which `a` suits the first value, and `b` the other."""
    events = [
        (action, int((action == "a") == (value == values[0])), 0.5, value) for value in values for action in ACTIONS
    ]
    return pl.DataFrame(events * (rows // 4), schema=["action", "reward", "probability", name], orient="row")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("customer", ["new", "old"]),
        ("pool", ["indoor", "outdoor"]),
        ("position", [3, 9]),
        ("revenue", [-1.0, 2.0]),
        ("user", [{"tier": "gold"}, {"tier": "free"}]),
        ("item", [{"tier": "gold"}, {"tier": "free"}]),
        ("version", ["1.0", "2.5"]),
    ],
)
@pytest.mark.parametrize("spelled", [str, str.title])
def test_learned_context_stays_context_whatever_its_name(name, values, spelled):
    log, fitted, observed = segmented(name, values), armwise.Bandit("linucb"), armwise.Bandit("linucb")
    for bandit in (fitted, observed, observed):
        for row in log.to_dicts():
            bandit.observe(row["action"], row["reward"], {name: row[name]})
    table = log.cast({name: pl.Float64} if name == "version" else {}).rename({name: spelled(name)})
    picks = fitted.fit(table).recommend(table[:1].select(spelled(name))).sort("action")
    assert picks["score"].to_list() == pytest.approx(list(observed.choose(ACTIONS, {name: values[0]}).scores.values()))


def test_a_column_of_objects_is_no_user():
    reading = dict(armwise.Bandit().open_log(segmented("user", [{"tier": "gold"}, {"tier": "free"}])).reading)
    assert reading["user"].startswith("context")


def test_a_category_of_the_context_leaves_the_items_numbers_alone(tmp_path):
    bandit, items = armwise.Bandit("linucb(scope=global)"), {"x": {"size": 1.5}, "y": {"size": 3}}
    bandit.fit(log_file(tmp_path, ["38", "S", "M"] * 2), items={"a": {"size": 1.5}, "b": {"size": 2}})
    bandit = copy.deepcopy(bandit)
    found = bandit.choose(items, {"size": 38}).scores
    assert found == bandit.choose(items, {"size": "38"}).scores
    assert found["y"] == pytest.approx(2 * found["x"]) != 0


def test_a_declared_category_matches_a_header_in_any_letter_case():
    bandit = armwise.Bandit("linucb", categorical=["zip"]).fit(segmented("Zip", [75001, 10115]))
    assert bandit.choose(ACTIONS, {"zip": 75001}).scores["a"] > 0.9


@pytest.mark.parametrize(("header", "is_same"), [("Discount_$", True), ("discount %", False)])
def test_signs_tell_columns_apart(header, is_same):
    bandit = armwise.Bandit().fit(segmented("discount $", [1, 2]))
    assert ("discount $" in dict(bandit.open_log(segmented(header, [1, 2])).reading)) == is_same


def test_what_was_left_out_stays_out_of_logs_too_small_to_show_why():
    log = segmented("size", [1, 2], 400).with_columns(dwell=pl.col("reward") * 9, note=pl.lit("x"))
    with pytest.warns(UserWarning, match="'dwell' was left out"):
        bandit = copy.deepcopy(armwise.Bandit().fit(log, ignore="note"))
    reading = dict(bandit.open_log(log[:8]).reading)
    assert reading["dwell"] == reading["note"] == "left out, as before (see --keep)"
    assert dict(bandit.fit(log[:8], keep="note").open_log(log[:8]).reading)["note"] == "context: category"


def test_models_that_read_a_column_differently_are_not_compared():
    log = segmented("size", [38, 40])
    plain, respelled = armwise.Bandit().fit(log), armwise.Bandit().fit(log.rename({"size": "Size"}))
    for other in (armwise.Bandit().fit(log, categorical="size"), respelled):
        with pytest.raises(ValueError, match=r"(?i)read the column 'size' differently"):
            armwise.evaluate(log, [plain, other])


def test_numbers_beside_words_may_be_spelled_as_anywhere(tmp_path):
    bandit = taught(3, 5, "unknown")
    (tmp_path / "visits.csv").write_text('id,size\n1,"$1,200.50"\n2,5%\n3,NA\n4,unknown\n5,TRUE')
    picks = bandit.recommend(tmp_path / "visits.csv").sort("row", "action")
    assert picks["score"].to_list() == pytest.approx(scores(bandit, [1200.5, 0.05, None, "unknown", 1]))


@pytest.mark.parametrize(
    "value",
    [np.array(["j", "t u"]), np.array([0.5, -1.0]), np.array([10, 2]), [{"sku": "x y"}], [True, False]],
    ids=str,
)
def test_lists_are_read_as_pandas_prints_them(tmp_path, value):
    fitted, observed = armwise.Bandit("linucb").fit(log_file(tmp_path, [f'"{value}"'] * 2)), armwise.Bandit("linucb")
    observed.observe("a", 0, {"size": value})
    observed.observe("b", 1, {"size": value})
    assert scores(fitted, [value]) == pytest.approx(scores(observed, [value]))


def test_personalizers_logs_name_features_as_its_calls_do(tmp_path):
    actions = {"pasta": [{"taste": "salty"}], "salad": [{"taste": "fresh", "_note": 1}]}
    multi = [{"_tag": tag, "i": {"constant": 1, "id": tag}, "j": features} for tag, features in actions.items()]
    contexts = [[{"time": "noon"}, {"device": {"os": "ios"}}], [{"device": {"os": "ios"}}, {"device": {"new": True}}]]
    label = {"_label_cost": -1, "_label_probability": 0.5, "_labelIndex": 0}
    events = [label | {"c": {"FromUrl": context, "_multi": multi}} for context in contexts]
    (tmp_path / "log.json").write_text("\n".join(map(json.dumps, events)))
    fitted, observed = armwise.Bandit("linucb").fit(tmp_path / "log.json"), armwise.Bandit("linucb")
    for context in contexts:
        observed.observe("pasta", 1, context, features=actions["pasta"])
    for context in contexts:
        assert fitted.choose(actions, context).scores == pytest.approx(observed.choose(actions, context).scores)


def test_rows_that_share_an_events_key_are_a_page():
    log = segmented("size", [1, 2], 400).with_columns(position=pl.int_range(400) % 2, event_id=pl.int_range(400) // 2)
    found, told = armwise.evaluate(log, "auto"), armwise.evaluate(log.drop("event_id"), "auto", slates=True)
    assert found.table.equals(told.table)


def test_a_user_column_keeps_its_part_beside_columns_named_after_it():
    log = segmented("user.age", [20, 60]).with_columns(user=pl.lit("ann"))
    assert dict(armwise.Bandit().fit(log).open_log(log).reading)["user"] == "user"


@pytest.mark.parametrize("header", ["Context", "CONTEXT"])
def test_the_column_of_whole_contexts_may_have_capitals(tmp_path, header):
    cells, values = ['"{""size"": ""S""}"', '"{""size"": ""M""}"', '"{""size"": ""M""}"'] * 8, ["S", "M"]
    clean = armwise.Bandit("linucb").fit(path := log_file(tmp_path, cells, "context"))
    ranked = clean.recommend(path)
    shouted = armwise.Bandit("linucb").fit(path := log_file(tmp_path, cells, header))
    assert scores(shouted, values) == pytest.approx(scores(clean, values))
    assert clean.recommend(path).equals(ranked)


@pytest.mark.parametrize(("value", "met"), [("home", 0), ({"page": "home"}, 1)])
def test_a_feature_may_be_called_context_with_a_capital(value, met):
    fitted, observed, context = armwise.Bandit("linucb"), armwise.Bandit("linucb"), {"Context": value}
    for bandit in [fitted, observed] * met + [observed]:
        bandit.observe("a", 1, context)
    fitted.fit(pl.DataFrame([{"action": "a", "reward": 1, **context}]))
    assert fitted.choose(ACTIONS, context).scores == pytest.approx(observed.choose(ACTIONS, context).scores)
