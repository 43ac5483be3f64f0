"""A bandit's log: numbered entries, of which its model is a function."""

from collections import defaultdict
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import Connection

from armwise.decision import PackedDecision
from armwise.service.database import run
from armwise.service.messages import Settings
from armwise.service.schema import event_key

_PAGE_ENTRIES = 50
_PAGE_EVENTS = 2_000


class Ended(Struct, tag="ended"):
    """The wait of the events numbered `first` to `last` is over: their rewards are final."""

    first: int
    last: int
    default_reward: float | None


class Configured(Struct, tag="configured"):
    settings: Settings
    graph_version: int


class ItemsStored(Struct, tag="items stored"):
    items: dict[str | int, msgspec.Raw]


class ItemsRemoved(Struct, tag="items removed"):
    ids: list[str]
    decisions: int  # made so far; those that still wait may teach the ids again


class UserForgotten(Struct, tag="user forgotten"):
    key: int  # a hash: the id itself must not outlive the user's events


Change = Ended | Configured | ItemsStored | ItemsRemoved | UserForgotten


class Lesson(Struct, array_like=True, gc=False):
    """What learning and the dashboard need of a decision."""

    decision: PackedDecision
    lineage: int  # of the model that drew it; -1 in the holdout
    probability: float
    candidates: int
    is_first_listed: bool
    holdout: float  # the share of users who were held out at the time
    group: int  # by a hash of the user


HOLDOUT = -1
decode_lesson = msgspec.msgpack.Decoder(Lesson).decode
_decode_change = msgspec.msgpack.Decoder(Change).decode


class Entry(NamedTuple):
    position: int
    change: Change
    events: list[Any]  # rows of key, time and the columns asked for; without deleted and inactive events
    rewards: dict[int, dict[int, float]]  # by event key, then slot


def rewards_by_slot(earned: dict[int, float] | None, slots: int, default: float | None) -> list[float] | None:
    """What each shown action is taught, or None if the event is not learned."""
    if earned is None:
        return None if default is None else [default] * slots
    return [earned.get(slot, default or 0.0) for slot in range(slots)]


_ENTRIES = (
    "SELECT position, change FROM armwise_log WHERE bandit = ? AND position BETWEEN ? AND ? ORDER BY position LIMIT ?"
)
_EVENTS = "SELECT key, time, {} FROM armwise_events WHERE key BETWEEN ? AND ? AND active ORDER BY key"
_REWARDS = (
    "SELECT event, slot, amount FROM armwise_rewards WHERE event BETWEEN ? AND ? AND NOT late ORDER BY event, turn"
)


def read_entries(connection: Connection, bandit: int, after: int, until: int, columns: str = "lesson") -> list[Entry]:
    """The next page of stored entries, with their events and rewards."""
    entries, read = [], 0
    for position, packed in run(connection, _ENTRIES, bandit, after + 1, until, _PAGE_ENTRIES):
        change = _decode_change(packed)
        rows: list[Any] = []
        earned: dict[int, dict[int, float]] = defaultdict(dict)
        if isinstance(change, Ended):
            span = event_key(bandit, change.first), event_key(bandit, change.last)
            rows = run(connection, _EVENTS.format(columns), *span)
            for key, slot, amount in run(connection, _REWARDS, *span):
                earned[key][slot] = earned[key].get(slot, 0.0) + amount
        entries.append(Entry(position, change, rows, earned))
        read += len(rows)
        if read >= _PAGE_EVENTS:
            break
    return entries
