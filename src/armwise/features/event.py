"""One decision's inputs, as models see them."""

from collections.abc import Sequence
from typing import Any

from armwise.compiled.arrays import Floats, Ints
from armwise.compiled.calls import reserve
from armwise.compiled.dice import Dice
from armwise.compiled.kernel import inline
from armwise.compiled.state import State
from armwise.features.encoder import Features
from armwise.features.items import KEY, ActionId, Items
from armwise.features.names import Names


class Event(State):
    user: int
    context: Features
    count: int  # candidates; when one decision is learned, only those that were shown
    keys: Ints  # by candidate: its id's key
    rows: Ints  # by candidate: its row in `items`
    items: Items
    rewards: Floats  # by candidate, under a simulation's full feedback
    has_rewards: bool
    means_only: bool  # the caller reads no spreads, so a model may leave them unwritten
    dice: Dice
    names: Names
    ids: Sequence[ActionId] | None  # by candidate; None where `items.ids` has them
    offered: Any  # what a call passed to get these candidates; whoever loads others sets it to None

    def __init__(self, names: Names) -> None:
        super().__init__(context=Features(), items=Items(), dice=Dice(), names=names, ids=None, offered=None)

    def id_of(self, candidate: int) -> ActionId:
        return self.items.ids[self.rows[candidate]] if self.ids is None else self.ids[candidate]


@inline
def any_features(event: Event) -> bool:
    """Whether any candidate may have features of its own."""
    return event.items.width > 0 or event.items.listed.count > 0


@inline
def resize(event: Event, count: int) -> None:
    reserve(event, "keys", count)
    reserve(event, "rows", count)
    event.count = count


@inline
def offer_every_row(event: Event) -> None:
    resize(event, event.items.count - 1)
    keys, rows, items = event.keys, event.rows, event.items.rows
    for candidate in range(event.count):
        keys[candidate], rows[candidate] = items[candidate + 1, KEY], candidate + 1
