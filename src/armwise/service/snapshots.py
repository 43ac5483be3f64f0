"""Learners saved in the database. They come and go by parts, so that a large one never holds up other calls."""

import uuid
from collections.abc import Iterator

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from armwise.service.book import Book
from armwise.service.database import Database, insert_rows
from armwise.service.designs import revive
from armwise.service.errors import Unavailable
from armwise.service.learner import Learner, Progress
from armwise.service.schema import snapshot_parts, snapshots
from armwise.storage import Contents, model_from_bytes, model_parts

PART_BYTES = 1 << 19
_KEPT = 2
Part = tuple[str, int, int, int, bytearray]


class Snapshot:
    def __init__(self, progress: Progress, contents: Contents) -> None:
        self.token, self.position, self.epoch = uuid.uuid4().hex, progress.position, progress.epoch
        self._progress, self._contents, self._count = msgspec.msgpack.encode(progress), contents, 0

    def parts(self, bandit: int) -> Iterator[Part]:
        """Rows for the table of parts. Take all of them before `finish`."""
        for part in model_parts(self._contents, PART_BYTES):
            yield self.token, self._count, bandit, self.position, part
            self._count += 1

    def finish(self, book: Book, *, replaces_model: bool = False) -> bool:
        """List the snapshot, whose parts are stored. If the log has moved beyond it, drop them and return False."""
        connection, mine = book.connection, snapshot_parts.c.token == self.token
        is_whole = connection.scalar(sql.select(sql.func.count()).where(mine)) == self._count
        if not is_whole or self.position < book.base or self.epoch != book.epoch + replaces_model:
            self.abandon(connection)
            return False
        if replaces_model:
            connection.execute(snapshots.delete().where(snapshots.c.bandit == book.id))
            book.epoch, book.snapshot = self.epoch, 0
        insert_rows(connection, snapshots, [(self.token, book.id, self.position, self._progress)])
        book.snapshot = max(book.snapshot, self.position)
        drop_stale(book)
        return True

    def abandon(self, connection: Connection) -> None:
        connection.execute(snapshot_parts.delete().where(snapshot_parts.c.token == self.token))


def store_part(part: Part, book: Book) -> None:
    insert_rows(book.connection, snapshot_parts, [part])


def drop_stale(book: Book) -> None:
    """List only the newest snapshots that the log still follows on from. `sweep_part` deletes the others' parts."""
    listed = snapshots.c.bandit == book.id
    usable = sql.select(snapshots.c.token).where(listed, snapshots.c.position >= book.base)
    kept = book.connection.scalars(usable.order_by(snapshots.c.position.desc()).limit(_KEPT)).all()
    book.connection.execute(snapshots.delete().where(listed, snapshots.c.token.not_in(kept)))


def sweep_part(book: Book) -> bool:
    """Delete a part of a snapshot that is neither listed nor on its way in. Returns whether there was one."""
    parts, listed = snapshot_parts.c, sql.select(snapshots.c.token)
    stale = parts.bandit == book.id, parts.position < book.snapshot, parts.token.not_in(listed)
    first = sql.select(parts.token, parts.part).where(*stale).limit(1)
    return (
        book.connection.execute(snapshot_parts.delete().where(sql.tuple_(parts.token, parts.part).in_(first))).rowcount
        > 0
    )


def load_learner(database: Database, bandit: int, *, earliest: bool = False) -> Learner:
    packed, parts = database.read(_read, bandit, earliest)
    progress = msgspec.msgpack.decode(packed, type=Progress)
    return Learner(revive(model_from_bytes(b"".join(parts), "a snapshot in the database"), progress.design), progress)


def _read(connection: Connection, bandit: int, earliest: bool) -> tuple[bytes, list[bytes]]:
    order = snapshots.c.position if earliest else snapshots.c.position.desc()
    row = connection.execute(sql.select(snapshots).where(snapshots.c.bandit == bandit).order_by(order).limit(1)).first()
    if row is None:
        raise Unavailable("the bandit has no snapshot")
    parts = sql.select(snapshot_parts.c.data).where(snapshot_parts.c.token == row.token).order_by(snapshot_parts.c.part)
    return row.progress, list(connection.scalars(parts))
