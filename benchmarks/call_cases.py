"""Every policy by single Python calls and in `simulate`, and what can be read from a decision."""

import functools
import itertools

import numpy as np

import armwise
from armwise.data.graphs import Friends, friend_keys
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_records
from armwise.features.items import Items
from armwise.features.keys import key_of
from armwise.policies import REGISTRY
from benchmarks import call_peers as peers
from benchmarks.call_peers import PERIOD, events, item_vectors, some_users, vw
from benchmarks.cases import Case, Shape, trained, varying
from benchmarks.speed_worlds import Drawn

FRIENDS = [(0, 1)]
MEMBERS = "ucb1, beta_ts, epsilon_greedy, ts"
ENSEMBLES = [name for name in REGISTRY if name.startswith("hyper")]
TEXTS = {"fixed": "fixed(action=a0)"} | {name: f"{name}({MEMBERS})" for name in ENSEMBLES}
PERSONAL = ("adalinucb", "colin", "hybrid_linucb")  # these rank items' vectors for a user
SHAPES = [
    ("{} actions, 3 features", "actions", 2, {}),
    ("{} actions, 3 features", "actions", 1000, {}),
    ("2 actions, {} features", "features", 100, {"actions": 2}),
]


PEERS = {
    "adalinucb": ("NumPy", peers.numpy_adalinucb),
    "colin": ("NumPy", peers.numpy_colin),
    "hybrid_linucb": ("NumPy", peers.numpy_hybrid),
    "linucb": ("NumPy", peers.numpy_linucb),
    "lints": ("NumPy", functools.partial(peers.numpy_linucb, samples=True)),
    "beta_ts": ("NumPy", functools.partial(peers.numpy_counts, samples=True)),
    **dict.fromkeys(("ucb1", "random", "fixed"), ("NumPy UCB1", peers.numpy_counts)),
    **dict.fromkeys(ENSEMBLES, ("VW --bag 4", functools.partial(vw, mode="--bag 4"))),
}
MABWISER = {
    "beta_ts": "ThompsonSampling",
    "epsilon_greedy": "LinGreedy",
    "lints": "LinTS",
    "linucb": "LinUCB",
    "random": "Random",
    "softmax": "Softmax",
    "ucb1": "UCB1",
}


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
    bandit = armwise.Bandit(policy, seed=0, graph=FRIENDS if policy == "colin" else None)
    items, stream = item_vectors(shape), events(shape)
    return lambda: bandit.learn(bandit.choose(items, user=0), next(stream)[1])


def decide_among_users(policy, shape):
    bandit, ids, stream = trained(shape, policy), shape.ids, events(shape)
    names, users = [f"f{feature}" for feature in range(shape.features)], some_users(shape)

    def step():
        x, reward = next(stream)
        bandit.learn(bandit.choose(ids, dict(zip(names, x.tolist(), strict=True)), user=next(users)), reward)

    return step


def simulate(policy, shape):
    """The events of the single calls, as a world."""
    encoder, (contexts, rewards) = Encoder(), zip(*itertools.islice(events(shape), shape.events), strict=True)
    if policy in PERSONAL:
        items, columns = dict(enumerate(item_vectors(shape))), {"users": np.full(shape.events, key_of(0))}
    else:
        items, columns = dict.fromkeys(shape.ids), encode_records(contexts, encoder)._asdict()
    outcomes = np.repeat(rewards, shape.actions).reshape(shape.events, -1)
    world = Drawn(outcomes, **columns, items=Items.of(items, encoder), names=encoder.names)
    world.friends = Friends(friend_keys(FRIENDS))
    return functools.partial(armwise.simulate, world, policy, runs=1, workers=1)


def loop(peer, shape):
    def run():
        step = peer(shape)
        for _ in range(shape.events):
            step()

    return run


def cases():
    def case(feature, ours, peer, theirs, label, field, size, fixed):
        calls = PERIOD if "hypertsfb" in feature and field != "events" else 1  # it does most of its work on clicks
        return Case(feature, label, size, varying(field, ours, **fixed), peer, varying(field, theirs, **fixed), calls)

    for name in sorted(REGISTRY):
        text, (peer, theirs) = TEXTS.get(name, name), PEERS.get(name, ("VW", vw))
        ours = functools.partial(decide_for_user if name in PERSONAL else decide, text)
        for shape in SHAPES:
            yield case(f"choose + learn: {name}", ours, peer, theirs, *shape)
        if name in MABWISER:
            mabwiser = functools.partial(peers.mabwiser, policy=MABWISER[name])
            yield case(f"choose + learn: {name}", ours, f"MABWiser {MABWISER[name]}", mabwiser, *SHAPES[0])
        ours, theirs = functools.partial(simulate, text), functools.partial(loop, theirs)
        yield case(f"simulate: {name}", ours, peer, theirs, "{} events, 20 actions", "events", 2000, {})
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
        (
            "beta_ts",
            "probability",
            "NumPy, 1,000 draws",
            functools.partial(peers.numpy_counts, samples=True, draws=1000),
        ),
        ("ts", "probability", "NumPy, 1,000 draws", peers.numpy_gaussian_chance),
        ("ts", "ranking", "VW + argsort", functools.partial(vw, ranks=True)),
        (TEXTS["hypertsfb"], "probability", "NumPy, 1,000 draws", peers.numpy_mixed_chance),
    ]
    for (policy, read, *peer), shape in itertools.product(readings, SHAPES[:2]):
        ours = functools.partial(decide, policy, read=read)
        yield case(f"… + {read}: {policy.partition('(')[0]}", ours, *peer, *shape)
