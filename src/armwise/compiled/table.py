"""A hash table from non-zero 64-bit keys to small row numbers, which it reuses after removals."""

import numpy as np

from armwise.compiled.arrays import Ints, Ints2
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import prefetch
from armwise.compiled.state import State


class Table(State):
    buckets: Ints2  # key and row, by linear probing; at most half are in use
    keys: Ints  # by row; 0 marks a free row
    rows: int  # one past the highest row ever given out
    free_rows: Ints
    free: int

    def __init__(self) -> None:
        self.rebuild(16)

    def __len__(self) -> int:
        return self.rows - self.free

    def rebuild(self, buckets: int) -> None:
        self.buckets = np.zeros((buckets, 2), np.int64)
        if self.rows:
            _refill(self)

    def held(self) -> Ints:
        """The rows in use."""
        return np.flatnonzero(self.keys[: self.rows])


@inline
def _home(key: int, mask: int) -> int:
    # Keys are hashes already, but for the lowest bits of a feature's key.
    return (key >> 3) & mask


@inline
def _bucket(buckets: Ints2, key: int) -> int:
    mask = len(buckets) - 1
    at = _home(key, mask)
    while buckets[at, 0] != key and buckets[at, 0] != 0:
        at = (at + 1) & mask
    return at


@inline
def prefetch_key(table: Table, key: int) -> None:
    prefetch(table.buckets, (_home(key, len(table.buckets) - 1), 0))


@inline
def find(table: Table, key: int) -> int:
    """The key's row, or -1."""
    buckets = table.buckets
    at = _bucket(buckets, key)
    return int(buckets[at, 1]) if buckets[at, 0] != 0 else -1


@inline
def find_again(table: Table, key: int, guess: int) -> int:
    """`find`, for a key that is likely to have the row `guess`, as when events have the same features in turn."""
    return guess if np.uint64(guess) < np.uint64(table.rows) and table.keys[guess] == key else find(table, key)


@kernel
def add(table: Table, key: int) -> int:
    """Give a row to a key that the table does not hold."""
    if table.free > 0:
        table.free -= 1
        row = table.free_rows[table.free]
    else:
        row = table.rows
        reserve(table, "keys", row + 1)
        if 2 * row >= len(table.buckets):
            call_python(table, "rebuild", 2 * len(table.buckets))
        table.rows += 1
    table.keys[row] = key
    at = _bucket(table.buckets, key)
    table.buckets[at, 0], table.buckets[at, 1] = key, row
    return int(row)


@inline
def find_or_add(table: Table, key: int) -> int:
    row = find(table, key)
    return row if row >= 0 else add(table, key)


@kernel
def remove(table: Table, key: int) -> int:
    """Drop a key. Returns the row that it had, or -1."""
    buckets, mask = table.buckets, len(table.buckets) - 1
    hole = _bucket(buckets, key)
    if buckets[hole, 0] == 0:
        return -1
    row = buckets[hole, 1]
    reserve(table, "free_rows", table.free + 1)
    table.free_rows[table.free] = row
    table.free += 1
    table.keys[row] = 0
    at = (hole + 1) & mask
    while buckets[at, 0] != 0:
        if (at - _home(buckets[at, 0], mask)) & mask >= (at - hole) & mask:
            buckets[hole, 0], buckets[hole, 1] = buckets[at, 0], buckets[at, 1]
            hole = at
        at = (at + 1) & mask
    buckets[hole, 0], buckets[hole, 1] = 0, 0
    return int(row)


@kernel
def row_of(table: Table, key: int) -> int:
    """`find`, for Python callers."""
    return find(table, key)


@kernel
def _refill(table: Table) -> None:
    buckets, keys = table.buckets, table.keys
    for row in range(table.rows):
        if keys[row] != 0:
            at = _bucket(buckets, keys[row])
            buckets[at, 0], buckets[at, 1] = keys[row], row
