"""`fit` and `recommend`, in Python and on the command line. The logs are simulated."""

import copy
import json

import numpy as np
import polars as pl
import pytest

import armwise
from armwise.cli import main
from armwise.data import tables, text_files
from tests.support import view

ITEMS = {"x": {"price": 1.0}, "=y": {"price": 2.0}, "z": {"price": 4.0}}
VISITS = pl.DataFrame({"user": ["u", "v"], "segment": ["m", "n"], "age": [0.5, -0.5]})


def clicks(count=600):
    generator = np.random.default_rng(0)
    segments, actions = generator.choice(["m", "n"], count), generator.choice(list(ITEMS), count)
    is_liked = actions == np.where(segments == "m", "x", "=y")
    columns = {"user": generator.choice(["u", "v"], count), "action": actions}
    columns |= {"reward": (generator.random(count) < np.where(is_liked, 0.7, 0.1)).astype(int), "segment": segments}
    return pl.DataFrame(columns | {"age": generator.uniform(-1, 1, count)})


def run(capsys, *arguments, status=0):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    printed = capsys.readouterr()
    assert ended.value.code == status, printed.err
    return printed.err if status else printed.out


@pytest.mark.parametrize("policy", ["auto", "linucb"])
def test_fit_equals_observing_each_row_and_recommend_equals_choose(tmp_path, policy):
    clicks().write_csv(tmp_path / "log.csv")
    fitted, taught = armwise.Bandit(policy).fit(tmp_path / "log.csv", items=ITEMS), armwise.Bandit(policy)
    taught.set_items(ITEMS)
    for row in clicks().iter_rows(named=True):
        taught.observe(row.pop("action"), row.pop("reward"), user=row.pop("user"), context=row)
    picks = fitted.recommend(VISITS.select("age", "user", Segment="segment", email=pl.lit("a@b")), k=9)
    assert picks.columns == ["row", "user", "rank", "action", "score"]
    assert picks.filter(rank=1)["action"].to_list() == ["x", "=y"]
    assert fitted.engine.turn == 0
    for number, visit in enumerate(VISITS.iter_rows(named=True), 1):
        scores = taught.choose(user=visit.pop("user"), context=visit).scores
        assert dict(picks.filter(row=number)["action", "score"].rows()) == pytest.approx(scores)


@pytest.mark.parametrize("policy", ["auto", "lints"])
def test_exploring_draws_as_choose_does(policy):
    bandit = armwise.Bandit(policy, seed=3).fit(clicks(30), items=ITEMS)
    twin = copy.deepcopy(bandit)
    pages = [twin.choose(user=visit.pop("user"), context=visit, k=2) for visit in VISITS.iter_rows(named=True)]
    picks = bandit.recommend(VISITS, k=2, explore=True)
    assert picks["action"].to_list() == [action for page in pages for action in page.actions]
    assert picks["probability"].to_list() == pytest.approx([p for page in pages for p in page.slot_probabilities])


def test_candidates_are_the_rows_own_then_stored_then_learned():
    bandit = armwise.Bandit(seed=0)
    with pytest.raises(ValueError, match="nothing to recommend"):
        bandit.recommend(VISITS)
    assert set(bandit.fit(clicks()).recommend(VISITS)["action"]) == set(ITEMS)
    bandit.set_items([7, 8])
    assert set(bandit.recommend(VISITS)["action"]) == {7, 8}
    own = bandit.recommend(VISITS.with_columns(candidates=pl.Series(["z|x", "new"])))
    assert own["row", "action"].rows() == [(1, "x"), (1, "z"), (2, "new")]
    with pytest.warns(UserWarning, match="lacks context .*: age"):
        bandit.recommend(VISITS.drop("age"))


def test_a_failed_fit_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(tables, "KEPT_BYTES", 10_000)
    (path := tmp_path / "log.csv").write_text(clicks(2000).write_csv() + "u,x,oops,m,0\n")
    bandit = armwise.Bandit(seed=0).fit(clicks(50))
    before = view(bandit)
    with pytest.raises(ValueError, match="line 2002"):
        bandit.fit(path, items={"w": None}, categorical="segment")
    assert view(bandit) == before
    assert "w" not in bandit.recommend(VISITS)["action"]


def test_further_rounds_count_no_event_twice():
    once, thrice = (armwise.Bandit("adalinucb", seed=0).fit(clicks(), rounds, items=ITEMS) for rounds in (1, 3))
    assert once.events == thrice.events == 600
    assert not once.recommend(VISITS).equals(thrice.recommend(VISITS))


def test_a_model_remembers_which_numbers_are_categories(tmp_path):
    (tmp_path / "log.csv").write_text(
        clicks().with_columns(pl.col("segment").replace(["m", "n"], ["01", "22"])).write_csv()
    )
    armwise.Bandit().fit(tmp_path / "log.csv").save(tmp_path / "model")
    scores = armwise.load(tmp_path / "model").choose(list(ITEMS), {"segment": 22, "age": 0}).scores
    assert scores["=y"] > 0.5 > scores["x"]


def test_a_stored_items_feature_can_be_named_a_category():
    (bandit := armwise.Bandit()).set_items(ITEMS)
    assert "price" in bandit.open_log(clicks(), categorical="Price").categorical


def test_fit_warns_of_what_it_left_out():
    with pytest.warns(UserWarning, match="'dwell' was left out"):
        armwise.Bandit().fit(clicks().with_columns(dwell=pl.col("reward") * 9))


def test_train_resume_and_recommend(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in {"all": clicks(), "first": clicks()[:300], "rest": clicks()[300:], "visits": VISITS}.items():
        frame.write_csv(f"{name}.csv")
    assert "context: category" in run(capsys, "train", "all.csv", "-o", "whole")
    run(capsys, "train", "first.csv", "-o", "parts")
    facts = json.loads(run(capsys, "train", "rest.csv", "-o", "parts", "--resume", "--json"))
    assert (facts["events"], facts["total_events"], facts["columns"]["reward"]) == (300, 600, "reward")
    assert run(capsys, "recommend", "whole", "visits.csv") == run(capsys, "recommend", "parts", "visits.csv")
    run(capsys, "recommend", "whole", "visits.csv", "-k", 1, "-o", "picks.csv")
    assert pl.read_csv("picks.csv")["action"].to_list() == ["x", "'=y"]
    assert "is an input" in run(capsys, "train", "all.csv", "-o", "all.csv", status=2)
    saved = (tmp_path / "whole").read_bytes()
    assert "no action column" in run(capsys, "train", "visits.csv", "-o", "whole", status=2)
    assert (tmp_path / "whole").read_bytes() == saved


def test_nested_numbers_in_a_json_context_are_learned():
    generator = np.random.default_rng(0)
    levels, actions = generator.normal(size=600).tolist(), generator.choice(["a", "b"], 600)
    contexts = [json.dumps({"user": {"level": level}, "vector": [level, 1]}) for level in levels]
    rewards = (np.array(levels) > 0) == (actions == "a")
    bandit = armwise.Bandit(seed=0).fit(pl.DataFrame({"action": actions, "reward": rewards, "context": contexts}))
    scores = bandit.choose(["a", "b"], {"user": {"level": 1.5}, "vector": [1.5, 1]}).scores
    assert scores["a"] > 0.8 > 0.2 > scores["b"]
