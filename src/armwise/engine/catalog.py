"""Items whose features were stored once, so that calls can pass ids alone."""

import contextlib
from collections.abc import Mapping
from typing import Any

import msgspec

from armwise.compiled.arrays import Ints
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find, remove
from armwise.features.encoder import Encoder
from armwise.features.items import KEY, ActionId, Items, PackedItems
from armwise.features.keys import key_of
from armwise.features.names import roll_back
from armwise.features.wire import pack, unpack


class Catalog(State):
    """Changed items are appended, and the rows are rebuilt once most of them are stale."""

    items: Items
    index: Table
    item_rows: Ints  # by row of the index
    first_rows: Ints  # the same, as they were when each item was added
    entries: dict[str, tuple[ActionId, msgspec.Raw]]  # by the id's text, in `listing`'s order: the id and its features

    def __init__(self) -> None:
        super().__init__(items=Items(), index=Table(), entries={})
        self._listing: tuple[tuple[ActionId, ...], Ints] | None = None

    def store(self, features: Mapping[Any, Any], encoder: Encoder) -> None:
        packed = features if isinstance(features, PackedItems) else _packed(features)
        entries = dict(zip(map(str, packed), packed.items(), strict=True))
        if len(entries) < len(packed):
            raise ValueError("an item is listed twice: 1 and '1' are one id")
        items = self.items
        before = items.count, items.width, items.listed.count
        try:
            items.extend(packed, encoder)
        except BaseException:
            items.count, items.width, items.listed.count = before
            roll_back(encoder.names)
            raise
        encoder.names.keep()
        _index_from(self, before[0])
        self.entries.update(entries)
        self._tidy(encoder)

    def drop(self, actions: list[ActionId], encoder: Encoder) -> None:
        for action in actions:
            if self.entries.pop(str(action), None):
                remove(self.index, key_of(action))
        self._tidy(encoder)

    def features_of(self, action: ActionId) -> msgspec.Raw | None:
        entry = self.entries.get(action if type(action) is str else str(plain_id(action)))
        return entry[1] if entry else None

    def listing(self) -> tuple[tuple[ActionId, ...], Ints]:
        """All ids and their rows, in the order in which they were added; a replaced item keeps its place."""
        if self._listing is None:
            held = self.index.held()
            rows = self.item_rows[held[self.first_rows[held].argsort()]]
            self._listing = tuple(map(self.items.ids.__getitem__, rows.tolist())), rows
        return self._listing

    def everything(self) -> dict[ActionId, msgspec.Raw]:
        return dict(self.entries.values())

    def _tidy(self, encoder: Encoder) -> None:
        self._listing = None
        if self.items.count - 1 > 2 * len(self.entries):
            self.items, self.index = Items.of(self.everything(), encoder), Table()
            _index_from(self, 1)
            self._listing = None


def _packed(features: Mapping[Any, Any]) -> dict[ActionId, msgspec.Raw]:
    raw = msgspec.Raw
    return {plain_id(action): item if type(item) is raw else raw(pack(item)) for action, item in features.items()}


def plain_id(action: Any) -> ActionId:
    if type(action) is str or type(action) is int:
        return action
    # Kernels read ids as they are packed, which turns an enum, a UUID or a NumPy integer into one of those.
    with contextlib.suppress(ValueError):
        if type(plain := unpack(pack(action))) in (str, int):
            return plain  # type: ignore[no-any-return]
    raise ValueError(f"ids of actions and users must be strings or integers, not {action!r:.60}")


@kernel
def _index_from(catalog: Catalog, first: int) -> None:
    for row in range(first, catalog.items.count):
        entry = find(catalog.index, catalog.items.rows[row, KEY])
        if entry < 0:
            entry = add(catalog.index, catalog.items.rows[row, KEY])
            reserve(catalog, "item_rows", entry + 1)
            reserve(catalog, "first_rows", entry + 1)
            catalog.first_rows[entry] = row
        catalog.item_rows[entry] = row


@inline
def stored_row(catalog: Catalog, key: int) -> int:
    """An action's row, which is the featureless row 0 if it was never stored."""
    entry = find(catalog.index, key)
    return int(catalog.item_rows[entry]) if entry >= 0 else 0
