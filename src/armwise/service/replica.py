"""This process's copy of one bandit: it follows the log, takes snapshots, and trains a new policy on the side."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable

import msgspec
from sqlalchemy import Connection

from armwise.contents import items_of
from armwise.features.keys import key_of
from armwise.service import retention
from armwise.service.book import Book, Standing, read_standing
from armwise.service.database import Database
from armwise.service.designs import Design, revive
from armwise.service.errors import Unavailable, report
from armwise.service.learner import Learner, Progress
from armwise.service.log import Entry, UserForgotten, read_entries
from armwise.service.registry import read_graph
from armwise.service.schema import event_key
from armwise.service.snapshots import Snapshot, drop_stale, load_learner, store_part, sweep_part
from armwise.service.writer import PATIENCE_SECONDS, Writer
from armwise.storage import Contents

_RETRY_SECONDS = 1
_ERASE_TRIES = 3
# Further behind than this many events, learning stops giving way to calls.
_FAR_BEHIND = 10_000


def rebuild(database: Database, bandit: int, *, earliest: bool = False) -> Learner:
    """A bandit's learner, from a snapshot and the log after it."""
    head = database.read(read_standing, bandit).head
    learner = load_learner(database, bandit, earliest=earliest)
    while learner.progress.position < head:
        entries = database.read(_next_entries, bandit, learner.progress)
        if entries is None:
            learner = load_learner(database, bandit)
        elif entries:
            learner.apply(entries)
        else:
            break
    return learner


def _next_entries(connection: Connection, bandit: int, progress: Progress) -> list[Entry] | None:
    """None if this learner cannot go on from where it is."""
    standing = read_standing(connection, bandit)
    if standing.epoch != progress.epoch or not standing.base <= progress.position <= standing.head:
        return None
    return read_entries(connection, bandit, progress.position, standing.head)


