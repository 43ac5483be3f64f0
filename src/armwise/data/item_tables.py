"""Items' features, from whatever form `set_items` was given."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from armwise.data.tables import read_table
from armwise.features.frames import is_frame

_ID_NAMES = ("id", "item_id", "item", "action", "action_id", "arm")


def item_features(items: Any, id_column: str | None = None) -> Mapping[Any, Any]:
    if isinstance(items, Mapping):
        return items
    if isinstance(items, np.ndarray) and items.ndim == 2:
        return dict(enumerate(items.astype(np.float64)))
    if is_frame(items) or isinstance(items, str | os.PathLike):
        return _from_table(items, id_column)
    if isinstance(items, Iterable):
        ids = list(items)
        if all(isinstance(action, str | int | np.integer) for action in ids):
            return dict.fromkeys(ids)
    raise ValueError("items must be a mapping of id to features, a table, a 2-D array or a list of ids")


def _from_table(source: Any, id_column: str | None) -> dict[Any, Any]:
    is_indexed = getattr(getattr(source, "index", None), "name", None) is not None
    table = read_table(source.reset_index() if is_indexed else source)
    lowered = {name.lower(): name for name in table.columns}
    usual = (lowered[name] for name in _ID_NAMES if name in lowered)
    id_column = id_column or (table.columns[0] if is_indexed else next(usual, None))
    if id_column is None or id_column not in table.columns:
        raise ValueError(f"which column holds the items' ids? Name one of {table.columns!r:.200} as id_column")
    ids = table[id_column]
    if ids.is_duplicated().any():
        raise ValueError(f"the item {ids.filter(ids.is_duplicated())[0]!r} is listed twice")
    features = table.drop(id_column)
    return dict(zip(ids, features.to_dicts(), strict=True)) if features.width else dict.fromkeys(ids)
