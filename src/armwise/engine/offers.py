"""Put a call's candidates, in whichever form they came, into the asked event."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from armwise.compiled.arrays import Floats2, Ints
from armwise.compiled.calls import as_array, call_python, reserve
from armwise.compiled.kernel import inline, kernel, unchecked
from armwise.compiled.state import State
from armwise.engine.catalog import Catalog, stored_row
from armwise.engine.core import Engine
from armwise.features.encoder import read_id
from armwise.features.event import offer_every_row, resize
from armwise.features.items import KEY, ActionId, Items, clear, read_array, read_items
from armwise.features.wire import pack, pack_vector, token

MAX_ACTIONS = 10_000_000
_EVERY_ITEM = object()


class Offer(State):
    """The candidates last offered. Offering the same ones again costs one comparison."""

    engine: Engine
    catalog: Catalog
    given: Items
    places: Ints  # a hash set of the candidates' positions, each plus one
    mask: int

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine=engine, catalog=Catalog(), given=Items())
        self.ids: Sequence[ActionId] = ()
        self.source: Any = None  # where the candidates' features are; None for the catalog
        self._asked = engine.asked  # fields of states are slower to read than plain attributes
        self._stored = self.catalog.features_of
        self._keeps_last = not engine.runs_python  # a Python policy needs the features' names each time

    def forget_last(self) -> None:
        self._asked.offered = None

    def make(self, actions: Any) -> None:
        kind = type(actions)
        if kind is list and actions == self._asked.offered:
            return
        if kind is np.ndarray and actions.ndim == 2:
            self._make_rows(actions)
        elif actions is None:
            self._make_all()
        elif kind is dict or isinstance(actions, Mapping):
            self._make_described(actions)
        elif isinstance(actions, str | bytes) or not isinstance(actions, Iterable) or hasattr(actions, "columns"):
            raise ValueError(
                f"actions must be a list of ids, a mapping of id to features or a 2-D array, not a {kind.__name__}"
                + ("; store a table with set_items" if hasattr(actions, "columns") else "")
            )
        else:
            # Sets have no order of their own, and a seeded run must not depend on it.
            listed = sorted(actions, key=str) if isinstance(actions, set | frozenset) else actions
            listed = listed.tolist() if hasattr(listed, "tolist") else list(listed)
            if listed != self._asked.offered:
                self._begin(tuple(listed), None, self.catalog.items)
                unchecked(_offer_ids)(self, pack(listed))
                self._asked.offered = listed if self._keeps_last else None

    def exclude(self, excluded: Any) -> None:
        self._asked.offered = None
        listed = [excluded] if isinstance(excluded, str) or not isinstance(excluded, Iterable) else list(excluded)
        kept = np.empty(len(self.ids), np.int64)
        count = unchecked(_exclude)(self, pack(listed), kept)
        if count == 0:
            raise ValueError("every action is excluded, so there is nothing to choose")
        self._asked.ids = self.ids = _Subset(self.ids, kept[:count])

    def features_of(self, action: ActionId) -> Any:
        source = self.source
        if source is None:
            return self._stored(action)
        return pack_vector(source[action]) if type(source) is np.ndarray else source[action]

    def refuse_repeat(self, position: int) -> None:
        raise ValueError(f"the action {self.ids[position]!r} is listed twice")

    def _begin(self, ids: Sequence[ActionId], source: Any, items: Items) -> None:
        self._asked.offered = None
        if not 0 < len(ids) <= MAX_ACTIONS:
            raise ValueError(f"give between 1 and {MAX_ACTIONS:,} actions to choose from, not {len(ids):,}")
        event = self._asked
        event.ids = self.ids = ids
        self.source = source
        if event.items is not items:
            event.items = items

    def _make_rows(self, array: Any) -> None:
        try:
            array = np.ascontiguousarray(array, np.float64)
        except (TypeError, ValueError):
            raise ValueError("a 2-D array of actions must hold numbers only") from None
        is_new = self._asked.offered != len(array)
        if is_new:
            self._begin(range(len(array)), array, self.given)
        self.source = array
        unchecked(_offer_array)(self, array, is_new)
        self._asked.offered = len(array)

    def _make_described(self, actions: Mapping[ActionId, Any]) -> None:
        packed = pack(actions)
        if packed != self._asked.offered:
            self._begin(tuple(actions), actions, self.given)
            unchecked(_offer_described)(self, packed)
            self._asked.offered = packed if self._keeps_last else None
        self.source = actions

    def _make_all(self) -> None:
        if self._asked.offered is not _EVERY_ITEM:
            ids, rows = self.catalog.listing()
            if not ids:
                raise ValueError("there are no actions to choose from: pass some, or store them with set_items")
            self._begin(ids, None, self.catalog.items)
            event = self._asked
            event.rows, event.keys, event.count = rows.copy(), event.items.rows[rows, KEY], len(rows)
            self._asked.offered = _EVERY_ITEM


class _Subset(Sequence[ActionId]):
    """Some of many ids, picked out only when read."""

    def __init__(self, ids: Sequence[ActionId], kept: Ints) -> None:
        self._ids, self._kept = ids, kept

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, position: Any) -> Any:
        return self._ids[self._kept[position]]

    def __iter__(self) -> Iterator[ActionId]:
        return map(self._ids.__getitem__, self._kept.tolist())


@inline
def _place_of(offer: Offer, key: int) -> int:
    places, keys, at = offer.places, offer.engine.asked.keys, (key >> 3) & offer.mask
    while places[at] != 0 and keys[places[at] - 1] != key:
        at = (at + 1) & offer.mask
    return at


@kernel
def _index_candidates(offer: Offer) -> None:
    event, size = offer.engine.asked, 8
    while size < 2 * event.count:
        size *= 2
    reserve(offer, "places", size)
    offer.mask = size - 1
    for at in range(size):
        offer.places[at] = 0
    for candidate in range(event.count):
        at = _place_of(offer, event.keys[candidate])
        if offer.places[at] != 0:
            call_python(offer, "refuse_repeat", candidate)
        offer.places[at] = candidate + 1


@kernel
def _offer_ids(offer: Offer, packed: bytes) -> None:
    event, data = offer.engine.asked, as_array(packed)
    _, count, _, at = token(data, 0)
    resize(event, count)
    for candidate in range(count):
        event.keys[candidate], at = read_id(offer.engine.encoder, data, at)
        event.rows[candidate] = stored_row(offer.catalog, event.keys[candidate])
    _index_candidates(offer)


@kernel
def _offer_described(offer: Offer, packed: bytes) -> None:
    offer.engine.encoder.naming = offer.engine.runs_python
    clear(offer.given)
    read_items(offer.given, offer.engine.encoder, as_array(packed))
    offer_every_row(offer.engine.asked)
    _index_candidates(offer)


@kernel
def _offer_array(offer: Offer, array: Floats2, is_new: bool) -> None:
    offer.engine.encoder.naming = offer.engine.runs_python
    read_array(offer.given, offer.engine.encoder, array)
    if is_new:
        offer_every_row(offer.engine.asked)


@kernel
def _exclude(offer: Offer, packed: bytes, kept: Ints) -> int:
    """Drop the listed ids, writing the old positions of those that stay."""
    event, data = offer.engine.asked, as_array(packed)
    _index_candidates(offer)
    _, listed, _, at = token(data, 0)
    for _ in range(listed):
        key, at = read_id(offer.engine.encoder, data, at)
        position = offer.places[_place_of(offer, key)] - 1
        if position >= 0:
            event.rows[position] = -1
    keys, rows, count = event.keys, event.rows, 0
    for candidate in range(event.count):
        if rows[candidate] >= 0:
            keys[count], rows[count], kept[count] = keys[candidate], rows[candidate], candidate
            count += 1
    event.count = count
    return count
