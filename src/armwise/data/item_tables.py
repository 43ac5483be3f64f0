"""Items' features, from whatever form `set_items` or `--items` was given."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from armwise.data.cells import has_whole_ids, read_ids
from armwise.data.contexts import JSON, NESTED, ContextReader
from armwise.data.data_frames import is_frame
from armwise.data.known_fields import Known
from armwise.data.roles import USUAL_NAMES, is_key, usual_column
from armwise.data.rows import find_column, require_column
from armwise.data.tables import Dialect, Table
from armwise.features.encoder import Encoder
from armwise.features.item_rows import packed_items

_ID_NAMES = f"id item_id {USUAL_NAMES['action']}"


def item_features(
    items: Any, known: Known, id_column: str | None = None, dialect: Dialect | None = None
) -> Mapping[Any, Any]:
    """A table's columns that are `known` to a model are read as it has met them."""
    if isinstance(items, Mapping):
        return items
    if isinstance(items, np.ndarray) and items.ndim == 2:
        return dict(enumerate(items.astype(np.float64)))
    if is_frame(items) or isinstance(items, str | os.PathLike):
        return _from_table(items, known, id_column, dialect)
    if isinstance(items, Iterable):
        ids = list(items)
        if all(isinstance(action, str | int | np.integer) for action in ids):
            return dict.fromkeys(ids)
    raise ValueError("items must be a mapping of id to features, a table, a 2-D array or a list of ids")


def _from_table(source: Any, known: Known, id_column: str | None, dialect: Dialect | None) -> dict[Any, Any]:
    index = getattr(getattr(source, "index", None), "name", None)
    table = Table(source, dialect, names=[*known.of_items.all, *known.of_items.roots])
    rows = table.whole()
    columns = rows.frame.columns
    id_column = id_column or usual_column(columns, _ID_NAMES) or (None if index is None else str(index))
    if id_column is None:
        raise ValueError(
            f"which column of {table.name} holds the items' ids? Call it item_id, or pass id_column= to set_items; "
            f"it has {', '.join(columns):.200}"
        )
    id_column = require_column(columns, id_column, table.name)
    ids = read_ids(rows, id_column)
    rows.refuse(ids.is_null(), id_column, "names no item")
    rows.refuse(~ids.is_first_distinct(), id_column, "is listed twice")
    ids = ids.cast(pl.Int64) if has_whole_ids(rows, id_column) else ids
    named = [found for name in known.categorical if (found := find_column(columns, name))]
    reader = ContextReader(named, [id_column, *filter(is_key, columns)])
    reader.follow(known.of_items, table.floated)
    features = reader.typed(rows)
    if not features.width:
        return dict.fromkeys(ids)
    # Encoded only for the complaints, which name the cell. Text is always fine, and numbers were checked as read.
    nested = features.select(features[name] for name, kind in reader.kinds.items() if kind in (JSON, NESTED))
    reader.encode(rows.holding(nested), Encoder(reader.categorical))
    return packed_items(ids, features)
