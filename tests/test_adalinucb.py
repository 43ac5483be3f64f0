"""AdaLinUCB's formulas, windows and memory, and what is particular to its two sharing baselines."""

import copy

import numpy as np
import pytest
from scipy.special import expit

import armwise
from armwise.features.batch import LogBatch, WorldBatch
from armwise.features.encoder import Encoder
from armwise.features.items import Items
from armwise.features.keys import key_of
from armwise.models.grouped_ridge import KEPT_ABOVE
from armwise.policies import as_policy
from tests.references import adalinucb, colin, hybrid_linucb
from tests.support import FRIENDS, Scripted, learned_state, make, play, shared, visits

WIDTH = 11  # more than one lane, and not a whole number of them


def model_of(bandit):
    return bandit.engine.models[0]


def filter_of(bandit, user="u"):
    return model_of(bandit).filter_of(key_of(user))


def teach(bandit, count, scale=1.0, user="u", seed=0):
    generator = np.random.default_rng(seed)
    rows, rewards = generator.uniform(-scale, scale, (count, WIDTH)), (generator.random(count) < 0.4).astype(float)
    for row, reward in zip(rows, rewards, strict=True):
        bandit.observe("a", reward, user=user, features=row)
    return rows, rewards


def exact(x, weights, rows, rewards, ridge=0.3):
    """The paper's centre and variance."""
    matrix = expit(np.outer(x, x)) * weights * np.linalg.inv(rows.T @ rows + ridge * np.eye(len(x)))
    return x @ matrix @ (rows.T @ rewards), x @ matrix @ x


def slopes(loss, weights):
    nudges = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    return np.reshape([(loss(weights + one) - loss(weights - one)) / 2e-6 for one in nudges], weights.shape)


@pytest.mark.parametrize("scale", [0.4, 1, 3])
def test_the_step_is_the_gradient_of_the_squared_error_by_finite_differences(scale):
    bandit = make("adalinucb(window=4, learning_rate=0.2)")
    rows, rewards = teach(bandit, 30, scale)
    before = filter_of(bandit)
    bandit.observe("a", 1, user="u", features=rows[3])
    rows, rewards = np.vstack([rows, rows[3]]), np.append(rewards, 1)

    def loss(weights):
        z = np.array([exact(x, weights, rows, rewards)[0] for x in rows[-4:]])
        inside = np.clip(z, 0, 1)
        # Half the squared error within [0, 1], continued in a straight line outside.
        return np.mean((inside - rewards[-4:]) ** 2 / 2 + (inside - rewards[-4:]) * (z - inside))

    assert np.abs(slopes(loss, before)).max() > 1e-3
    assert (before - filter_of(bandit)) / 0.2 == pytest.approx(slopes(loss, before), abs=1e-6)


class Pools(armwise.worlds.World):
    """One user, who is offered the same items again and again."""

    name = description = "pools"
    features = np.random.default_rng(1).uniform(0, 0.5, (6, WIDTH))
    clicks = np.array([1.0, 1, 0, 1, 0, 1])

    def __init__(self, rounds):
        self.rounds = rounds

    def batches(self, seed):
        encoder = Encoder()
        items = Items.of(dict(enumerate(self.features)), encoder)
        outcomes = {"outcome_starts": np.zeros(self.rounds), "rewards": self.clicks, "expected": self.clicks}
        yield WorldBatch(self.rounds, users=[key_of("u")] * self.rounds, items=items, names=encoder.names, **outcomes)


def fully_fed(policy, world):
    ((run,),) = armwise.simulate(world, policy, runs=1, feedback="full", keep_bandits=True).runs.values()
    return run.bandit


