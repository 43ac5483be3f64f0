"""The tables. Blobs are MessagePack, but for an event's request and answer, which are JSON."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

FORMAT_VERSION = 1
_NUMBER_BITS = 40
# SQLite keeps a table in key order only if the key's type is spelled INTEGER.
_Key = BigInteger().with_variant(Integer(), "sqlite")

metadata = MetaData()

version = Table("armwise_format", metadata, Column("version", Integer, primary_key=True, autoincrement=False))

bandits = Table(
    "armwise_bandits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("settings", LargeBinary, nullable=False),
    *(
        Column(name, BigInteger, nullable=False, default=0)
        for name in (
            *("graph_version", "head", "base", "epoch", "snapshot"),
            *("decisions", "closed", "late", "duplicate", "unknown"),
        )
    ),
    Column("has_amounts", Boolean, nullable=False, default=False),
    Column("clock", Double, nullable=False, default=0),
    Column("stamped", Double, nullable=False, default=0),
    Column("origin", Text),  # the checksum of the model file that it started from
    sqlite_autoincrement=True,
)

graphs = Table(
    "armwise_graphs",
    metadata,
    Column("bandit", Integer, primary_key=True, autoincrement=False),
    Column("edges", LargeBinary, nullable=False),
)

events = Table(
    "armwise_events",
    metadata,
    Column("key", _Key, primary_key=True, autoincrement=False),
    Column("bandit", Integer, nullable=False),
    Column("clock", Double, nullable=False),
    Column("time", Double, nullable=False),
    Column("event_id", Text, nullable=False),
    Column("user_id", Text),
    Column("active", Boolean, nullable=False),
    Column("lesson", LargeBinary, nullable=False),
    Column("answer", LargeBinary, nullable=False),
    Column("request", LargeBinary, nullable=False),
    Index("armwise_events_by_id", "bandit", "event_id", unique=True),
)

rewards = Table(
    "armwise_rewards",
    metadata,
    Column("event", BigInteger, primary_key=True),
    Column("turn", Integer, primary_key=True),
    Column("time", Double, nullable=False),
    Column("slot", Integer, nullable=False),
    Column("amount", Double, nullable=False),
    Column("reward_id", Text),
    Column("late", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

held_rewards = Table(
    "armwise_held_rewards",
    metadata,
    Column("bandit", Integer, primary_key=True),
    Column("event_id", Text, primary_key=True),
    Column("turn", Integer, primary_key=True),
    Column("clock", Double, nullable=False),
    Column("reward", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

log = Table(
    "armwise_log",
    metadata,
    Column("bandit", Integer, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("time", Double, nullable=False),
    Column("closed", BigInteger, nullable=False),  # events ended, once this entry is applied
    Column("change", LargeBinary, nullable=False),
)

snapshots = Table(
    "armwise_snapshots",
    metadata,
    Column("token", Text, primary_key=True),
    Column("bandit", Integer, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("progress", LargeBinary, nullable=False),
)

snapshot_parts = Table(
    "armwise_snapshot_parts",
    metadata,
    Column("token", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("bandit", Integer, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)


def event_key(bandit: int, number: int) -> int:
    """A bandit's events are numbered from 1. One integer for both keeps inserts at the end of one tree."""
    return (bandit << _NUMBER_BITS) + number
