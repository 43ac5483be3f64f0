"""The protocol of Cesa-Bianchi et al. (2013) for data in which users tag items."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import polars as pl

from armwise.checks import whole_number
from armwise.compiled.arrays import Floats2, Ints, Ints2
from armwise.compiled.dice import Dice, below
from armwise.compiled.kernel import kernel
from armwise.data.graphs import Friends, friend_keys
from armwise.data.worlds.base import World, batch_ranges
from armwise.features.batch import WorldBatch, spans_of
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_ids
from armwise.features.items import Items

Negatives = Literal["uniform", "popular"]
POOL_SIZE = 25
FEATURES = 25


@dataclass(frozen=True)
class Tagging:
    """A data set: `pairs` (user, item), `tags` (item, tag, count) and `friends` (two columns of users)."""

    name: str
    credit: str
    pairs: pl.DataFrame
    tags: pl.DataFrame
    friends: pl.DataFrame


class TaggingWorld(World):
    """Each pair is one visit, whose pool is that item and 24 tagged items that the user never tagged.

    Untagged negatives would all share one vector, and a positive placed first would win every tie; so
    every item has tags and every pool is shuffled.
    """

    friends: Friends

    def __init__(self, data: Tagging, negatives: Negatives = "uniform", rounds: int | None = None) -> None:
        if negatives not in get_args(Negatives):
            raise ValueError(f"negatives must be uniform or popular, not {negatives!r}")
        self.data, self.name, self.friends = data, data.name, Friends(friend_keys(data.friends))
        item_ids = data.tags["item"].unique().sort()
        self.pairs = data.pairs.unique().filter(pl.col("item").is_in(item_ids.implode())).sort("user", "item")
        self.rounds = self.pairs.height if rounds is None else whole_number("rounds", rounds, 1, self.pairs.height)
        self._pair_items = item_ids.search_sorted(self.pairs["item"]).to_numpy().astype(np.int64)
        self._pair_users = encode_ids(self.pairs["user"])
        liked = self.pairs["user"].rle().struct.field("len").to_numpy().astype(np.int64)
        self._liked_spans = np.repeat(spans_of(np.concatenate([[0], liked.cumsum()])), liked, axis=0)
        self._urn = self._pair_items if negatives == "popular" else np.arange(len(item_ids))
        if len(np.unique(self._urn)) - liked.max(initial=0) < POOL_SIZE - 1:
            raise ValueError(f"{data.name} has too few items to give every user {POOL_SIZE - 1} negatives")
        encoder = Encoder()
        self._items = Items.of(dict(zip(item_ids, _tag_features(data.tags), strict=True)), encoder)
        self._names = encoder.names
        drawn = "uniformly" if negatives == "uniform" else "by popularity"
        self.description = (
            f"Each visit offers one item that the user tagged and {POOL_SIZE - 1} that they did not, drawn "
            f"{drawn}; items have {FEATURES} features from their tags. {data.credit}"
        )

    def batches(self, seed: int) -> Iterator[WorldBatch]:
        return self.visits(seed, batch_ranges(self.rounds))

    def visits(self, seed: int, ranges: Iterable[tuple[int, int]]) -> Iterator[WorldBatch]:
        """A batch for each of some consecutive ranges of rounds. The draws do not depend on where they are cut."""
        generator = np.random.default_rng(seed)
        order, dice = generator.permutation(self.pairs.height), Dice(position=generator.integers(2**63))
        marks = np.full(self._items.count, -1)
        rewards = (np.arange(2 * POOL_SIZE - 1) == POOL_SIZE - 1).astype(float)
        for start, stop in ranges:
            pairs = order[start:stop]
            pools, places = np.empty((len(pairs), POOL_SIZE), np.int64), np.empty(len(pairs), np.int64)
            _draw_pools(dice, pairs, self._pair_items, self._liked_spans, self._urn, marks, pools, places)
            yield WorldBatch(
                len(pairs),
                users=self._pair_users[pairs],
                pool_spans=spans_of(np.arange(len(pairs) + 1) * POOL_SIZE),
                pool_rows=pools.ravel(),
                items=self._items,
                names=self._names,
                outcome_starts=POOL_SIZE - 1 - places,
                rewards=rewards,
                expected=rewards,
            )


def _tag_features(tags: pl.DataFrame) -> Floats2:
    """TF-IDF of tag counts, reduced by centred PCA, at unit length before and after. Rows go by item id."""
    from scipy.sparse import csr_matrix
    from sklearn.decomposition import PCA
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import normalize

    items, labels = (tags[column].rank("dense").to_numpy() - 1 for column in ("item", "tag"))
    counts = csr_matrix((tags["count"].to_numpy().astype(float), (items, labels)))
    if min(counts.shape) <= FEATURES:
        raise ValueError(f"the data needs more than {FEATURES} items and tags")
    reduced = PCA(FEATURES, svd_solver="arpack", random_state=0).fit_transform(TfidfTransformer().fit_transform(counts))
    return np.asarray(normalize(reduced))


@kernel
def _draw_pools(
    dice: Dice,
    pairs: Ints,
    items: Ints,
    liked_spans: Ints2,
    urn: Ints,
    marks: Ints,
    pools: Ints2,
    places: Ints,
) -> None:
    """Write each pair's pool as item rows, and the place of its positive."""
    for visit in range(len(pairs)):
        pair = pairs[visit]
        for liked in range(liked_spans[pair, 0], liked_spans[pair, 1]):
            marks[items[liked]] = pair
        for place in range(POOL_SIZE):
            item = items[pair]
            while place > 0 and marks[item] == pair:
                item = urn[below(dice, len(urn))]
            marks[item] = pair
            # Shuffled as it fills: popular negatives tend to be drawn first.
            other = below(dice, place + 1)
            pools[visit, place] = pools[visit, other]
            pools[visit, other] = item + 1
        for place in range(POOL_SIZE):
            if pools[visit, place] == items[pair] + 1:
                places[visit] = place