def test_the_full_feedback_step_is_the_gradient_of_the_log_loss_by_finite_differences():
    bandit = fully_fed("adalinucb(every=8, window=3, learning_rate=0.1, alpha=2)", Pools(8))
    root, moments = model_of(bandit).regressions.roots[0, :WIDTH, :WIDTH], model_of(bandit).moments[0, :WIDTH]

    def loss(weights):
        z = np.array([x @ (expit(np.outer(x, x)) * weights * (root @ root.T)) @ moments for x in Pools.features])
        assert ((z > 0.001) & (z < 0.999)).all()
        return -np.mean(np.log(np.where(Pools.clicks == 1, z, 1 - z)))

    assert (1 - filter_of(bandit)) / 0.1 == pytest.approx(slopes(loss, np.ones((WIDTH, WIDTH))), abs=1e-6)


def test_full_feedback_with_a_context_agrees_with_the_reference():
    policy = as_policy("adalinucb(window=3, learning_rate=0.05, floor=1)")
    reference, twin = adalinucb.Reference(policy, None), make(policy)
    # With floor=1 the draws do not depend on what was learned, so a twin tells what was shown.
    for (visit, clicks), decision in zip(visits(50), play(twin, visits(50)), strict=True):
        reference.learn(visit, decision.action, clicks[decision.action], clicks)
    bandit = fully_fed(policy, Scripted(50))
    for visit, _ in visits(8, seed=3):
        assert list(bandit.choose(**visit).scores.values()) == pytest.approx(reference.forecast(visit)[0], abs=1e-5)


@pytest.mark.parametrize(("scale", "tolerance"), [(0.3, 1e-6), (1, 1e-6), (1.5, 1e-6), (40, 1e-9)])
def test_scores_agree_with_the_exact_sigmoid_at_any_size_of_features(scale, tolerance):
    bandit = make("adalinucb(alpha=2)")
    rows, rewards = teach(bandit, 40, scale)
    offered = np.random.default_rng(5).uniform(-scale, scale, (30, WIDTH))
    offered[0], offered[1, ::2] = scale, 0
    centres, variances = np.transpose([exact(x, filter_of(bandit), rows, rewards) for x in offered])
    decision = bandit.choose(offered, user="u")
    assert list(decision.scores.values()) == pytest.approx(centres, abs=tolerance)
    assert decision.ranking == np.argsort(-centres - 2 * np.sqrt(np.maximum(variances, 0))).tolist()


def test_a_kept_covariance_follows_late_features_and_forgotten_users():
    width, generator = KEPT_ABOVE + 6, np.random.default_rng(0)
    bandit, rows = make("adalinucb(alpha=2, window=3)"), generator.uniform(-0.3, 0.3, (40, width + 20))
    rows[:20, width:], rows[::7] = 0, 5 * rows[::7] * (np.arange(width + 20) < width)
    rewards, items = 1.0 * (np.arange(40) % 3 == 0), [{f"f{at}": v for at, v in enumerate(x) if v} for x in rows]
    bandit.observe("a", 1, user="gone", features=items[0])
    bandit.forget_user("gone")
    for step, (item, reward) in enumerate(zip(items, rewards, strict=True)):
        bandit.observe("a", reward, user="u", features=item)
        if step < 20:
            bandit.observe("a", reward, user="early", features=item)
    for user, seen in (("u", 40), ("early", 20)):
        centres, variances = np.transpose(
            [exact(x, filter_of(bandit, user), rows[:seen], rewards[:seen]) for x in rows]
        )
        decision = bandit.choose(dict(enumerate(items)), user=user)
        assert list(decision.scores.values()) == pytest.approx(centres, abs=1e-6)
        assert decision.ranking == np.argsort(-centres - 2 * np.sqrt(np.maximum(variances, 0))).tolist()


def test_a_kept_covariance_keeps_its_precision_beside_a_unix_time():
    bandit, width = make("adalinucb"), KEPT_ABOVE + 1
    rows = np.random.default_rng(0).uniform(-1, 1, (30, width))
    rows[:, 5] += 1.7e9
    for step, row in enumerate(rows):
        bandit.observe("a", step % 2, user="u", features=row)
    root, kept = model_of(bandit).regressions.roots[0, :width, :width], model_of(bandit).kept[0, :width, :width]
    deviations = np.linalg.norm(root, axis=1)
    assert (np.abs(kept - root @ root.T) <= 1e-10 * np.outer(deviations, deviations)).all()


