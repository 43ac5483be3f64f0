"""Single Python calls: a decision and its reward under every policy, and what can be read from a decision."""

import functools
import itertools

import numpy as np
import vowpalwabbit

import armwise
from armwise.policies import REGISTRY
from benchmarks.cases import Case, Shape, simulated_log, trained, varying

PERIOD = 10  # events to a click
MEMBERS = "ucb1, beta_ts, epsilon_greedy, ts"
TEXTS = {"fixed": "fixed(action=a0)"} | {name: f"{name}({MEMBERS})" for name in REGISTRY if name.startswith("hyper")}
PERSONAL = ("adalinucb", "colin", "hybrid_linucb")  # these rank items' vectors for a user
SHAPES = [
    ("{} actions, 3 features", "actions", 2, {}),
    ("{} actions, 3 features", "actions", 1000, {}),
    ("2 actions, {} features", "features", 100, {"actions": 2}),
]


def events(shape):
    """Contexts and rewards without end."""
    generator = np.random.default_rng(0)
    rewards = [float(event % PERIOD == 0) for event in range(200)]
    return itertools.cycle(zip(generator.normal(size=(200, shape.features)), rewards, strict=True))


def item_vectors(shape):
    return np.random.default_rng(0).normal(size=(shape.actions, shape.features)) / shape.features**0.5


def experienced(policy, shape):
    bandit = armwise.Bandit(policy, seed=0)
    for action, (x, reward) in zip(shape.ids * 2, events(shape), strict=False):
        bandit.observe(action, reward, x)
    return bandit


def decide(policy, shape, read=None):
    bandit, ids, stream = experienced(policy, shape), shape.ids, events(shape)

    def step():
        x, reward = next(stream)
        decision = bandit.choose(ids, x)
        bandit.learn(decision, reward)
        return read and getattr(decision, read)

    return step


def decide_for_user(policy, shape):
    bandit = armwise.Bandit(policy, seed=0, graph=[(0, 1)] if policy == "colin" else None)
    items, stream = item_vectors(shape), events(shape)
    return lambda: bandit.learn(bandit.choose(items, user=0), next(stream)[1])


def decide_among_users(policy, shape):
    bandit, ids, stream = trained(shape, policy), shape.ids, events(shape)
    names, users = [f"f{feature}" for feature in range(shape.features)], some_users(shape)

    def step():
        x, reward = next(stream)
        bandit.learn(bandit.choose(ids, dict(zip(names, x.tolist(), strict=True)), user=next(users)), reward)

    return step


def some_users(shape):
    return itertools.cycle(simulated_log(shape)["user"].sample(20_000, seed=0).to_list())


def vw(shape, mode="", ranks=False):
    """Its fastest mode, with the text made beforehand."""
    options = f"--cb_explore {shape.actions} {mode} --quiet" + (" -b 22" if shape.users else "")
    workspace, users = vowpalwabbit.Workspace(options), some_users(shape) if shape.users else itertools.repeat("")
    some = itertools.islice(events(shape), 50)
    stream = itertools.cycle([("| " + " ".join(f"{at}:{v:.4f}" for at, v in enumerate(x)), r) for x, r in some])
    ids = shape.ids

    def step():
        text, reward = next(stream)
        text = f"{text} {next(users)}"
        chances = workspace.predict(text)
        pick = chances.index(max(chances))
        workspace.learn(f"{pick + 1}:{-reward}:{chances[pick]} {text}")
        return ranks and [ids[at] for at in np.argsort(chances)[::-1].tolist()]

    return step


def numpy_counts(shape, samples=False, draws=1):
    """UCB1, or Thompson sampling. With many `draws`, also the pick's probability, as its share of wins."""
    generator, stream = np.random.default_rng(0), events(shape)
    clicks, misses = np.ones(shape.actions), np.full(shape.actions, 2.0)

    def step():
        if samples:
            picks = generator.beta(clicks, misses, (draws, shape.actions)).argmax(axis=1)
        else:
            trials = clicks + misses
            picks = [(clicks / trials + np.sqrt(2 * np.log(trials.sum()) / trials)).argmax()]
        (clicks if next(stream)[1] else misses)[picks[0]] += 1
        return draws > 1 and np.mean(picks == picks[0])

    return step


