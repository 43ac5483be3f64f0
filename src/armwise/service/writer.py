"""Group commit: calls that arrive during one transaction share the next, and none is answered before it is on disk."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from sqlalchemy import Connection

from armwise.service.book import Book, locked
from armwise.service.database import Database
from armwise.service.errors import Refusal, Unavailable, report

PATIENCE_SECONDS = 10
_PAUSE_SECONDS = 2
_SCRUB_TRIES = 20
Result = TypeVar("Result")
Taker = Callable[[Book, list[Any]], Sequence[Any]]
"""Takes many calls of one kind, and returns for each its result or its `ValueError`."""
_Group = dict[int, dict[Taker, tuple[list[Any], list[asyncio.Future[Any]]]]]


class Writer:
    """The event loop's way to the database. All writing happens on one thread."""

    def __init__(self, database: Database) -> None:
        self.database, self.is_failing = database, False
        self._writing, self._reading = ThreadPoolExecutor(1, "armwise-write"), ThreadPoolExecutor(4, "armwise-read")
        self._group: _Group = defaultdict(dict)
        self._has_work, self._paused_until = asyncio.Event(), 0.0

    def submit(self, bandit: int, taker: Taker, call: Any) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        calls, futures = self._group[bandit].setdefault(taker, ([], []))
        calls.append(call)
        futures.append(future)
        self._has_work.set()
        return future

    async def change(self, bandit: int, work: Callable[[Book], Result]) -> Result:
        """Run `work` under the bandit's lock. It may raise `ValueError` only before it has written."""
        result: Result = await self.submit(bandit, _take_changes, work)
        return result

    async def read(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await _patiently(self._reading, self.database.read, work, *arguments)

    async def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await _patiently(self._writing, self.database.write, work, *arguments)

    async def scrub(self) -> bool:
        """Leave no deleted bytes on disk. Calls go on while this waits for readers; returns whether they made way."""
        for _ in range(_SCRUB_TRIES):
            if await _patiently(self._writing, self.database.scrub):
                return True
            await asyncio.sleep(0.1)
        return False

    def pause_waits(self) -> None:
        """Stop the clock for a while: events must not end while their rewards are being turned away."""
        self._paused_until = time.monotonic() + _PAUSE_SECONDS

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            group, self._group = self._group, defaultdict(dict)
            try:
                settled = await self.write(_commit, group, time.monotonic() > self._paused_until)
                self.is_failing = False
            except Exception as error:
                report("cannot write", error)
                self.is_failing = True
                self.pause_waits()
                settled = _failed(group, error if isinstance(error, Unavailable) else Unavailable("writing failed"))
            for future, outcome in settled:
                if not future.done():
                    (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)

    def close(self) -> None:
        self._writing.shutdown(cancel_futures=True)
        self._reading.shutdown(cancel_futures=True)


async def _patiently(executor: Executor, work: Callable[..., Result], *arguments: Any) -> Result:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await asyncio.get_running_loop().run_in_executor(executor, work, *arguments)
    except TimeoutError:
        raise Unavailable("the database does not answer") from None


def _commit(connection: Connection, group: _Group, clock_runs: bool) -> list[tuple[asyncio.Future[Any], Any]]:
    settled = []
    # Every replica locks in the same order, so none can deadlock.
    for bandit in sorted(group):
        with ExitStack() as stack:
            try:
                book = stack.enter_context(locked(connection, bandit, clock_runs=clock_runs))
            except Refusal as refusal:
                settled += _failed({bandit: group[bandit]}, refusal)
                continue
            for taker, (calls, futures) in group[bandit].items():
                settled += zip(futures, taker(book, calls), strict=True)
    return settled


def _failed(group: _Group, error: Exception) -> list[tuple[asyncio.Future[Any], Any]]:
    return [(future, error) for kinds in group.values() for _, futures in kinds.values() for future in futures]


def _take_changes(book: Book, changes: list[Callable[[Book], Any]]) -> list[Any]:
    outcomes = []
    for change in changes:
        try:
            outcomes.append(change(book))
        except ValueError as error:
            outcomes.append(error)
    return outcomes