def test_a_kept_covariance_is_saved_exactly_and_choosing_leaves_it_alone(tmp_path):
    def observe(bandit, steps):
        for step in steps:
            item = {f"f{at}": np.sin(step * at + 1.0) / 3 for at in range(KEPT_ABOVE - 5 + step)}
            bandit.observe("a", step % 2, user=step % 3 if step else "early", features=item)

    unbroken, offered = make("adalinucb"), {"a": {"f1": 0.5, f"f{KEPT_ABOVE + 5}": 0.7}}
    observe(unbroken, range(12))
    unbroken.save(tmp_path / "model")
    resumed, before = armwise.load(tmp_path / "model"), learned_state(unbroken)
    scores = [resumed.choose(offered, user=user).scores for user in ("early", 0, 1, 2)]
    assert learned_state(resumed) == before
    assert scores == [unbroken.choose(offered, user=user).scores for user in ("early", 0, 1, 2)]
    observe(unbroken, range(12, 20)), observe(resumed, range(12, 20))
    assert learned_state(resumed) == learned_state(unbroken)


@pytest.mark.parametrize("with_context", [False, True])
def test_with_ones_for_the_filter_it_is_linucb(with_context):
    ours, plain = make("adalinucb(sigmoid=False, learning_rate=0)"), make("linucb(alpha=0.3, ridge=0.3, scope=user)")
    script = [(visit | ({} if with_context else {"context": None}), clicks) for visit, clicks in visits(300)]
    for one, other in zip(play(ours, script), play(plain, script), strict=True):
        assert one.ranking == other.ranking
        assert one.scores == pytest.approx(other.scores, abs=1e-10)


def test_features_without_a_column_are_gated_like_the_others():
    offered = {"peaked": [0.95, 0, 0, 0], "flat": [0.5, 0.5, 0.5, 0.5]}
    fresh, used = make("adalinucb"), make("adalinucb")
    used.observe("a", 0, user="somebody else", features=[1, 1, 1, 1])
    assert fresh.choose(offered, user="u").action == used.choose(offered, user="u").action == "peaked"
    assert make("adalinucb(sigmoid=False)").choose(offered, user="u").action == "flat"


def test_windows_differ_by_user():
    mixed, short, long = (
        make(f"adalinucb({text})") for text in ("window=2, user_windows={7: 9}", "window=2", "window=9")
    )
    for bandit in (mixed, short, long):
        for user in ("7", "u"):
            teach(bandit, 20, user=user)
    assert (filter_of(mixed, 7) == filter_of(long, 7)).all()
    assert (filter_of(mixed) == filter_of(short)).all()
    assert (filter_of(short) != filter_of(long)).any()
    assert model_of(mixed).windows.held == 2 + 9


def test_the_filter_moves_on_every_nth_event_of_its_user():
    bandit, moved = make("adalinucb(every=3)"), []
    teach(bandit, 6)
    for step in range(6):
        before = filter_of(bandit)
        teach(bandit, 1, user="other")
        teach(bandit, 1, seed=step)
        moved.append(bool((filter_of(bandit) != before).any()))
    assert moved == [False, False, True] * 2


def test_further_rounds_repeat_only_the_filters_step():
    policy, (batch,) = as_policy("adalinucb(window=3)"), Scripted(40).batches(0)
    shown, reference, bandit = np.arange(40) % 4, adalinucb.Reference(policy, None), make(policy)
    same = {name: getattr(batch, name) for name in ("users", "context_spans", "context_keys", "context_values")}
    rewards = batch.rewards[batch.outcome_starts + shown]
    log = LogBatch(40, items=batch.items, names=batch.names, shown=shown, rewards=rewards, **same)
    for again in (False, True, True):
        bandit.learn_batch(log, again=again)
        for (visit, _), position, reward in zip(visits(40), shown, rewards, strict=True):
            (reference.slide if again else reference.learn)(visit, "abcd"[position], reward)
    assert bandit.events == 40
    for visit, _ in visits(8, seed=3):
        assert list(bandit.choose(**visit).scores.values()) == pytest.approx(reference.forecast(visit)[0], abs=1e-5)


