"""Creating, configuring and deleting bandits in the database."""

from typing import Any

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from armwise.service import schema
from armwise.service.book import Book, locked
from armwise.service.database import insert_rows
from armwise.service.designs import Design
from armwise.service.errors import Refusal
from armwise.service.join import is_clicks_only
from armwise.service.log import Configured
from armwise.service.messages import MAX_BANDITS, NAME, Settings
from armwise.service.schema import bandits, event_key, events, graphs, log
from armwise.service.snapshots import Snapshot, store_part


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise ValueError(f"a bandit's name is up to 64 letters, digits, '_', '.' and '-', not {name!r:.80}")


def merged(settings: Settings, changes: dict[str, Any]) -> Settings:
    settings = msgspec.structs.replace(settings, **changes)
    if is_clicks_only(settings.policy) and settings.default_reward not in (None, 0, 1):
        raise ValueError(f"{settings.policy} learns clicks only: default_reward must be 0, 1 or null")
    return settings


def create(
    connection: Connection, name: str, settings: Settings, graph: Any, first: Snapshot, origin: str | None = None
) -> bool:
    """Add a bandit with its first snapshot. Returns False if the name is taken."""
    connection.execute(sql.select(schema.version).with_for_update())
    names = connection.scalars(sql.select(bandits.c.name)).all()
    if name in names:
        return False
    if len(names) >= MAX_BANDITS:
        raise ValueError(f"a service holds at most {MAX_BANDITS} bandits: delete one")
    row = {"name": name, "settings": msgspec.msgpack.encode(settings), "origin": origin}
    bandit = connection.execute(bandits.insert().values(row).returning(bandits.c.id)).scalar_one()
    if graph is not None:
        insert_rows(connection, graphs, [(bandit, msgspec.msgpack.encode(graph))])
    with locked(connection, bandit) as book:
        for part in first.parts(bandit):
            store_part(part, book)
        book.append(Configured(settings, 0))
        return first.finish(book)


def configure(
    book: Book, changes: dict[str, Any], graph: Any, accept_loss: bool = False, is_retrained: bool = False
) -> int:
    """Change some settings. Returns the log position from which they hold."""
    settings = merged(book.settings, changes)
    if book.has_amounts and is_clicks_only(settings.policy):
        raise Refusal(409, f"{settings.policy} learns clicks only, and this bandit has had other rewards: use auto")
    is_new_graph = graph is not None and graph != read_graph(book.connection, book.id)
    wanted, present = (
        Design.of(settings, book.graph_version + is_new_graph),
        Design.of(book.settings, book.graph_version),
    )
    if not (accept_loss or wanted.inherits_from(present)) and (lacking := _missing_from_log(book, is_retrained)):
        raise Refusal(
            409,
            f"a new model is trained from the stored log, so what was learned from {lacking} would be lost: "
            'add "accept_loss": true to go on, or try the policy in a bandit of its own',
        )
    if is_new_graph:
        book.connection.execute(graphs.delete().where(graphs.c.bandit == book.id))
        insert_rows(book.connection, graphs, [(book.id, msgspec.msgpack.encode(graph))])
        book.graph_version += 1
    if is_new_graph or settings != book.settings:
        book.packed_settings = msgspec.msgpack.encode(settings)
        book.append(Configured(settings, book.graph_version))
    return book.head


def _missing_from_log(book: Book, is_retrained: bool) -> str | None:
    if book.origin and not is_retrained:
        return "the model file"
    first_entry = book.connection.scalar(sql.select(sql.func.min(log.c.position)).where(log.c.bandit == book.id))
    first_event = book.connection.scalar(sql.select(events.c.key).where(events.c.key == event_key(book.id, 1)))
    return "pruned events" if book.closed and first_entry != 1 and first_event is None else None


def read_graph(connection: Connection, bandit: int) -> list[tuple[Any, Any]] | None:
    edges = connection.scalar(sql.select(graphs.c.edges).where(graphs.c.bandit == bandit))
    return None if edges is None else msgspec.msgpack.decode(edges, type=list[tuple[Any, Any]])


def delete(connection: Connection, bandit: int) -> None:
    connection.execute(bandits.delete().where(bandits.c.id == bandit))
    for key in (events.c.key, schema.rewards.c.event):
        connection.execute(key.table.delete().where(key.between(event_key(bandit, 0), event_key(bandit + 1, 0))))
    for table in (graphs, schema.held_rewards, log, schema.snapshots, schema.snapshot_parts):
        connection.execute(table.delete().where(table.c.bandit == bandit))
