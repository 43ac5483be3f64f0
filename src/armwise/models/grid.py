"""Sparse weights: a cell for each pair of row (a feature or a user) and column (an action or an item's
feature) that has been touched.

A row is a small hash table over column numbers. One look-up finds the row; a short row is then scanned
whole, and a long one probed per candidate.
"""

from collections.abc import Iterable

import numpy as np

from armwise.compiled.arrays import Bytes, Ints, Singles2, SmallInts2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find_again, remove
from armwise.features.keys import key_of

START, CAPACITY, FILLED, USES = range(4)
COLUMN, CELL = range(2)  # of an entry; COLUMN holds the column plus one, so that 0 is an empty entry
_SMALLEST_ROW = 2


class Grid(State):
    rows: Table
    heads: SmallInts2  # by row: the START and CAPACITY of its entries, how many are FILLED, and its USES
    entries: SmallInts2
    entries_used: int
    spare_blocks: Ints  # by log2 of capacity: one past the start of a free block, whose CELL leads to the next
    cells: Singles2
    cells_used: int
    spare_cells: Ints
    spares: int
    max_cells: int  # 0 for no cap; at the cap, the least used rows are dropped
    scratch = ("max_cells",)

    def __init__(self, cell_width: int, max_cells: int = 0) -> None:
        super().__init__(rows=Table(), heads=np.zeros((0, 4)), entries=np.zeros((0, 2)), spare_blocks=np.zeros(32))
        self.cells, self.max_cells = np.zeros((0, cell_width), np.float32), max_cells


class ColumnTable(State):
    """Column numbers for keys. A removed key's cells are swept out in bulk, since that visits every row."""

    table: Table
    retired: Ints  # columns whose keys are gone, held under stand-in keys until the next sweep

    def __init__(self) -> None:
        self.table = Table()

    def retire(self, keys: Iterable[int], grids: Iterable[Grid]) -> list[int]:
        """Remove keys. Returns the columns that they had."""
        columns = []
        for key in keys:
            column = remove(self.table, key)
            if column >= 0:
                columns.append(add(self.table, key_of(f"\0retired {column}")))
        self.retired = np.concatenate([self.retired, columns])
        if 8 * len(self.retired) >= len(self.table) and len(self.retired):
            is_retired = np.zeros(self.table.rows, np.uint8)
            is_retired[self.retired] = 1
            for grid in grids:
                _sweep(grid, is_retired)
            for column in self.retired:
                remove(self.table, self.table.keys[column])
            self.retired = self.retired[:0].copy()
        return columns


@inline
def entry_of(entries: SmallInts2, start: int, capacity: int, column: int) -> int:
    """Where a column is or belongs in a row; if the row is full and lacks it, some other column's entry."""
    mask = capacity - 1
    at = column & mask
    for _ in range(mask):
        if entries[start + at, COLUMN] == column + 1 or entries[start + at, COLUMN] == 0:
            break
        at = (at + (column >> 1 | 1)) & mask
    return start + at


@inline
def find_cell(grid: Grid, row: int, column: int) -> int:
    """The cell, or -1."""
    at = entry_of(grid.entries, grid.heads[row, START], grid.heads[row, CAPACITY], column)
    return int(np.int64(grid.entries[at, CELL])) if grid.entries[at, COLUMN] == column + 1 else -1


@inline
def _size_class(capacity: int) -> int:
    size = 0
    while 1 << size < capacity:
        size += 1
    return size


@kernel
def _take_block(grid: Grid, capacity: int) -> int:
    start = grid.spare_blocks[_size_class(capacity)] - 1
    if start >= 0:
        grid.spare_blocks[_size_class(capacity)] = grid.entries[start, CELL]
        grid.entries[start, CELL] = 0
        return int(start)
    reserve(grid, "entries", grid.entries_used + capacity)
    grid.entries_used += capacity
    return grid.entries_used - capacity


@kernel
def _give_block(grid: Grid, start: int, capacity: int) -> None:
    for at in range(start, start + capacity):
        grid.entries[at, COLUMN], grid.entries[at, CELL] = 0, 0
    grid.entries[start, CELL] = grid.spare_blocks[_size_class(capacity)]
    grid.spare_blocks[_size_class(capacity)] = start + 1


