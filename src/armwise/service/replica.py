"""This process's copy of one bandit: it follows the log and takes snapshots."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable

import msgspec
from sqlalchemy import Connection

from armwise.service import retention
from armwise.service.book import Book, Standing, read_standing
from armwise.service.database import Database
from armwise.service.errors import Unavailable, report
from armwise.service.learner import Learner, Progress
from armwise.service.log import Entry, read_entries
from armwise.service.snapshots import Snapshot, load_learner, store_part, sweep_part
from armwise.service.writer import PATIENCE_SECONDS, Writer
from armwise.storage import Contents

RETRY_SECONDS = 1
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
        self.writer, self._snapshot_seconds, self._snapshot_seen = writer, snapshot_seconds, time.monotonic()
        self._news, self._moved, self.redesigned = asyncio.Event(), asyncio.Condition(), asyncio.Event()
        self.applying = asyncio.Lock()  # held while the learner is between two positions
        self.training_error: str | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self.redesigned.set()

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

    def start(self, *more: "Job") -> None:
        """Follow the log and tidy up, and do any other jobs, each over and over."""
        self._tasks = [asyncio.create_task(self._repeat(job)) for job in (Replica._follow, Replica._tidy, *more)]

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _repeat(self, job: "Job") -> None:
        while True:
            try:
                await job(self)
            except Exception as error:
                report(f"{self.name}: {job.__name__.strip('_')} failed and will be tried again", error)
                await asyncio.sleep(RETRY_SECONDS)

    async def _follow(self) -> None:
        await self._news.wait()
        self._news.clear()
        entries = await self.writer.read(_next_entries, self.id, self.learner.progress)
        if entries is None:
            self.learner = await asyncio.to_thread(rebuild, self.writer.database, self.id)
        # Learning shares the event loop with choosing: on two threads they would queue for the model's lock.
        for entry in entries or ():
            async with self.applying:
                for _ in self.learner.steps(entry):
                    if self.standing.closed - self.learner.progress.closed < _FAR_BEHIND:
                        await asyncio.sleep(0)
        self.notice(self.standing)
        if self.is_training:
            self.redesigned.set()
        async with self._moved:
            self._moved.notify_all()

    async def _tidy(self) -> None:
        await asyncio.sleep(self._snapshot_seconds / 4)
        # Another replica's snapshot serves this one as well.
        if time.monotonic() - self._snapshot_seen < self._snapshot_seconds:
            return
        self._snapshot_seen = time.monotonic()
        if self.learner.progress.position > self.standing.snapshot:
            await self.store(*await self.frozen(), lambda book, snapshot: snapshot.finish(book))
        if self.standing.unknown:
            await self.writer.change(self.id, retention.drop_unclaimed)
        while not self.is_training and await self.writer.change(self.id, retention.prune):
            pass
        await self.sweep()

    async def sweep(self) -> None:
        while await self.writer.change(self.id, sweep_part):
            pass

    async def store(self, progress: Progress, contents: Contents, finish: Callable[[Book, Snapshot], bool]) -> bool:
        snapshot = Snapshot(progress, contents)
        parts = snapshot.parts(self.id)
        try:
            while part := await asyncio.to_thread(next, parts, None):
                await self.writer.change(self.id, functools.partial(store_part, part))
        except Unavailable:
            await self.writer.write(snapshot.abandon)
            raise
        return await self.writer.change(self.id, lambda book: finish(book, snapshot))


Job = Callable[[Replica], Awaitable[None]]