class Replica:
    def __init__(self, standing: Standing, learner: Learner, writer: Writer, snapshot_seconds: float) -> None:
        self.id, self.name, self.standing, self.learner = standing.id, standing.name, standing, learner
        self._writer, self._snapshot_seconds, self._snapshot_seen = writer, snapshot_seconds, time.monotonic()
        self._news, self._moved, self._redesigned = asyncio.Event(), asyncio.Condition(), asyncio.Event()
        self.applying = asyncio.Lock()  # held while the learner is between two positions
        self.training_error: str | None = None
        self._tasks = [asyncio.create_task(self._repeat(job)) for job in (self._follow, self._tidy, self._retrain)]
        self._redesigned.set()

    @property
    def is_training(self) -> bool:
        return self.learner.progress.design != self.learner.progress.wanted

    def notice(self, standing: Standing) -> None:
        if standing.snapshot != self.standing.snapshot:
            self._snapshot_seen = time.monotonic()
        self.standing, progress = standing, self.learner.progress
        if (standing.head, standing.epoch) != (progress.position, progress.epoch):
            self._news.set()

    async def until(self, holds: Callable[[], bool], seconds: float = PATIENCE_SECONDS) -> bool:
        """Wait for the learner to meet a condition; returns whether it did in time."""
        if not holds():
            self._news.set()
            try:
                async with asyncio.timeout(seconds), self._moved:
                    await self._moved.wait_for(holds)
            except TimeoutError:
                return False
        return True

    async def reach(self, position: int, seconds: float = PATIENCE_SECONDS) -> bool:
        return await self.until(lambda: self.learner.progress.position >= position, seconds)

    async def frozen(self) -> tuple[Progress, Contents]:
        """A copy of the learner. Learning waits for it; choosing goes on, since it changes no weights."""
        async with self.applying:
            learner = self.learner
            progress = msgspec.msgpack.decode(msgspec.msgpack.encode(learner.progress), type=Progress)
            return progress, await asyncio.to_thread(lambda: learner.bandit.contents().copy())

    async def forget(self, user: str) -> int:
        """Remove a user's events, weights and every snapshot that holds them. Returns the number of events."""
        writer, keys = self._writer, list[int]()
        standing = await writer.read(read_standing, self.id)
        for after in range(0, standing.decisions, retention.SCAN_EVENTS):
            keys += await writer.read(retention.find_user, self.id, user, after)

        def announce(book: Book) -> int:
            # Waiting events go now, or they would teach the weights anew.
            retention.erase_events(book.connection, [key for key in keys if key > event_key(book.id, book.closed)])
            return book.append(UserForgotten(key_of(user)))

        position = await writer.change(self.id, announce)

        def erase(book: Book, snapshot: Snapshot) -> bool:
            is_covered = snapshot.finish(book) or book.snapshot >= position
            if is_covered:
                retention.erase_events(book.connection, keys)
                book.base = max(book.base, position)
                drop_stale(book)
            return is_covered

        # A new model that is published meanwhile makes the snapshot useless, so it gets another try.
        for _ in range(_ERASE_TRIES):
            self.notice(await writer.read(read_standing, self.id))
            has_caught_up = await self.until(lambda: self._is_at(position, self.standing.epoch))
            if has_caught_up and await self._store(*await self.frozen(), erase):
                break
        else:
            raise Unavailable("the model is busy, so the user is not yet deleted")
        await self._sweep()
        if not await writer.scrub():
            raise Unavailable("another program is reading the database, so the user's data is still on disk")
        return len(keys)

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _is_at(self, position: int, epoch: int) -> bool:
        return self.learner.progress.position >= position and self.learner.progress.epoch >= epoch

    async def _repeat(self, job: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await job()
            except Exception as error:
                if job == self._retrain:
                    self.training_error = str(error) if isinstance(error, ValueError) else "see the server's log"
                report(f"{self.name}: {job.__name__.strip('_')} failed and will be tried again", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self) -> None:
        await self._news.wait()
        self._news.clear()
        entries = await self._writer.read(_next_entries, self.id, self.learner.progress)
        if entries is None:
            self.learner = await asyncio.to_thread(rebuild, self._writer.database, self.id)
        # Learning shares the event loop with choosing: on two threads they would queue for the model's lock.
        for entry in entries or ():
            async with self.applying:
                for _ in self.learner.steps(entry):
                    if self.standing.closed - self.learner.progress.closed < _FAR_BEHIND:
                        await asyncio.sleep(0)
        self.notice(self.standing)
        if self.is_training:
            self._redesigned.set()
        async with self._moved:
            self._moved.notify_all()

    async def _tidy(self) -> None:
        await asyncio.sleep(self._snapshot_seconds / 4)
        # Another replica's snapshot serves this one as well.
        if time.monotonic() - self._snapshot_seen < self._snapshot_seconds:
            return
        self._snapshot_seen = time.monotonic()
        if self.learner.progress.position > self.standing.snapshot:
            await self._store(*await self.frozen(), lambda book, snapshot: snapshot.finish(book))
        if self.standing.unknown:
            await self._writer.change(self.id, retention.drop_unclaimed)
        while not self.is_training and await self._writer.change(self.id, retention.prune):
            pass
        await self._sweep()

    async def _sweep(self) -> None:
        while await self._writer.change(self.id, sweep_part):
            pass

    async def _retrain(self) -> None:
        """Publish a model of the wanted design. Every replica tries, and all load the first to be published."""
        while not self.is_training:
            self.training_error = None
            self._redesigned.clear()
            await self._redesigned.wait()
        progress, contents = await self.frozen()
        design, epoch = progress.wanted, progress.epoch

        def is_wanted() -> bool:
            return (self.learner.progress.wanted, self.learner.progress.epoch) == (design, epoch)

        def publish(book: Book, snapshot: Snapshot) -> bool:
            if Design.of(book.settings, book.graph_version) == design:
                return snapshot.finish(book, replaces_model=True)
            snapshot.abandon(book.connection)
            return False

        pupil = None if design.inherits_from(progress.design) else await self._new_pupil(design, epoch + 1, contents)
        while is_wanted():
            if pupil is None:
                bandit = await asyncio.to_thread(revive, contents, design)
            else:
                while is_wanted() and await asyncio.to_thread(self._teach, pupil, progress.position):
                    pass
                # An old entry that this design cannot read has been passed over, with all of its items.
                await asyncio.to_thread(pupil.bandit.set_items, items_of(contents))
                bandit, progress.lineage = pupil.bandit, pupil.progress.lineage
            progress.design, progress.epoch = design, epoch + 1
            if is_wanted() and await self._store(progress, bandit.contents(), publish):
                await self.until(lambda: not is_wanted(), 600)
            elif not await self.until(lambda: not is_wanted(), _RETRY_SECONDS):
                progress, contents = await self.frozen()

    async def _new_pupil(self, design: Design, lineage: int, contents: Contents) -> Learner:
        bandit = await asyncio.to_thread(design.build, await self._writer.read(read_graph, self.id))
        # The entries that stored these may have been pruned.
        await asyncio.to_thread(bandit.set_items, items_of(contents))
        return Learner(bandit, Progress(self.learner.progress.settings, design, lineage=lineage))

    def _teach(self, pupil: Learner, until: int) -> bool:
        entries = self._writer.database.read(read_entries, self.id, pupil.progress.position, until)
        pupil.apply(entries)
        return bool(entries)

    async def _store(self, progress: Progress, contents: Contents, finish: Callable[[Book, Snapshot], bool]) -> bool:
        snapshot = Snapshot(progress, contents)
        parts = snapshot.parts(self.id)
        try:
            while part := await asyncio.to_thread(next, parts, None):
                await self._writer.change(self.id, functools.partial(store_part, part))
        except Unavailable:
            await self._writer.write(snapshot.abandon)
            raise
        return await self._writer.change(self.id, lambda book: finish(book, snapshot))