def test_the_filter_does_not_depend_on_the_unit_of_rewards():
    filters = []
    for unit in (1, 5000):
        bandit, generator = make("adalinucb"), np.random.default_rng(0)
        for step in range(40):
            bandit.observe("a", unit * (step % 3 == 0), user="u", features=generator.uniform(-1, 1, 4))
        filters.append(filter_of(bandit))
    assert filters[0] == pytest.approx(filters[1])


def test_scores_stay_finite_under_the_largest_learning_rate_and_features():
    bandit = make("adalinucb(learning_rate=1e6)")
    rows, _ = teach(bandit, 60, 1e30)
    assert np.isfinite(list(bandit.choose(rows, user="u").scores.values())).all()


def test_features_that_come_late_keep_what_was_learned():
    policy = as_policy("adalinucb(window=5)")
    bandit, reference, generator = make(policy), adalinucb.Reference(policy, None), np.random.default_rng(2)
    for step in range(36):
        items = {action: {f"f{generator.integers(1 + step // 2)}": 0.8, "size": generator.random()} for action in "ab"}
        visit = {"actions": items, "context": {"hour": generator.random()} if step > 24 else None, "user": step % 2}
        decision = bandit.choose(**visit)
        assert list(decision.scores.values()) == pytest.approx(reference.forecast(visit)[0], abs=1e-5)
        bandit.learn(decision, step % 3 == 0)
        reference.learn(visit, decision.action, step % 3 == 0)
    assert filter_of(bandit, 0).shape == (len(model_of(bandit).columns.table),) * 2


@pytest.mark.parametrize("policy", ["adalinucb", "hybrid_linucb"])
def test_memory_follows_the_users_who_are_kept(policy):
    bandit, sizes = make(policy), []
    for user in range(30):
        teach(bandit, 20, user=user)
        bandit.forget_user(user)
        sizes.append(sum(map(len, learned_state(bandit).values())))
    assert sizes[-1] == sizes[1]


def test_a_forgotten_user_leaves_no_window_or_filter_and_starts_afresh():
    bandit, fresh = make("adalinucb"), make("adalinucb")
    teach(bandit, 40, seed=1)
    bandit.forget_user("u")
    model = model_of(bandit)
    assert filter_of(bandit) is None
    assert not any(array.any() for array in (model.windows.features, model.offsets, model.moments))
    teach(bandit, 20), teach(fresh, 20)
    assert (filter_of(bandit) == filter_of(fresh)).all()


@pytest.mark.parametrize("policy", ["adalinucb", "hybrid_linucb", "colin"])
def test_a_model_that_is_too_large_is_refused_and_changes_nothing(policy):
    bandit = make(policy)
    teach(bandit, 3)
    before, wide = copy.deepcopy(bandit), {f"f{index}": 1.0 for index in range(40_000)}
    for attempt in (lambda: bandit.observe("a", 1, user="u", features=wide), lambda: bandit.choose({"a": wide})):
        with pytest.raises(ValueError, match=f"{policy}'s .* over the limit"):
            attempt()
    teach(bandit, 3), teach(before, 3)
    assert bandit.choose(np.eye(WIDTH), user="u").scores == before.choose(np.eye(WIDTH), user="u").scores


def test_one_user_too_many_is_refused(monkeypatch):
    monkeypatch.setenv("ARMWISE_MAX_MODEL_GB", "0.0001")
    bandit = make("adalinucb")
    with pytest.raises(ValueError, match="over the limit"):  # noqa: PT012 - it takes many users
        for user in range(100):
            teach(bandit, 1, user=user)
    assert 10 < bandit.events == len(model_of(bandit).regressions.owners) < 30


