"""Deleting a user from the log, the model and the disk."""

from armwise.features.keys import key_of
from armwise.service import retention
from armwise.service.book import Book, read_standing
from armwise.service.errors import Unavailable
from armwise.service.log import UserForgotten
from armwise.service.replica import Replica
from armwise.service.schema import event_key
from armwise.service.snapshots import Snapshot, drop_stale

_ERASE_TRIES = 3


async def erase_user(replica: Replica, user: str) -> int:
    """Remove a user's events, weights and every snapshot that holds them. Returns the number of events."""
    writer, keys = replica.writer, list[int]()
    standing = await writer.read(read_standing, replica.id)
    for after in range(0, standing.decisions, retention.SCAN_EVENTS):
        keys += await writer.read(retention.find_user, replica.id, user, after)

    def announce(book: Book) -> int:
        # Waiting events go now, or they would teach the weights anew.
        retention.erase_events(book.connection, [key for key in keys if key > event_key(book.id, book.closed)])
        return book.append(UserForgotten(key_of(user)))

    position = await writer.change(replica.id, announce)

    def erase(book: Book, snapshot: Snapshot) -> bool:
        is_covered = snapshot.finish(book) or book.snapshot >= position
        if is_covered:
            retention.erase_events(book.connection, keys)
            book.base = max(book.base, position)
            drop_stale(book)
        return is_covered

    # A new model that is published meanwhile makes the snapshot useless, so it gets another try.
    for _ in range(_ERASE_TRIES):
        replica.notice(await writer.read(read_standing, replica.id))
        has_caught_up = await replica.until(lambda: _is_at(replica, position, replica.standing.epoch))
        if has_caught_up and await replica.store(*await replica.frozen(), erase):
            break
    else:
        raise Unavailable("the model is busy, so the user is not yet deleted")
    await replica.sweep()
    if not await writer.scrub():
        raise Unavailable("another program is reading the database, so the user's data is still on disk")
    return len(keys)


def _is_at(replica: Replica, position: int, epoch: int) -> bool:
    return replica.learner.progress.position >= position and replica.learner.progress.epoch >= epoch
