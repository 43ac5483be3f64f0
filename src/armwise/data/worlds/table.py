"""Worlds made from a table: each row is a visit, in an order that the seed shuffles."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from armwise.checks import whole_number
from armwise.compiled.arrays import Floats, Ints
from armwise.data.tables import read_table
from armwise.data.worlds.base import MAX_ROUNDS, World, batch_ranges
from armwise.features.batch import WorldBatch
from armwise.features.encoder import LARGEST_NUMBER, Encoder
from armwise.features.frames import encode_frame
from armwise.features.items import Items

MAX_LABELS = 10_000


class _Rows(World):
    def __init__(
        self,
        context: pl.DataFrame,
        actions: list[str],
        outcome_starts: Ints,
        rewards: Floats,
        rounds: int | None,
        categorical: Iterable[str],
    ) -> None:
        encoder, rows = Encoder(categorical), len(outcome_starts)
        for name in encoder.categorical_names:
            _require_column(context, name)
        self.rounds = rows if rounds is None else whole_number("rounds", rounds, 1, MAX_ROUNDS)
        self._contexts = encode_frame(context if context.width else pl.DataFrame({"none": [None] * rows}), encoder)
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
    ) -> None:
        table = read_table(source, header=header)
        label, *ignored = (_require_column(table, str(name)) for name in (label, *ignore))
        labels = table[label].cast(pl.String)
        if labels.has_nulls():
            raise ValueError(f"column {label!r}, data row {labels.is_null().arg_true()[0] + 1}: the label is empty")
        actions = labels.unique().sort().to_list()
        if not 2 <= len(actions) <= MAX_LABELS:
            raise ValueError(f"column {label!r} has {len(actions):,} distinct labels; it needs 2 to {MAX_LABELS:,}")
        # One 1 amid zeros: every label's rewards are a window on it.
        rewards = (np.arange(2 * len(actions) - 1) == len(actions) - 1).astype(float)
        starts = len(actions) - 1 - labels.cast(pl.Enum(actions)).to_physical().to_numpy().astype(np.int64)
        super().__init__(table.drop(label, *ignored), actions, starts, rewards, rounds, categorical)
        self.name = Path(source).name if isinstance(source, str | os.PathLike) else "labelled table"
        self.description = (
            f"{table.height:,} rows in shuffled order. Each of the {len(actions)} labels in column "
            f"{label} is an action, which earns 1 on its own rows."
        )


class PayoffTable(_Rows):
    """Each of the `actions` columns holds what that action earns on each row. The others are context."""

    def __init__(
        self, source: Any, actions: list[str], *, rounds: int | None = None, categorical: Iterable[str] = ()
    ) -> None:
        table = read_table(source)
        actions = [_require_column(table, name) for name in actions]
        payoffs = table.select(pl.col(actions).cast(pl.Float64, strict=False)).to_numpy(order="c")
        if not payoffs.size or not (np.abs(payoffs) <= LARGEST_NUMBER).all():
            raise ValueError("the actions' columns need at least one row, and a finite number in every cell")
        starts = np.arange(table.height) * len(actions)
        super().__init__(table.drop(actions), actions, starts, payoffs.ravel(), rounds, categorical)
        self.name, self.has_clicks = "table of payoffs", bool(np.isin(payoffs, (0, 1)).all())
        self.description = f"{table.height:,} rows in shuffled order, with the payoffs of {len(actions)} actions."


def _require_column(table: pl.DataFrame, name: str) -> str:
    alike = [column for column in table.columns if column.casefold() == name.casefold()]
    if name not in table.columns and len(alike) != 1:
        raise ValueError(
            f"there is no column {name!r}; the table has {', '.join(table.columns):.300} "
            "(if its first line is data, pass --no-header and name columns by number)"
        )
    return name if name in table.columns else alike[0]
