"""Look an event's candidates up in a model's table."""

from armwise.compiled.arrays import Ints
from armwise.compiled.kernel import kernel
from armwise.compiled.table import Table, find
from armwise.features.event import Event


@kernel
def find_candidates(table: Table, event: Event, rows: Ints) -> None:
    """Write each candidate's row, or -1. Pools change little, so the row already there is tried first."""
    keys, held, count = event.keys, table.keys, table.rows
    for candidate in range(event.count):
        row = rows[candidate]
        if not (0 <= row < count and held[row] == keys[candidate]):
            rows[candidate] = find(table, keys[candidate])
