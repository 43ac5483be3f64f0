"""A world fitted to a log: the simulation method of Chapelle and Li 2011, for logs that cannot be replayed."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from armwise.checks import whole_number
from armwise.compiled.arrays import Floats, Ints, SmallInts
from armwise.compiled.kernel import kernel
from armwise.compiled.table import Table, find_or_add
from armwise.data.logs.base import Log
from armwise.data.logs.opening import LogOptions, open_log
from armwise.data.worlds.base import MAX_ROUNDS, World, batch_ranges
from armwise.data.worlds.clicks import drawn_clicks
from armwise.features.batch import LogBatch, WorldBatch, entries_of, spans_of
from armwise.features.items import KEY, Items, close_item, copy_features
from armwise.features.keys import KIND_BITS, TAG
from armwise.features.names import Names

MAX_ACTIONS = 1_000


class _Visits(NamedTuple):
    """Kept events, with their contexts as the parts of a sparse matrix."""

    users: Ints
    actions: Ints
    clicks: Floats
    weights: Floats
    lengths: Ints
    columns: SmallInts
    values: Floats


class FittedLog(World):
    """Keeps a log's most shown actions, fits a logistic model to each one's events, and draws clicks from those.

    The visits are the kept events, in order; a seed changes only the clicks. Results rank policies, but are not
    the rates that they would earn live: the models know each action only where the logger showed it.

    Args:
        log: A log of clicks, as `fit` takes it. It needs no probabilities.
        actions: How many actions to keep.
        rounds: Play only the first visits. The models are fitted to all.
        options: How to read the log: the fields of `LogOptions`.
    """

    is_simulated = True

    def __init__(self, log: Any, *, actions: int = 50, rounds: int | None = None, **options: Any) -> None:
        log = open_log(log, LogOptions.of(options))
        most = MAX_ROUNDS if rounds is None else whole_number("rounds", rounds, 1, MAX_ROUNDS)
        kept = _most_shown(log, whole_number("actions", actions, 2, MAX_ACTIONS))
        self._items, self._names, self._features = Items(), Names(), Table()
        parts = [self._keep(batch, kept) for batch in log.batches()]
        self._visits = visits = _Visits(*map(np.concatenate, zip(*parts, strict=True)))
        del parts
        self._offsets = np.append(0, visits.lengths.cumsum())
        self._contexts = self._standardised()
        self._coefficients, self._intercepts = self._fit()
        self.name, self.rounds = f"click models fitted to {log.name}", min(most, len(visits.users))
        self.description = (
            f"Clicks are simulated: drawn from logistic models of the {len(kept)} most shown actions, fitted to "
            f"their {len(visits.users):,} events and {self._features.rows:,} features."
        )

    def batches(self, seed: int) -> Iterator[WorldBatch]:
        generator, visits = np.random.default_rng(seed), self._visits
        for start, stop in batch_ranges(self.rounds, 400_000 // max(len(self._intercepts), 50)):
            offsets = self._offsets[start : stop + 1]
            entries = slice(offsets[0], offsets[-1])
            logits = (self._contexts[start:stop] @ self._coefficients).toarray() + self._intercepts
            yield WorldBatch(
                stop - start,
                users=visits.users[start:stop],
                context_spans=spans_of(offsets - offsets[0]),
                context_keys=self._features.keys[visits.columns[entries]],
                context_values=visits.values[entries],
                items=self._items,
                names=self._names,
                **drawn_clicks(logits, generator),
            )

    def _keep(self, batch: LogBatch, kept: Ints) -> _Visits:
        rows = _shown_rows(batch)
        keys = batch.items.rows[rows, KEY]
        events = np.flatnonzero(np.isin(keys, kept))
        items = self._items
        newcomers = events[~np.isin(keys[events], items.rows[1 : items.count, KEY])]
        for event in newcomers[np.unique(keys[newcomers], return_index=True)[1]].tolist():
            start = items.listed.count
            copy_features(batch.items, rows[event], items.listed)
            close_item(items, keys[event], start)
            items.ids.append(batch.items.ids[rows[event]])
        self._names.merge(batch.names)
        starts, stops = batch.context_spans[events].T
        lengths = stops - starts
        entries = entries_of(starts, lengths)
        columns = np.empty(len(entries), np.int32)
        _number(self._features, batch.context_keys[entries], columns)
        weights = batch.weights[events] if len(batch.weights) else np.ones(len(events))
        values = batch.context_values[entries]
        return _Visits(batch.users[events], keys[events], batch.rewards[events], weights, lengths, columns, values)

    def _standardised(self) -> Any:
        """The contexts with numbers at unit size, so that one penalty suits all."""
        from scipy.sparse import csr_array

        columns, values, width = self._visits.columns, self._visits.values, self._features.rows
        is_number = (self._features.keys[:width] & KIND_BITS != TAG)[columns]
        if is_number.any():
            values, owners = values.copy(), columns[is_number]
            counts = np.bincount(owners).clip(1)
            centred = values[is_number] - (np.bincount(owners, values[is_number]) / counts)[owners]
            deviations = np.sqrt(np.bincount(owners, centred**2) / counts).clip(1e-150)
            values[is_number] = (centred / deviations[owners]).clip(-5, 5)
        return csr_array((values, columns, self._offsets), shape=(len(self._offsets) - 1, width))

    def _fit(self) -> tuple[Any, Floats]:
        from scipy.sparse import lil_array
        from sklearn.linear_model import LogisticRegression

        visits, keys = self._visits, self._items.rows[1 : self._items.count, KEY]
        coefficients, intercepts = lil_array((len(keys), self._features.rows)), np.zeros(len(keys))
        for action, key in enumerate(keys):
            events = np.flatnonzero(visits.actions == key)
            contexts, clicks, weights = self._contexts[events], visits.clicks[events], visits.weights[events]
            used = np.unique(contexts.indices)
            if len(used) and clicks.min() < clicks.max():
                fitted = LogisticRegression(solver="newton-cg", tol=1e-6).fit(contexts[:, used], clicks, weights)
                coefficients[action, used], intercepts[action] = fitted.coef_[0], fitted.intercept_[0]
            else:
                intercepts[action] = np.log((weights @ clicks + 0.5) / (weights @ (1 - clicks) + 0.5))
        return coefficients.T.tocsr(), intercepts


def _shown_rows(batch: LogBatch) -> Ints:
    return np.asarray(batch.pool_rows[batch.pool_spans[:, 0] + batch.shown])


def _most_shown(log: Log, count: int) -> Ints:
    shown: Counter[int] = Counter()
    for batch in log.batches():
        if not np.isin(batch.rewards, (0, 1)).all():
            raise ValueError(f"{log.name} has rewards other than 0 and 1, and only clicks can be fitted")
        keys, counts = np.unique(batch.items.rows[_shown_rows(batch), KEY], return_counts=True)
        shown.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
    if len(shown) < 2:
        raise ValueError(f"{log.name} shows fewer than two actions, so there is nothing to choose between")
    return np.array([key for key, _ in shown.most_common(count)])


@kernel
def _number(features: Table, keys: Ints, columns: SmallInts) -> None:
    for entry in range(len(keys)):
        columns[entry] = find_or_add(features, keys[entry])