def numpy_gaussian_chance(shape, draws=1000):
    """Thompson sampling of linear scores, with the pick's probability as its share of wins."""
    generator, weights, stream = np.random.default_rng(0), item_vectors(shape), events(shape)

    def step():
        picks = (weights @ next(stream)[0] + generator.standard_normal((draws, shape.actions))).argmax(axis=1)
        return np.mean(picks == picks[0])

    return step


def numpy_linucb(shape):
    width, stream = shape.features + 1, events(shape)
    inverses, moments = np.tile(np.eye(width), (shape.actions, 1, 1)), np.zeros((shape.actions, width))

    def step():
        x, reward = next(stream)
        x = np.append(x, 1.0)
        gains = (inverses.reshape(-1, width) @ x).reshape(-1, width)
        pick = (np.einsum("ij,ij->i", gains, moments) + np.sqrt(gains @ x)).argmax()
        inverses[pick] -= np.outer(gains[pick], gains[pick] / (1 + gains[pick] @ x))
        moments[pick] += reward * x

    return step


def numpy_user_linucb(shape):
    items, stream = item_vectors(shape), events(shape)
    inverse, moments = np.eye(shape.features), np.zeros(shape.features)

    def step():
        gains = items @ inverse
        pick = (gains @ moments + np.sqrt(np.einsum("ij,ij->i", gains, items))).argmax()
        inverse[:] -= np.outer(gains[pick], gains[pick] / (1 + gains[pick] @ items[pick]))
        moments[:] += next(stream)[1] * items[pick]

    return step


def peer_of(name):
    if name in PERSONAL:
        return "NumPy LinUCB (simpler)", numpy_user_linucb
    if name in ("linucb", "lints"):
        return "NumPy LinUCB", numpy_linucb
    if name in ("ucb1", "random", "fixed"):
        return "NumPy UCB1", numpy_counts
    if name == "beta_ts":
        return "NumPy", functools.partial(numpy_counts, samples=True)
    return ("VW --bag 4", functools.partial(vw, mode="--bag 4")) if name.startswith("hyper") else ("VW", vw)


def cases():
    def case(feature, ours, peer, theirs, label, field, size, fixed):
        calls = PERIOD if "hypertsfb" in feature else 1  # it does most of its work on clicks
        return Case(feature, label, size, varying(field, ours, **fixed), peer, varying(field, theirs, **fixed), calls)

    for name in sorted(REGISTRY):
        ours = functools.partial(decide_for_user if name in PERSONAL else decide, TEXTS.get(name, name))
        for shape in SHAPES:
            yield case(f"choose + learn: {name}", ours, *peer_of(name), *shape)
    long_ids = ("20 actions, ids of {} letters", "id_length", 100, {})
    yield case("choose + learn: auto", functools.partial(decide, "auto"), "VW", vw, *long_ids)
    for policy in ("auto", "linucb(scope=user)"):
        yield Case(
            f"choose + learn: {policy}",
            "2 actions, {} users",
            100_000,
            lambda users, policy=policy: decide_among_users(policy, Shape(users, 2, users=users)),
            "VW",
            lambda users: vw(Shape(users, 2, users=users)),
        )
    readings = [
        ("auto", "probability", "VW", vw),
        ("auto", "ranking", "VW + argsort", functools.partial(vw, ranks=True)),
        ("beta_ts", "probability", "NumPy, 1,000 draws", functools.partial(numpy_counts, samples=True, draws=1000)),
        ("ts", "probability", "NumPy, 1,000 draws", numpy_gaussian_chance),
        ("ts", "ranking", "VW + argsort", functools.partial(vw, ranks=True)),
        (TEXTS["hypertsfb"], "probability", "NumPy, 1,000 draws", numpy_gaussian_chance),
    ]
    for (policy, read, *peer), shape in itertools.product(readings, SHAPES[:2]):
        ours = functools.partial(decide, policy, read=read)
        yield case(f"… + {read}: {policy.partition('(')[0]}", ours, *peer, *shape)
