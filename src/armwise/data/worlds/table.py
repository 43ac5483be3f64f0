"""Worlds made from a table: each row is a visit, in an order that the seed shuffles."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from armwise.checks import whole_number
from armwise.compiled.arrays import Floats, Ints
from armwise.data.cells import read_ids, read_numbers
from armwise.data.contexts import ContextReader
from armwise.data.rows import Rows, as_names, require_column, require_columns
from armwise.data.tables import Dialect, Table
from armwise.data.worlds.base import MAX_ROUNDS, World, batch_ranges
from armwise.features.batch import WorldBatch
from armwise.features.encoder import Encoder
from armwise.features.items import Items

MAX_LABELS = 10_000
_NO_HEADER = " (if its first line is data, pass --no-header and name columns by number)"


class _Rows(World):
    def __init__(
        self,
        table: Rows,
        left_out: list[str],
        actions: list[str],
        outcome_starts: Ints,
        rewards: Floats,
        rounds: int | None,
        categorical: Iterable[str],
    ) -> None:
        categories = require_columns(table.frame.columns, as_names(categorical), "the table")
        reader = ContextReader(categories, left_out, left_out)
        context, encoder = table.holding(reader.typed(table)), Encoder(reader.categorical)
        self.rounds = len(table) if rounds is None else whole_number("rounds", rounds, 1, MAX_ROUNDS)
        self._contexts = reader.encode(context, encoder)
        self._items, self._names = Items.of(dict.fromkeys(actions), encoder), encoder.names
        self._outcome_starts, self._rewards = outcome_starts, rewards

    def batches(self, seed: int) -> Iterator[WorldBatch]:
        generator, (spans, keys, values) = np.random.default_rng(seed), self._contexts
        order = np.empty(0, np.int64)
        for start, stop in batch_ranges(self.rounds):
            while len(order) < stop - start:
                order = np.concatenate([order, generator.permutation(len(spans))])
            rows, order = order[: stop - start], order[stop - start :]
            yield WorldBatch(
                len(rows),
                context_spans=spans[rows],
                context_keys=keys,
                context_values=values,
                items=self._items,
                names=self._names,
                outcome_starts=self._outcome_starts[rows],
                rewards=self._rewards,
                expected=self._rewards,
            )


class LabelledTable(_Rows):
    """Each label is an action, which earns 1 on its own rows. The other columns are context.

    `source` is a file or a data frame. Without a `header`, columns are named 1, 2 and so on. With more
    `rounds` than rows, the table is shuffled and played again.
    """

    def __init__(
        self,
        source: Any,
        label: str,
        *,
        rounds: int | None = None,
        header: bool = True,
        ignore: Iterable[str] = (),
        categorical: Iterable[str] = (),
        encoding: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
    ) -> None:
        opened = Table(source, Dialect(encoding, decimal, sheet, header))
        table = opened.whole()
        label = require_column(table.frame.columns, str(label), opened.name, _NO_HEADER * header)
        ignored = require_columns(table.frame.columns, as_names(ignore), opened.name)
        labels = read_ids(table, label)
        table.refuse(labels.is_null(), label, "is no label")
        actions = labels.unique().sort().to_list()
        if not 2 <= len(actions) <= MAX_LABELS:
            raise ValueError(f"column {label!r} has {len(actions):,} distinct labels; it needs 2 to {MAX_LABELS:,}")
        # One 1 amid zeros: every label's rewards are a window on it.
        rewards = (np.arange(2 * len(actions) - 1) == len(actions) - 1).astype(float)
        starts = len(actions) - 1 - labels.cast(pl.Enum(actions)).to_physical().to_numpy().astype(np.int64)
        super().__init__(table, [label, *ignored], actions, starts, rewards, rounds, categorical)
        self.name = opened.name if opened.paths else "labelled table"
        self.description = (
            f"{len(table):,} rows in shuffled order. Each of the {len(actions)} labels in column "
            f"{label} is an action, which earns 1 on its own rows."
        )


class PayoffTable(_Rows):
    """Each of the `actions` columns holds what that action earns on each row. The others are context."""

    def __init__(
        self, source: Any, actions: Iterable[str], *, rounds: int | None = None, categorical: Iterable[str] = ()
    ) -> None:
        table = Table(source).whole()
        actions = list(dict.fromkeys(require_columns(table.frame.columns, as_names(actions), "the table")))
        if not actions:
            raise ValueError("name at least one column of payoffs")
        payoffs = np.column_stack([read_numbers(table, name).to_numpy() for name in actions])
        for name, column in zip(actions, payoffs.T, strict=True):
            table.refuse(np.isnan(column), name, "is no payoff")
        starts = np.arange(len(table)) * len(actions)
        super().__init__(table, actions, actions, starts, payoffs.ravel(), rounds, categorical)
        self.name, self.has_clicks = "table of payoffs", bool(np.isin(payoffs, (0, 1)).all())
        self.description = f"{len(table):,} rows in shuffled order, with the payoffs of {len(actions)} actions."
