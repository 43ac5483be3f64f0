"""Simulated events of the shapes that speed is measured on, drawn once so that drawing is not timed."""

import numpy as np
import polars as pl

from armwise.data.worlds import World
from armwise.features.batch import WorldBatch, spans_of
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_ids, encode_records
from armwise.features.items import Items


class Drawn(World):
    name = description = "drawn events"
    is_simulated = True

    def __init__(self, rewards, **columns):
        self.rounds, self.rewards = len(rewards), rewards
        starts, flat = np.arange(self.rounds) * rewards.shape[1], rewards.ravel()
        self.batch = WorldBatch(self.rounds, outcome_starts=starts, rewards=flat, expected=flat, **columns)

    def batches(self, seed):
        yield self.batch


def sparse_contexts(actions, features, active, rounds):
    """Dict contexts with a few of many indicators set, and the world that they make."""
    generator, encoder = np.random.default_rng(0), Encoder()
    chosen = np.array([generator.choice(features, active, replace=False) for _ in range(rounds)])
    effects = generator.normal(0, 1 / active**0.5, (1000, actions))[chosen % 1000].sum(axis=1)
    rewards = (generator.random(effects.shape) < 1 / (1 + np.exp(3 - effects))).astype(float)
    contexts = [{f"f{feature}": 1 for feature in row} for row in chosen.tolist()]
    items = Items.of(dict.fromkeys(f"a{action}" for action in range(actions)), encoder)
    return contexts, Drawn(rewards, **encode_records(contexts, encoder)._asdict(), items=items, names=encoder.names)


def item_pools(rounds, candidates=25, features=25, users=1892, catalog=12_523):
    """Item vectors, each event's pool and user, and the world that they make: LastFM's shape."""
    generator, encoder = np.random.default_rng(0), Encoder()
    vectors = generator.normal(size=(catalog, features)) / features**0.5
    pools = np.array([generator.choice(catalog, candidates, replace=False) for _ in range(rounds)])
    visitors = generator.integers(users, size=rounds)
    fits = np.einsum("ekf,ef->ek", vectors[pools], generator.normal(size=(users, features))[visitors])
    world = Drawn(
        (fits + generator.normal(size=fits.shape) > 2.5).astype(float),
        users=encode_ids(pl.Series(visitors)),
        pool_spans=spans_of(np.arange(rounds + 1) * candidates),
        pool_rows=pools.ravel() + 1,
        items=Items.of(dict(enumerate(vectors)), encoder),
        names=encoder.names,
    )
    return vectors, pools, visitors.tolist(), world
