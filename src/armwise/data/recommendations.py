"""Turn a table's batches into frames of recommendations."""

import threading
from collections.abc import Iterator

import numpy as np
import polars as pl

from armwise.compiled.arrays import SmallInts
from armwise.data.ahead import ahead
from armwise.data.situations import Situations
from armwise.engine.batches import reading
from armwise.engine.core import Engine
from armwise.engine.linear_form import LinearForm, rank_linear
from armwise.engine.ranking import Ranking, rank_best, rank_drawn
from armwise.features.batch import Batch
from armwise.features.items import ActionId

_PLACES_AT_ONCE = 1 << 20  # bounds memory
_SCORES_AT_ONCE = 1 << 20  # bounds how long other threads wait for the bandit


def recommendations(
    engine: Engine, lock: threading.Lock, situations: Situations, k: int, explore: bool
) -> Iterator[pl.DataFrame]:
    items, ids = None, pl.Series()
    for identities, batch in ahead(situations.batches()):
        if batch.items is not items:
            items, ids = batch.items, _id_column(batch.items.ids[1:])
        with lock:
            engine.encoder.names.check_fits(batch.names)
            form = None if explore or situations.lists_candidates else LinearForm.of(engine, batch)
        counts = batch.pool_spans[:, 1] - batch.pool_spans[:, 0]
        widest = int(counts.max())
        for part in _parts(range(batch.size), _PLACES_AT_ONCE // min(k, widest)):
            ranking = Ranking(engine, int(np.minimum(counts[part.start : part.stop], k).sum()), min(k, widest))
            for step in _parts(part, _SCORES_AT_ONCE // widest):
                if form:
                    rank_linear(form, batch, step.start, step.stop, ranking)
                    continue
                with lock:
                    _rank(engine, batch, step, ranking, explore)
            columns = {"rank": ranking.ranks, "action": ids[_index(ranking.rows - 1)], "score": ranking.scores}
            columns |= {"probability": ranking.chances} if explore else {}
            yield identities[_index(ranking.events)].hstack(pl.DataFrame(columns))


def _rank(engine: Engine, batch: Batch, events: range, ranking: Ranking, explore: bool) -> None:
    engine.asked.means_only = not explore
    try:
        with reading(engine, batch, batch):
            (rank_drawn if explore else rank_best)(engine, batch, events.start, events.stop, ranking)
    finally:
        engine.asked.means_only = False


def _parts(events: range, size: int) -> Iterator[range]:
    return (events[start : start + max(size, 1)] for start in range(0, len(events), max(size, 1)))


def _index(numbers: SmallInts) -> pl.Series:
    """In Polars' own type for indexes, which it neither checks nor copies."""
    return pl.Series(numbers.view(np.uint32))


def _id_column(ids: list[ActionId]) -> pl.Series:
    is_whole = all(isinstance(action, int) and abs(action) < 2**63 for action in ids)
    return pl.Series(ids, dtype=pl.Int64) if is_whole else pl.Series(list(map(str, ids)), dtype=pl.String)
