"""What the service does, apart from HTTP."""

import asyncio
import dataclasses
import hashlib
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection

from armwise.bandit import Bandit
from armwise.policies import as_policy
from armwise.service import intake, join, registry
from armwise.service.book import Book, Standing, read_standing
from armwise.service.database import Database
from armwise.service.designs import Design, revive, try_items, warm_up
from armwise.service.errors import Refusal
from armwise.service.learner import Progress
from armwise.service.log import Change, ItemsRemoved, ItemsStored
from armwise.service.messages import Actions, Blob, Outcome, Reward, Settings, Status, decode_change, offered
from armwise.service.ranking import draft, draft_many
from armwise.service.replica import Replica, rebuild
from armwise.service.replicas import Replicas
from armwise.service.snapshots import PART_BYTES, Snapshot
from armwise.service.writer import Writer
from armwise.storage import model_parts

DEFAULT = "default"
_DECISIONS_A_STEP = 100
_STATUS_WAIT_SECONDS = 1


class Service:
    def __init__(self, database: Database, snapshot_seconds: float) -> None:
        self.writer = Writer(database)
        self.replicas = Replicas(self.writer, snapshot_seconds)

    @asynccontextmanager
    async def running(self, models: Mapping[str, Path]) -> AsyncIterator[None]:
        """Load every bandit. Waits do not advance until `replicas.keep_time` runs."""
        writing = asyncio.create_task(self.writer.run())
        try:
            await asyncio.to_thread(warm_up)
            for name, path in models.items():
                await self._start_from(name, path)
            if await self.replicas.standing_of(DEFAULT) is None:
                await self._create(DEFAULT, Settings(), None)
            await self.replicas.load_all()
            yield
        finally:
            writing.cancel()
            self.replicas.stop()
            self.writer.close()

    async def rank(self, name: str, body: bytes) -> bytes:
        replica = await self.replicas.named(name)
        answers = await self.writer.submit(replica.id, intake.take_decisions, [draft(replica.learner, name, body)])
        return bytes(answers[0])

    async def rank_many(self, name: str, bodies: list[msgspec.Raw]) -> list[Blob]:
        replica, drafts = await self.replicas.named(name), []
        for first in range(0, len(bodies), _DECISIONS_A_STEP):
            drafts += draft_many(replica.learner, name, bodies[first : first + _DECISIONS_A_STEP], first)
            await asyncio.sleep(0)
        answers: list[Blob] = await self.writer.submit(replica.id, intake.take_decisions, drafts)
        return answers

    async def reward(self, name: str, rewards: list[Reward]) -> list[Outcome]:
        replica = await self.replicas.named(name)
        outcomes: list[Outcome] = await self.writer.submit(
            replica.id, join.take_rewards, [*map(join.Credit.of, rewards)]
        )
        return outcomes

    async def activate(self, name: str, event_id: str) -> Outcome:
        replica = await self.replicas.named(name)
        return await self.writer.change(replica.id, lambda book: intake.activate(book, event_id))

    async def configure(self, name: str, body: bytes) -> Status:
        """Create a bandit or change it. A new policy is waited for briefly; after that, `training` tells."""
        registry.check_name(name)
        given, changes = decode_change(body)
        if "policy" in changes:
            changes["policy"] = as_policy(given.policy).text()
        if await self.replicas.standing_of(name) is None:
            await self._create(name, registry.merged(Settings(), changes), given.graph)
        await self.replicas.refresh()
        replica = await self.replicas.named(name)
        standing = replica.standing
        design = Design.of(registry.merged(standing.settings, changes), standing.graph_version)
        if given.graph or not design.inherits_from(replica.learner.progress.design):
            # A policy that cannot be built is refused before it is logged.
            await asyncio.to_thread(
                design.build, given.graph or await self.writer.read(registry.read_graph, replica.id)
            )
        if design.categorical != standing.settings.categorical:
            bandit = replica.learner.bandit
            await asyncio.to_thread(try_items, bandit.items, design.categorical, bandit.engine.encoder.names)
        is_retrained = replica.learner.progress.lineage > 0
        position = await self.writer.change(
            replica.id, lambda book: registry.configure(book, changes, given.graph, given.accept_loss, is_retrained)
        )
        await replica.until(lambda: replica.learner.progress.position >= position and not replica.is_training, 3)
        return await self.status(name)

    async def status(self, name: str) -> Status:
        replica = await self.replicas.named(name)
        standing = await self.writer.read(read_standing, replica.id)
        await replica.reach(standing.head, _STATUS_WAIT_SECONDS)
        return await self._settled_status(replica, standing)

    async def statuses(self) -> list[Status]:
        """As of the last tick, so that they are there when the database is not."""
        return [await self._settled_status(one, one.standing) for _, one in sorted(self.replicas.by_name.items())]

    async def store_items(self, name: str, items: Actions) -> Status:
        given = offered(items)
        features = given if isinstance(given, dict) else dict.fromkeys(given)
        replica = await self.replicas.named(name)
        known, categorical = replica.learner.bandit.engine.encoder.names, replica.standing.settings.categorical
        packed = await asyncio.to_thread(try_items, features, categorical, known)
        return await self._log(name, lambda _: ItemsStored(packed))

    async def remove_items(self, name: str, ids: list[str]) -> Status:
        return await self._log(name, lambda book: ItemsRemoved(ids, book.decisions))

    async def model_file(self, name: str) -> bytes:
        await self.status(name)
        _, contents = await (await self.replicas.named(name)).frozen()
        return await asyncio.to_thread(b"".join, model_parts(contents, PART_BYTES))

    async def delete(self, name: str) -> None:
        if name == DEFAULT:
            raise Refusal(409, f"the bandit {DEFAULT!r} cannot be deleted")
        replica = await self.replicas.named(name)
        await self.writer.write(registry.delete, replica.id)
        self.replicas.unload(replica)
        await self.writer.scrub()

    async def _log(self, name: str, change: Callable[[Book], Change]) -> Status:
        replica = await self.replicas.named(name)
        await replica.reach(await self.writer.change(replica.id, lambda book: book.append(change(book))))
        return await self.status(name)

    async def _settled_status(self, replica: Replica, standing: Standing) -> Status:
        async with replica.applying:
            bandit, progress = replica.learner.bandit, replica.learner.progress
            tally, decisions = progress.tally, max(standing.decisions, progress.closed)
            return Status(
                **msgspec.structs.asdict(standing.settings),
                name=standing.name,
                serving=bandit.policy.text(),
                training=progress.design != Design.of(standing.settings, standing.graph_version),
                training_error=replica.training_error if replica.is_training else None,
                decisions=decisions,
                pending=decisions - progress.closed,
                learned=tally.learned,
                defaulted=tally.defaulted,
                skipped=progress.closed - tally.learned,
                unlearnable=tally.unlearnable,
                late=standing.late,
                duplicate=standing.duplicate,
                unknown=standing.unknown,
                items=len(bandit.catalog.entries),
                model_events=bandit.events,
                log_position=progress.position,
            )

    async def _create(self, name: str, settings: Settings, graph: Any) -> None:
        design = Design.of(settings, 0)
        first = await asyncio.to_thread(lambda: Snapshot(Progress(settings, design), design.build(graph).contents()))
        await self.writer.write(registry.create, name, settings, graph, first)

    async def _start_from(self, name: str, path: Path) -> None:
        """Start a bandit from a model file. The same file on a later start changes nothing."""
        registry.check_name(name)
        trained, standing = Bandit.load(path), await self.replicas.standing_of(name)
        with path.open("rb") as file:
            origin = hashlib.file_digest(file, "sha256").hexdigest()
        if standing is not None and standing.origin == origin:
            return
        if standing is not None and (standing.decisions or standing.unknown or (standing.origin and standing.head > 1)):
            raise ValueError(f"the bandit {name!r} is in use, and {path} would replace it: try --model NEW_NAME={path}")
        kept = Settings() if standing is None else standing.settings
        of_model = {
            "policy": dataclasses.replace(trained.policy, floor=0).text(),
            "floor": trained.policy.floor or kept.floor,
            "categorical": tuple(dict.fromkeys([*trained.engine.encoder.categorical_names, *kept.categorical])),
        }
        settings = registry.merged(kept, of_model)
        design = Design.of(settings, 0)
        started, graph = revive(trained.contents(), design), None
        if standing is not None and standing.origin is None:
            started.set_items((await asyncio.to_thread(rebuild, self.writer.database, standing.id)).bandit.items)
            graph = await self.writer.read(registry.read_graph, standing.id)
        first = Snapshot(Progress(settings, design), started.contents())

        def replace(connection: Connection) -> None:
            if standing is not None:
                registry.delete(connection, standing.id)
            registry.create(connection, name, settings, graph, first, origin)

        await asyncio.to_thread(self.writer.database.write, replace)
