"""Find the rows of a log that were shown together, on one page."""

from collections.abc import Iterable, Mapping

import numpy as np

from armwise.compiled.arrays import Ints
from armwise.data.cells import read_ids
from armwise.data.pools import places_of, read_candidates
from armwise.data.roles import is_key
from armwise.data.rows import Rows


def later_rows(rows: Rows, positions: Ints, columns: Iterable[str]) -> Ints:
    """The rows that have the key of the row before them, and a later position."""
    is_later = np.diff(positions) > 0
    for keys in map(rows.column, filter(is_key, columns)):
        if len(later := np.flatnonzero(is_later & (keys[1:] == keys[:-1]).fill_null(False).to_numpy())):
            return later + 1
    return np.zeros(0, np.int64)


def pools_shrink(rows: Rows, later: Ints, roles: Mapping[str, str]) -> bool:
    """Whether no later row lists what the row before it showed."""
    if "candidates" not in roles:
        return False
    above, candidates = read_ids(rows, roles["action"])[later - 1], read_candidates(rows, roles["candidates"])[1]
    return bool((places_of(above, candidates[later]) < 0).all())
