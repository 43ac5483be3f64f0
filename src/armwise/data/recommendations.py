"""Turn a table's batches into frames of recommendations."""

import threading
from collections.abc import Iterator

import numpy as np
import polars as pl

from armwise.data.ahead import ahead
from armwise.data.situations import Situations
from armwise.engine.batches import reading
from armwise.engine.core import Engine
from armwise.engine.ranking import Ranking, rank_best, rank_drawn
from armwise.features.items import ActionId

_SCORES_AT_ONCE = 1 << 20  # bounds both memory and how long other threads wait for the bandit


def recommendations(
    engine: Engine, lock: threading.Lock, situations: Situations, k: int, explore: bool
) -> Iterator[pl.DataFrame]:
    items, ids = None, pl.Series()
    for identities, batch in ahead(situations.batches()):
        if batch.items is not items:
            items, ids = batch.items, _id_column(batch.items.ids[1:])
        widest = int(np.diff(batch.pool_spans).max())
        step = max(_SCORES_AT_ONCE // widest, 1)
        for first in range(0, batch.size, step):
            ranking = Ranking(engine, min(step, batch.size - first), min(k, widest))
            with lock, reading(engine, batch, batch):
                engine.encoder.names.check_fits(batch.names)
                (rank_drawn if explore else rank_best)(engine, batch, first, ranking)
            events, places = filled = np.nonzero(ranking.rows)
            columns = {"rank": places + 1, "action": ids[ranking.rows[filled] - 1], "score": ranking.scores[filled]}
            columns |= {"probability": ranking.chances[filled]} if explore else {}
            yield identities[first + events].hstack(pl.DataFrame(columns))


def _id_column(ids: list[ActionId]) -> pl.Series:
    is_whole = all(isinstance(action, int) and abs(action) < 2**63 for action in ids)
    return pl.Series(ids, dtype=pl.Int64) if is_whole else pl.Series(list(map(str, ids)), dtype=pl.String)
