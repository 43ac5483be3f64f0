"""A bandit's row. Whoever writes anything of that bandit holds this row's lock, and so does the closer."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from armwise.service.database import Now, insert_rows
from armwise.service.errors import Refusal
from armwise.service.log import Change, Ended
from armwise.service.messages import Settings
from armwise.service.schema import bandits, event_key, events, log

TICK_SECONDS = 0.2
# The most that waits advance between two transactions. A longer gap is downtime or a clock jump.
_LONGEST_STEP = 0.5
_EVENTS_AN_ENTRY = 500
_EVENTS_A_TICK = 20_000


class Standing(msgspec.Struct):
    """The row's columns, in order."""

    id: int
    name: str
    packed_settings: bytes
    graph_version: int
    head: int  # the last log position
    base: int  # a replica before this position cannot follow the log, and must load a snapshot
    epoch: int  # rises when a new model is published, which every replica then loads
    snapshot: int  # the latest snapshot's position
    decisions: int
    closed: int
    late: int
    duplicate: int
    unknown: int
    has_amounts: bool  # whether any reward was neither 0 nor 1
    clock: float  # seconds for which the service has been seen running: waits are measured on this
    stamped: float  # the Unix time of the last transaction
    origin: str | None

    @property
    def settings(self) -> Settings:
        return _unpacked(self.packed_settings)


@functools.lru_cache(1024)
def _unpacked(settings: bytes) -> Settings:
    return msgspec.msgpack.decode(settings, type=Settings)


_THIS = bandits.c.id == sql.bindparam("bandit")
_ALL = sql.select(bandits).order_by(bandits.c.id)
_ONE = sql.select(bandits).where(_THIS)
_LOCK = sql.select(bandits, Now()).where(_THIS).with_for_update()
_UPDATE = bandits.update().where(_THIS)
_COLUMNS = [column.name for column in bandits.columns]
_FIRST_WAITING = (
    sql.select(events.c.key)
    .where(events.c.key.between(sql.bindparam("low"), sql.bindparam("high")), events.c.clock > sql.bindparam("born"))
    .order_by(events.c.key)
    .limit(1)
)


def read_standings(connection: Connection) -> list[Standing]:
    return [Standing(*row) for row in connection.execute(_ALL)]


def read_standing(connection: Connection, bandit: int) -> Standing:
    row = connection.execute(_ONE, {"bandit": bandit}).first()
    if row is None:
        raise _deleted()
    return Standing(*row)


class Book(Standing, kw_only=True):
    """A locked row. Changes to its fields are written when `locked` ends."""

    connection: Connection

    def append(self, change: Change) -> int:
        self.head += 1
        entry = (self.id, self.head, self.stamped, self.closed, msgspec.msgpack.encode(change))
        insert_rows(self.connection, log, [entry])
        return self.head

    def close_due(self) -> None:
        """End the events whose wait is over, in the order of their decisions, whether rewarded or not."""
        settings, offset = self.settings, event_key(self.id, 0)
        last = min(self.decisions, self.closed + _EVENTS_A_TICK)
        span = {"low": offset + self.closed + 1, "high": offset + last}
        waiting = self.connection.scalar(_FIRST_WAITING, span | {"born": self.clock - settings.reward_wait_seconds})
        last = last if waiting is None else waiting - offset - 1
        while self.closed < last:
            first, self.closed = self.closed + 1, min(last, self.closed + _EVENTS_AN_ENTRY)
            self.append(Ended(first, self.closed, settings.default_reward))


@contextmanager
def locked(connection: Connection, bandit: int, *, clock_runs: bool = False) -> Iterator[Book]:
    row = connection.execute(_LOCK, {"bandit": bandit}).first()
    if row is None:
        raise _deleted()
    *before, now = row
    book = Book(*before, connection=connection)
    if clock_runs:
        book.clock += min(max(now - book.stamped, 0.0), _LONGEST_STEP)
    book.stamped = now
    yield book
    after = msgspec.structs.astuple(book)
    changed = {name: new for name, old, new in zip(_COLUMNS, before, after, strict=False) if new != old}
    if changed:
        connection.execute(_UPDATE, changed | {"bandit": bandit})


def _deleted() -> Refusal:
    return Refusal(404, "this bandit has been deleted")