@kernel
def _give_cell(grid: Grid, cell: int) -> None:
    reserve(grid, "spare_cells", grid.spares + 1)
    grid.spare_cells[grid.spares] = cell
    grid.spares += 1
    for lane in range(grid.cells.shape[1]):
        grid.cells[cell, lane] = 0.0


@kernel
def _move_row(grid: Grid, row: int, capacity: int) -> None:
    start = _take_block(grid, capacity)
    entries, old_start, old_capacity = grid.entries, grid.heads[row, START], grid.heads[row, CAPACITY]
    for old in range(old_start, old_start + old_capacity):
        if entries[old, COLUMN] != 0:
            at = entry_of(entries, start, capacity, entries[old, COLUMN] - 1)
            entries[at, COLUMN], entries[at, CELL] = entries[old, COLUMN], entries[old, CELL]
    _give_block(grid, old_start, old_capacity)
    grid.heads[row, START], grid.heads[row, CAPACITY] = start, capacity


@kernel
def add_row(grid: Grid, key: int) -> int:
    reserve(grid, "heads", grid.rows.rows + 1)
    start, row = _take_block(grid, _SMALLEST_ROW), add(grid.rows, key)
    grid.heads[row, START], grid.heads[row, CAPACITY] = start, _SMALLEST_ROW
    return row


@inline
def count_use(heads: SmallInts2, row: int) -> None:
    heads[row, USES] = min(heads[row, USES] + 1, 1 << 30)


@inline
def use_row(grid: Grid, key: int, guess: int) -> int:
    """The row of a key that is about to be learned, made if it is new."""
    row = find_again(grid.rows, key, guess)
    row = row if row >= 0 else add_row(grid, key)
    count_use(grid.heads, row)
    return row


@kernel
def add_cell(grid: Grid, row: int, column: int) -> int:
    """Give a row a cell, all zeros, for a column that it lacks."""
    capacity = grid.heads[row, CAPACITY]
    if grid.heads[row, FILLED] >= capacity - capacity // 8:
        _move_row(grid, row, 2 * capacity)
    if grid.spares > 0:
        grid.spares -= 1
        cell = grid.spare_cells[grid.spares]
    else:
        cell = grid.cells_used
        reserve(grid, "cells", cell + 1)
        grid.cells_used += 1
    at = entry_of(grid.entries, grid.heads[row, START], grid.heads[row, CAPACITY], column)
    grid.entries[at, COLUMN], grid.entries[at, CELL] = column + 1, cell
    grid.heads[row, FILLED] += 1
    return int(cell)


@kernel
def drop_row(grid: Grid, key: int) -> None:
    row = remove(grid.rows, key)
    if row < 0:
        return
    start, capacity = grid.heads[row, START], grid.heads[row, CAPACITY]
    for at in range(start, start + capacity):
        if grid.entries[at, COLUMN] != 0:
            _give_cell(grid, grid.entries[at, CELL])
    _give_block(grid, start, capacity)
    for field in range(4):
        grid.heads[row, field] = 0


@kernel
def prune(grid: Grid) -> None:
    """At the cap, free a quarter of the cells, least used rows first. Call it before taking rows to learn."""
    if grid.max_cells == 0 or grid.cells_used - grid.spares < grid.max_cells:
        return
    bar = 1
    while 4 * (grid.cells_used - grid.spares) > 3 * grid.max_cells:
        for row in range(grid.rows.rows):
            is_needed = 4 * (grid.cells_used - grid.spares) > 3 * grid.max_cells
            if is_needed and grid.rows.keys[row] != 0 and grid.heads[row, USES] < bar:
                drop_row(grid, grid.rows.keys[row])
        bar *= 2
    for row in range(grid.rows.rows):
        grid.heads[row, USES] //= 2


@kernel
def _sweep(grid: Grid, is_retired: Bytes) -> None:
    for row in range(grid.rows.rows):
        start, capacity, filled = grid.heads[row, START], grid.heads[row, CAPACITY], grid.heads[row, FILLED]
        for at in range(start, start + capacity):
            if grid.entries[at, COLUMN] != 0 and is_retired[grid.entries[at, COLUMN] - 1]:
                _give_cell(grid, grid.entries[at, CELL])
                grid.entries[at, COLUMN] = 0
                grid.heads[row, FILLED] -= 1
        if grid.heads[row, FILLED] == 0 and capacity > 0:
            drop_row(grid, grid.rows.keys[row])
        elif grid.heads[row, FILLED] < filled:
            _move_row(grid, row, capacity)
