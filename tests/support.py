"""Helpers that several test files share."""

import copy
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import armwise
from armwise.data.data_frames import as_polars
from armwise.data.graphs import Friends, friend_keys
from armwise.data.worlds import World
from armwise.features.batch import WorldBatch
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_frame, encode_ids
from armwise.features.items import Items
from armwise.policies import REGISTRY, as_policy

SHARED = Path(os.environ.get("ARMWISE_SHARED_DATA", Path(__file__).parents[2] / "shared" / "data"))
EVERY_POLICY = [text for name, kind in sorted(REGISTRY.items()) for text in kind.conformance or [name]]
# Two triangles of friends, joined by one edge.
FRIENDS = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5)]


def shared(name):
    """A path in the real data, or a skip where it is absent."""
    if not (SHARED / name).exists():
        pytest.skip(f"the real data set {name} is not beside this checkout")
    return SHARED / name


def make(policy, seed=0, **options):
    return armwise.Bandit(policy, seed=seed, graph=FRIENDS if as_policy(policy).needs_graph else None, **options)


def visits(count, seed=0):
    """Simulated visits: arguments of `choose`, and the click that each of four actions would get."""
    generator = np.random.default_rng(seed)
    items = {action: {"price": price, "size": size} for action, price, size in _ITEMS}
    for _ in range(count):
        context = {"segment": str(generator.choice(["m", "n"])), "age": float(generator.uniform(-1, 1))}
        chances = [0.7, 0.2, 0.3, 0.1] if context["segment"] == "m" else [0.1, 0.7, 0.3, 0.2]
        clicks = dict(zip(items, (generator.random(4) < chances).astype(float).tolist(), strict=True))
        yield {"actions": items, "context": context, "user": int(generator.integers(7))}, clicks


_ITEMS = [("a", 0.9, -0.3), ("b", -0.2, 0.8), ("c", 0.1, 0.2), ("d", -0.7, -0.5)]


class Scripted(World):
    """The visits of `visits`, as one batch."""

    name = description = "scripted"
    friends = Friends(friend_keys(FRIENDS))

    def __init__(self, rounds, delay=0, frame=pl.DataFrame):
        self.rounds, self.delay, self.frame = rounds, delay, frame

    def batches(self, seed):
        calls, clicks = zip(*visits(self.rounds), strict=True)
        encoder, rewards = Encoder(), np.ravel([list(by_action.values()) for by_action in clicks])
        yield WorldBatch(
            self.rounds,
            **encode_frame(as_polars(self.frame([call["context"] for call in calls])), encoder)._asdict(),
            users=encode_ids(pl.Series([call["user"] for call in calls])),
            items=Items.of(calls[0]["actions"], encoder),
            names=encoder.names,
            outcome_starts=np.arange(self.rounds) * 4,
            rewards=rewards,
            expected=rewards,
        )


def play(bandit, some_visits):
    decisions = []
    for visit, clicks in some_visits:
        decisions.append(bandit.choose(**visit))
        bandit.learn(decisions[-1], clicks[decisions[-1].action])
    return decisions


def learned_state(bandit):
    """All that is saved, but for the count of decisions."""
    return {name: array.tobytes() for name, array in bandit.engine.named_arrays().items() if name != "turn"}


def view(bandit):
    """What a user can see of a model: its scores and probabilities on fixed visits."""
    twin = copy.deepcopy(bandit)
    twin.engine.turn = 0
    decisions = [twin.choose(**visit) for visit, _ in visits(6, seed=99)]
    return bandit.events, [(decision.scores, decision.probabilities) for decision in decisions]
