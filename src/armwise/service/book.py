"""A bandit's row. Whoever writes anything of that bandit holds this row's lock, and so does the closer."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from sqlalchemy import Connection

from armwise.service.database import insert_rows, run, run_for_each
from armwise.service.errors import Refusal
from armwise.service.log import Change, Ended
from armwise.service.messages import Settings
from armwise.service.schema import bandits, event_key, log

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


NAMED = "WHERE bandit = ? AND event_id IN (...)"
_COLUMNS = [column.name for column in bandits.columns]
_FIRST_WAITING = "SELECT key FROM armwise_events WHERE key BETWEEN ? AND ? AND clock > ? ORDER BY key LIMIT 1"


def read_standings(connection: Connection) -> list[Standing]:
    return [Standing(*row) for row in run(connection, "SELECT * FROM armwise_bandits ORDER BY id")]


def read_standing(connection: Connection, bandit: int) -> Standing:
    return Standing(*_only(run(connection, "SELECT * FROM armwise_bandits WHERE id = ?", bandit)))


class Book(Standing, kw_only=True):
    """A locked row. Changes to its fields are written when `locked` ends."""

    connection: Connection

    def append(self, change: Change) -> int:
        self.head += 1
        entry = (self.id, self.head, self.stamped, self.closed, msgspec.msgpack.encode(change))
        insert_rows(self.connection, log, [entry])
        return self.head

    def look_up(self, statement: str, event_ids: list[str]) -> list[Any]:
        """Run a statement whose condition is `NAMED`."""
        return run_for_each(self.connection, statement, event_ids, self.id)

    def close_due(self) -> None:
        """End the events whose wait is over, in the order of their decisions, whether rewarded or not."""
        settings, offset = self.settings, event_key(self.id, 0)
        last = min(self.decisions, self.closed + _EVENTS_A_TICK)
        born = self.clock - settings.reward_wait_seconds
        for (waiting,) in run(self.connection, _FIRST_WAITING, offset + self.closed + 1, offset + last, born):
            last = waiting - offset - 1
        while self.closed < last:
            self.has_amounts |= settings.default_reward not in (None, 0, 1)
            first, self.closed = self.closed + 1, min(last, self.closed + _EVENTS_AN_ENTRY)
            self.append(Ended(first, self.closed, settings.default_reward))


@contextmanager
def locked(connection: Connection, bandit: int, *, clock_runs: bool = False) -> Iterator[Book]:
    # The time is the database's, so that replicas' own clocks never matter.
    *before, now = _only(run(connection, "SELECT *, {now} FROM armwise_bandits WHERE id = ? {for_update}", bandit))
    book = Book(*before, connection=connection)
    if clock_runs:
        book.clock += min(max(now - book.stamped, 0.0), _LONGEST_STEP)
    book.stamped = now
    yield book
    after = msgspec.structs.astuple(book)
    changed = {name: new for name, old, new in zip(_COLUMNS, before, after, strict=False) if new != old}
    if changed:
        run(
            connection,
            f"UPDATE armwise_bandits SET {' = ?, '.join(changed)} = ? WHERE id = ?",
            *changed.values(),
            bandit,
        )


def _only(rows: list[Any]) -> Any:
    if not rows:
        raise Refusal(404, "this bandit has been deleted")
    return rows[0]
