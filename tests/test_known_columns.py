"""A model reads a new table's columns as it learned them, whatever they look like there. The logs are simulated."""

import copy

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
        bandit.engine.encoder.names.forget_context_values()
    pl.DataFrame(contexts[:1]).write_csv(tmp_path / "visits.csv")
    expected = bandit.choose(["a"], contexts[0]).scores["a"]
    assert bandit.recommend(tmp_path / "visits.csv")["score"].item() == pytest.approx(expected, rel=1e-9, abs=0)
