"""The rows of a table to recommend for, read as the model's own features were."""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.data.cells import read_ids
from armwise.data.contexts import ContextReader
from armwise.data.item_tables import item_features
from armwise.data.known_fields import KnownFields
from armwise.data.logs.options import LogOptions
from armwise.data.pools import Pools, read_candidates
from armwise.data.roles import USUAL_NAMES, find_roles, is_key
from armwise.data.rows import Rows, plain_name, require_columns
from armwise.data.tables import Dialect, Table
from armwise.features.batch import Batch
from armwise.features.encoder import Encoder
from armwise.features.frames import WHOLE_CONTEXT, encode_ids
from armwise.features.items import ActionId, Items
from armwise.features.keys import CONTEXT, ITEM
from armwise.features.names import MAX_NAMES

OPTIONS = ("user", "candidates", "ignore", "items", "encoding", "decimal", "sheet")


class Situations:
    """`known` is the model's encoder, and `items` what it offers where a row lists no candidates.

    Once a model `has_learned`, columns that it never met are left out: they would only blur its scores.
    """

    def __init__(
        self, source: Any, options: LogOptions, known: Encoder, items: Mapping[ActionId, Any], has_learned: bool
    ) -> None:
        self.table = Table(source, Dialect(options.encoding, options.decimal, options.sheet, empty_rows=True))
        first = self.table.first().frame
        of_context = KnownFields(known.names, CONTEXT)
        columns, fields = first.columns, of_context.all
        ignored = require_columns(columns, options.ignore, self.table.name)
        named = {role: getattr(options, role) for role in USUAL_NAMES}
        # A column that the model knows as context is context, whatever its name.
        free = [name for name in columns if name not in ignored and (name not in fields or name in named.values())]
        self._roles = find_roles(free, named, self.table.name, first)
        self._keys = [name for name in free if is_key(name) or name == self._roles.get("user")]
        left_out = {*ignored, *self._keys, *self._roles.values()}
        absent = _by_plain_name(fields.keys() - set(columns))
        strangers = _by_plain_name(set(columns) - left_out - fields.keys())
        self._spellings = {name: absent[plain] for plain, name in strangers.items() if plain in absent}
        nests = {field.partition(".")[0] for field in fields}
        learned = {*fields, *nests, *self._spellings, WHOLE_CONTEXT}
        if has_learned and known.names.table.rows < MAX_NAMES:
            left_out |= {name for name in columns if not learned & {name, name.partition("=")[0]}}
        self._context = ContextReader(known.categorical_names, left_out)
        self._context.follow(of_context, self.table.floated)
        if options.items is not None:
            dialect = Dialect(options.encoding, options.decimal)
            given = item_features(options.items, None, known.categorical_names, dialect, KnownFields(known.names, ITEM))
            stored = {str(action): features for action, features in items.items()}
            items = {action: stored.get(str(action)) if own is None else own for action, own in given.items()}
        self._categorical, self._items = known.categorical_names, items
        self.lists_candidates = "candidates" in self._roles
        if not self.lists_candidates and not items:
            raise ValueError(
                "there is nothing to recommend: train the model, give it items, or add a column 'candidates'"
            )
        filled = [name for name, empty in zip(columns, first.null_count().row(0), strict=True) if empty < len(first)]
        present = {self._spellings.get(name, name) for name in filled} | {name.partition("=")[0] for name in filled}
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
            renamed = rows.holding(rows.frame.rename(self._spellings, strict=False)) if self._spellings else rows
            contexts = self._context.encode(rows.holding(self._context.typed(renamed)), encoder)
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


def _by_plain_name(names: Iterable[str]) -> dict[str, str]:
    """Without the names that differ from another only in letter case or punctuation."""
    plain = {name: plain_name(name) for name in names}
    counts = Counter(plain.values())
    return {spelling: name for name, spelling in plain.items() if counts[spelling] == 1}
