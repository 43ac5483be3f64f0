"""Simulated worlds in the shape of the paper's two data sets, which only their owners may hand out."""

from collections.abc import Iterator

import numpy as np

from armwise.checks import whole_number
from armwise.data.logs.base import Log
from armwise.data.tags import tag_keys
from armwise.data.worlds.base import MAX_ROUNDS, World, batch_ranges
from armwise.data.worlds.clicks import drawn_clicks
from armwise.features.batch import LogBatch, WorldBatch, spans_of
from armwise.features.encoder import Encoder
from armwise.features.items import Items

USER_FEATURES, POOL = 136, 40
LIFETIME = 45_000
AD_FEATURES, ADS = 1_070_866, 50
_VISITORS, _SEGMENTS, _TASTES = 20_000, 8, 5
_GENDERS, _AGES, _MEANINGS = 3, 6, 1_009
_TOKENS = AD_FEATURES - _GENDERS - _AGES


class NewsStandIn(World):
    """Like Yahoo R6B: 136 binary user features, and 40 articles at a time that each fade over `lifetime` visits."""

    name = "news stand-in"
    is_simulated = True
    description = "Simulated visitors with 136 binary features choose among 40 articles, which fade and are replaced."

    def __init__(self, rounds: int = 200_000, *, lifetime: int = LIFETIME) -> None:
        self.lifetime = whole_number("lifetime", lifetime, POOL)
        self.rounds = whole_number("rounds", rounds, 1, min(MAX_ROUNDS, 10_000 * lifetime))

    def batches(self, seed: int) -> Iterator[WorldBatch]:
        generator, encoder = np.random.default_rng(seed), Encoder()
        prevalence = generator.beta(0.4, 2.4, (_SEGMENTS, USER_FEATURES))
        has = generator.random((_VISITORS, USER_FEATURES)) < prevalence[np.arange(_VISITORS) % _SEGMENTS]
        has[:, 0] = True
        spans = spans_of(np.append(0, has.sum(axis=1).cumsum()))
        keys = tag_keys("user", np.arange(1, USER_FEATURES + 1), encoder)[has.nonzero()[1]]
        tastes, values = has @ generator.normal(size=(USER_FEATURES, _TASTES)), np.ones(len(keys))
        tastes = (tastes - tastes.mean(axis=0)) / tastes.std(axis=0)
        count = POOL * (self.rounds // self.lifetime + 2)
        qualities, appeals = generator.normal(-3.2, 0.45, count), generator.normal(0, 0.15, (count, _TASTES))
        items, places = Items.of({f"id-{number}": None for number in range(count)}, encoder), np.arange(POOL)
        for start, stop in batch_ranges(self.rounds):
            # Articles are numbered as they appear, and each pool is the latest forty.
            newest = np.arange(start, stop)[:, None] * POOL / self.lifetime + POOL
            pools, visitors = newest.astype(int) - 1 - places, generator.integers(_VISITORS, size=stop - start)
            fit = np.einsum("et,ect->ec", tastes[visitors], appeals[pools])
            yield WorldBatch(
                stop - start,
                context_spans=spans[visitors],
                context_keys=keys,
                context_values=values,
                pool_spans=spans_of(np.arange(stop - start + 1) * POOL),
                pool_rows=pools.ravel() + 1,
                items=items,
                names=encoder.names,
                **drawn_clicks(qualities[pools] + fit - 0.5 * (newest - pools) / POOL, generator),
            )


class AdsStandIn(World):
    """Like KDD Cup 2012 track 2: 50 ads, and 1,070,866 binary features for query tokens, gender and age."""

    name = "ads stand-in"
    is_simulated = True
    description = "Simulated searches, with 1,070,866 sparse features (query tokens, gender, age), meet 50 ads."

    def __init__(self, rounds: int = 200_000) -> None:
        self.rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)

    def batches(self, seed: int) -> Iterator[WorldBatch]:
        generator = np.random.default_rng(seed)
        qualities = generator.normal(-3.5, 0.45, ADS)
        by_meaning, by_gender, by_age = (
            generator.normal(0, deviation, (count, ADS))
            for deviation, count in ((0.3, _MEANINGS), (0.15, _GENDERS), (0.15, _AGES))
        )
        for start, stop in batch_ranges(self.rounds):
            size, encoder = stop - start, Encoder()
            starts = np.append(0, (1 + generator.poisson(2, size)).cumsum())
            tokens = ((_TOKENS + 1) ** generator.random(starts[-1])).astype(int)  # Zipf's law
            genders, ages = generator.integers(_GENDERS, size=size), generator.integers(_AGES, size=size)
            profiles = np.column_stack([tag_keys("gender", genders, encoder), tag_keys("age", ages + 1, encoder)])
            keys = np.insert(tag_keys("query", tokens, encoder), np.repeat(starts[1:], 2), profiles.ravel())
            fit = np.add.reduceat(by_meaning[tokens % _MEANINGS], starts[:-1])
            yield WorldBatch(
                size,
                context_spans=spans_of(starts + 2 * np.arange(size + 1)),
                context_keys=keys,
                context_values=np.ones(len(keys)),
                items=Items.of({f"ad-{number}": None for number in range(ADS)}, encoder),
                names=encoder.names,
                **drawn_clicks(qualities + fit + by_gender[genders] + by_age[ages], generator),
            )


class UniformLog(Log):
    """What a logger that shows a random candidate would record of one seed's world."""

    is_simulated = has_probabilities = True

    def __init__(self, world: World, seed: int = 0) -> None:
        self.world, self.seed, self.name, self.events = world, seed, world.name, world.rounds

    def batches(self) -> Iterator[LogBatch]:
        generator = np.random.default_rng([self.seed, 1])
        shared = ("users", "context_spans", "context_keys", "context_values", "pool_spans", "pool_rows", "items")
        for batch in self.world.batches(self.seed):
            counts = batch.pool_spans[:, 1] - batch.pool_spans[:, 0]
            shown = generator.integers(counts)
            yield LogBatch(
                batch.size,
                **{column: getattr(batch, column) for column in shared},
                names=batch.names,
                shown=shown,
                rewards=batch.rewards[batch.outcome_starts + shown],
                probabilities=1 / counts,
            )