@pytest.mark.parametrize(
    "text",
    [
        "adalinucb(window=0)",
        "adalinucb(every=0)",
        "adalinucb(ridge=0)",
        "adalinucb(learning_rate=-1)",
        "adalinucb(user_windows=3)",
        "adalinucb(user_windows={u: 0})",
        "adalinucb(user_windows={u: 1.5})",
        "hybrid_linucb(embedding=-1)",
        "hybrid_linucb(scope=global)",
        "colin(clusters=0)",
    ],
)
def test_bad_parameters_are_refused_by_name(text):
    with pytest.raises(ValueError, match=text.split("(")[1].split("=")[0]):
        as_policy(text)


def test_windows_that_a_saved_file_could_not_hold_are_refused():
    with pytest.raises(ValueError, match="fewer users"):
        type(as_policy("adalinucb"))(user_windows=dict.fromkeys(range(20_000), 3))


@pytest.mark.parametrize(("text", "module"), [("colin(alpha=1, ridge=2)", colin), ("hybrid_linucb", hybrid_linucb)])
def test_the_baselines_defaults_agree_with_their_references(text, module):
    bandit = make(text)
    reference = module.Reference(bandit.policy, bandit)
    for visit, clicks in visits(30):
        decision, (scores, chances) = bandit.choose(**visit), reference.forecast(visit)
        assert list(decision.scores.values()) == pytest.approx(scores, abs=1e-9)
        assert list(decision.probabilities.values()) == pytest.approx(chances)
        bandit.learn(decision, clicks[decision.action])
        reference.learn(visit, decision.action, clicks[decision.action])


@pytest.mark.parametrize("policy", ["colin", "hybrid_linucb(embedding=2)"])
def test_friends_learn_more_from_a_user_than_strangers_and_outsiders_are_served(policy):
    bandit = armwise.Bandit(policy, graph=FRIENDS, seed=0)
    for _ in range(20):
        bandit.observe("x", 1, user=0)
        bandit.observe("y", 1, user="outsider")
    friend, stranger = (bandit.choose(["x", "y"], user=user).scores["x"] for user in (1, 5))
    assert friend > stranger + 0.1
    assert bandit.choose(["x", "y"], user="outsider").scores["y"] > 0.9
    with pytest.raises(ValueError, match="graph="):
        armwise.Bandit(policy)


def test_it_beats_linucb_on_lastfm():
    world, plain = armwise.worlds.lastfm(shared("hetrec2011-lastfm-2k")), "linucb(alpha=0.3, ridge=0.3, scope=user)"
    (ours,), (theirs,) = armwise.simulate(world, ["adalinucb", plain], runs=1).runs.values()
    assert world.rounds == 71_064
    assert ours.reward > 1.08 * theirs.reward


@pytest.mark.parametrize("policy", ["adalinucb", "hybrid_linucb", "colin(clusters=2)", "linucb(scope=user)"])
@pytest.mark.filterwarnings("ignore::UserWarning", "error:.*keeps a full covariance")
def test_a_warning_that_is_raised_as_an_error_leaves_the_model_whole(policy):
    bandit = make(policy)
    bandit.observe("a", 1, {"tags": [f"t{index}" for index in range(510)]})
    scores = bandit.choose(["a", "b"]).scores
    with pytest.raises(UserWarning, match="500 categories"):
        bandit.observe("b", 1, {"tags": ["t1", "one more"]})
    assert bandit.choose(["a", "b"]).scores == scores


def test_a_large_graph_is_cut_along_its_communities():
    generator = np.random.default_rng(0)
    users = np.repeat(np.arange(2_700), 5)
    friends = (users + 3 * generator.integers(900, size=len(users)) + (generator.random(len(users)) < 0.03)) % 2_700
    bandit = armwise.Bandit("linucb(scope=cluster, clusters=3)", graph=zip(users, friends, strict=True), seed=0)
    bandit.observe("x", 1, user=0)
    taught = [bandit.choose(["x"], user=user).scores["x"] > 0 for user in range(30)]
    assert taught == [True, False, False] * 10
