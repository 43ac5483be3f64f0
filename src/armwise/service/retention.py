"""Removing data: old entries, and one user's events. What a model has learned goes only behind a snapshot."""

from collections.abc import Sequence

import sqlalchemy as sql
from sqlalchemy import Connection

from armwise.service.book import Book
from armwise.service.database import run_for_each
from armwise.service.schema import event_key, events, held_rewards, log, rewards
from armwise.service.snapshots import drop_stale

SCAN_EVENTS = 100_000
_SHORTEST_HOLD_SECONDS = 600
_ROWS_A_STEP = 500


def prune(book: Book) -> bool:
    """Drop some of the oldest entries with their events, if they are due. Returns whether any were."""
    settings, connection, mine = book.settings, book.connection, log.c.bandit == book.id
    oldest = sql.select(log.c.position, log.c.time, log.c.closed).where(mine, log.c.position <= book.snapshot)
    entries = connection.execute(oldest.order_by(log.c.position).limit(_ROWS_A_STEP)).all()
    last = None
    for entry in entries:
        is_old = entry.time < book.stamped - settings.retention_days * 86_400
        is_surplus = book.closed - entry.closed >= settings.retention_events
        if not (is_old or is_surplus) or entry.closed > entries[0].closed + _ROWS_A_STEP:
            break
        last = entry
    if last is None:
        return False
    span = event_key(book.id, 0), event_key(book.id, last.closed)
    connection.execute(events.delete().where(events.c.key.between(*span)))
    connection.execute(rewards.delete().where(rewards.c.event.between(*span)))
    connection.execute(log.delete().where(mine, log.c.position <= last.position))
    book.base = max(book.base, last.position)
    drop_stale(book)
    return True


def drop_unclaimed(book: Book) -> None:
    """Give up on held rewards whose decisions never came."""
    born = book.clock - max(book.settings.reward_wait_seconds, _SHORTEST_HOLD_SECONDS)
    book.connection.execute(held_rewards.delete().where(held_rewards.c.bandit == book.id, held_rewards.c.clock < born))


def find_user(connection: Connection, bandit: int, user: str, after: int) -> Sequence[int]:
    """The keys of a user's events among the next `SCAN_EVENTS`. An index would slow every rank call."""
    span = events.c.key.between(event_key(bandit, after + 1), event_key(bandit, after + SCAN_EVENTS))
    return connection.scalars(sql.select(events.c.key).where(span, events.c.user_id == user)).all()


def erase_events(connection: Connection, keys: list[int]) -> None:
    run_for_each(connection, "DELETE FROM armwise_events WHERE key IN (...)", keys)
    run_for_each(connection, "DELETE FROM armwise_rewards WHERE event IN (...)", keys)
