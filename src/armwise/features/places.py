"""Look an event's candidates and features up in a model's table."""

from armwise.compiled.arrays import Ints
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, find, find_again
from armwise.features.event import Event
from armwise.features.keys import KIND_BITS, TAG


class Places(State):
    """The candidates last looked up in one table. Pools change little between events."""

    keys: Ints
    rows: Ints  # by candidate: its row, or -1
    count: int
    held: int  # how many keys the table had then

    def forget(self) -> None:
        """Call this when the table loses a key."""
        self.keys[:] = 0


@kernel
def find_candidates(places: Places, table: Table, event: Event) -> None:
    count, held = event.count, table.rows - table.free
    reserve(places, "keys", count)
    reserve(places, "rows", count)
    keys, known, rows, changes = event.keys, places.keys, places.rows, (count ^ places.count) | (held ^ places.held)
    for candidate in range(count):
        changes |= keys[candidate] ^ known[candidate]
    for candidate in range(count if changes else 0):
        if known[candidate] != keys[candidate] or rows[candidate] < 0:
            known[candidate], rows[candidate] = keys[candidate], find(table, keys[candidate])
    places.count, places.held = count, held


@inline
def find_after(table: Table, key: int, last: int) -> int:
    """`find`, given the row of the feature before. Numbers come in the order in which they got their rows."""
    return find(table, key) if key & KIND_BITS == TAG else find_again(table, key, last + 1)
