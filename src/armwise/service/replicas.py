"""This process's replicas: one for each bandit that the database holds."""

import asyncio

from armwise.service import registry
from armwise.service.book import TICK_SECONDS, Book, Standing, read_standings
from armwise.service.errors import Unavailable, no_such_bandit, report
from armwise.service.replica import Replica, rebuild
from armwise.service.retraining import retrain
from armwise.service.writer import Writer


class Replicas:
    def __init__(self, writer: Writer, snapshot_seconds: float) -> None:
        self.writer, self.by_name = writer, dict[str, Replica]()
        self._snapshot_seconds, self._loading = snapshot_seconds, dict[int, asyncio.Task[None]]()
        self._is_reachable = True

    @property
    def are_healthy(self) -> bool:
        return self._is_reachable and not self.writer.is_failing

    async def load_all(self) -> None:
        for standing in await self.writer.read(read_standings):
            await self._load(standing)

    def stop(self) -> None:
        for task in self._loading.values():
            task.cancel()
        for replica in self.by_name.values():
            replica.stop()

    async def keep_time(self) -> None:
        """Have the closer end what is due, and tell the replicas what the log now holds."""
        while True:
            waiting = [one.id for one in self.by_name.values() if one.standing.decisions > one.standing.closed]
            waiting = waiting or ([one.id for one in self.by_name.values()][:1] if self.writer.is_failing else [])
            await asyncio.gather(*(self.writer.change(one, Book.close_due) for one in waiting), return_exceptions=True)
            try:
                await self.refresh()
                self._is_reachable = True
            except Unavailable as error:
                report("cannot read", error)
                self._is_reachable = False
            await asyncio.sleep(TICK_SECONDS)

    async def refresh(self) -> None:
        known = list(self.by_name.values())
        standings = {standing.id: standing for standing in await self.writer.read(read_standings)}
        for replica in known:
            if replica.id in standings:
                replica.notice(standings.pop(replica.id))
            else:
                self.unload(replica)
        for standing in standings.values():
            self._load(standing)

    async def named(self, name: str) -> Replica:
        if name not in self.by_name:
            registry.check_name(name)
            # Another replica may have made it a moment ago.
            standing = await self.standing_of(name)
            if standing is not None:
                await asyncio.shield(self._load(standing))
        if name not in self.by_name:
            raise no_such_bandit(name)
        return self.by_name[name]

    async def standing_of(self, name: str) -> Standing | None:
        return next((one for one in await self.writer.read(read_standings) if one.name == name), None)

    def _load(self, standing: Standing) -> asyncio.Task[None]:
        async def load() -> None:
            learner = await asyncio.to_thread(rebuild, self.writer.database, standing.id)
            if standing.name in self.by_name:
                self.unload(self.by_name[standing.name])
            self.by_name[standing.name] = Replica(standing, learner, self.writer, self._snapshot_seconds)
            self.by_name[standing.name].start(retrain)

        def allow_retry(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                report(f"cannot load {standing.name}", error)
                del self._loading[standing.id]

        if standing.id not in self._loading:
            self._loading[standing.id] = asyncio.create_task(load())
            self._loading[standing.id].add_done_callback(allow_retry)
        return self._loading[standing.id]

    def unload(self, replica: Replica) -> None:
        replica.stop()
        self._loading.pop(replica.id, None)
        if self.by_name.get(replica.name) is replica:
            del self.by_name[replica.name]
