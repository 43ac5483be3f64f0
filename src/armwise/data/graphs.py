"""A friend graph, from the edge list that a user gives."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints2
from armwise.data.cells import read_ids
from armwise.data.data_frames import is_frame
from armwise.data.tables import Dialect, Table
from armwise.engine.catalog import plain_id
from armwise.features.frames import encode_ids


@dataclass(frozen=True)
class Friends:
    """An edge list whose ids are keys already."""

    keys: Ints2


def friend_keys(graph: Any) -> Ints2:
    """Pairs of users' keys, from pairs of ids or from the first two columns of a table."""
    if isinstance(graph, Friends):
        return graph.keys
    if is_frame(graph) or isinstance(graph, str | os.PathLike):
        rows = Table(graph).whole()
        names = rows.frame.columns[:2]
        # Edge lists often have no header: then the first line holds ids, like the others.
        if rows.is_text and any(name.isdigit() or name in rows.frame[other] for name in names for other in names):
            rows = Table(graph, Dialect(header=False)).whole()
        edges = pl.DataFrame([read_ids(rows, name) for name in rows.frame.columns[:2]])
        for users in edges:
            rows.refuse(users.is_null(), users.name, "names no user: every edge needs two")
    else:
        try:
            pairs = [(str(plain_id(user)), str(plain_id(friend))) for user, friend in graph]
        except (TypeError, ValueError) as error:
            raise ValueError(f"graph must list pairs of user ids: {error}") from error
        edges = pl.DataFrame(pairs, schema=["user", "friend"], orient="row")
    if edges.width < 2 or edges.is_empty() or any(edges.null_count().row(0)[:2]):
        raise ValueError("graph needs at least one edge, and two user ids in every edge")
    return np.column_stack([encode_ids(edges.to_series(0)), encode_ids(edges.to_series(1))])
