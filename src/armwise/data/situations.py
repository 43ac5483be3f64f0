"""The rows of a table to recommend for, read as the model's own features were."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.data.cells import read_ids
from armwise.data.contexts import ContextReader
from armwise.data.item_tables import item_features
from armwise.data.known_fields import Known
from armwise.data.logs.options import LogOptions
from armwise.data.pools import Pools, read_candidates
from armwise.data.roles import USUAL_NAMES, find_roles, is_key
from armwise.data.rows import Rows, find_column, require_columns
from armwise.data.tables import Dialect, Table
from armwise.features.batch import Batch
from armwise.features.encoder import Encoder
from armwise.features.frames import WHOLE_CONTEXT, encode_ids
from armwise.features.items import Items

OPTIONS = ("user", "candidates", "ignore", "items", "encoding", "decimal", "sheet")


class Situations:
    """The `known` items are offered where a row lists no candidates.

    With `only_known`, columns that the model never met are left out: they would only blur its scores.
    """

    def __init__(self, source: Any, options: LogOptions, known: Known, only_known: bool) -> None:
        fields, items = known.context.all, known.items
        dialect = Dialect(options.encoding, options.decimal, options.sheet, empty_rows=True, has_context=True)
        self.table = Table(source, dialect, names=known.spellings)
        first = self.table.first().frame
        columns = first.columns
        ignored = require_columns(columns, options.ignore, self.table.name)
        named = {role: getattr(options, role) for role in USUAL_NAMES}
        with_roles = {find_column(columns, name) for name in named.values() if name}
        taken = {*ignored, *known.context.claims(columns) - with_roles}
        free = [name for name in columns if name not in taken]
        self._roles = find_roles(free, named, self.table.name, first)
        self._keys = [name for name in free if is_key(name) or name == self._roles.get("user")]
        left_out = {*ignored, *self._keys, *self._roles.values()}
        if only_known:
            unknown = (name for name in columns if name != WHOLE_CONTEXT and not known.context.holds(name))
            left_out |= {name for name in unknown if name.partition("=")[0] not in fields}
        self._context = ContextReader(known.categorical, left_out, ignored)
        self._context.follow(known.context, self.table.floated)
        if options.items is not None:
            given = item_features(options.items, known, dialect=Dialect(options.encoding, options.decimal))
            stored = {str(action): features for action, features in items.items()}
            items = {action: stored.get(str(action)) if own is None else own for action, own in given.items()}
        self._categorical, self._items = known.categorical, items
        self.lists_candidates = "candidates" in self._roles
        if not self.lists_candidates and not items:
            raise ValueError(
                "there is nothing to recommend: train the model, give it items, or add a column 'candidates'"
            )
        filled = [name for name, empty in zip(columns, first.null_count().row(0), strict=True) if empty < len(first)]
        present = {*filled, *(name.partition("=")[0] for name in filled)}
        missing = [field for field in fields if not present & {field, field.partition(".")[0], WHOLE_CONTEXT}]
        if missing:
            warnings.warn(
                f"{self.table.name} lacks context that the model learned from: {', '.join(missing):.200}", stacklevel=4
            )

    def batches(self) -> Iterator[tuple[pl.DataFrame, Batch]]:
        """Each batch, after the columns that identify its rows."""
        listed, of_items = self._roles.get("candidates"), Encoder(self._categorical)
        if listed:
            whole_ids = bool(self._items) and all(type(action) is int for action in self._items)
            pools = Pools(self._items, self._categorical, whole_ids=whole_ids)
        else:
            everything = Items.of(dict(self._items), of_items)
        spaced = {action for action in self._items if isinstance(action, str) and " " in action}
        for rows, numbers in self._numbered_rows():
            encoder = Encoder(self._categorical)
            if listed:
                offers = rows.holding(read_candidates(rows, listed, spaced)[0].to_frame())
                columns = pools.given(offers, listed, encoder)._asdict()
            else:
                columns = {"items": everything}
                encoder.names.merge(of_items.names)
            if user := self._roles.get("user"):
                columns["users"] = encode_ids(read_ids(rows, user))
            contexts = self._context.encode(rows.holding(self._context.typed(rows)), encoder)
            yield (
                self._identities(rows, numbers),
                Batch(len(rows), names=encoder.names, **columns, **contexts._asdict()),
            )

    def _numbered_rows(self) -> Iterator[tuple[Rows, Ints]]:
        """An empty row is a visitor without context, unless rows have ids or candidates, or it trails a sheet."""
        done = kept = 0
        for chunk, following in itertools.pairwise(itertools.chain(self.table.chunks(), [None])):
            assert chunk is not None
            rows = chunk.filled()
            if len(rows) < len(chunk) and not (self._keys or self.lists_candidates):
                is_last = chunk.is_text and (following is None or following.file != chunk.file)
                rows = chunk.only(chunk.lines <= rows.lines.max(initial=0)) if is_last else chunk
            if len(rows):
                yield rows, done + 1 + (np.arange(len(rows)) if rows is chunk else chunk.lines.searchsorted(rows.lines))
            done, kept = done + len(chunk), kept + len(rows)
        if not kept:
            raise ValueError(f"{self.table.name} has no rows")

    def _identities(self, rows: Rows, numbers: Ints) -> pl.DataFrame:
        return pl.DataFrame([pl.Series("row", numbers), *(rows.column(name) for name in self._keys if name)])
