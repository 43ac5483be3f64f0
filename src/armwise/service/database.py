"""SQLite or PostgreSQL behind one interface. All that differs between them is here."""

import functools
import itertools
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy import Connection
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from armwise.service import schema
from armwise.service.errors import Unavailable

FILE_NAME = "armwise.db"
_ROWS_A_STATEMENT = 100
_CREATION_LOCK = 0x61726D77
_SQLITE_SETTINGS = ("page_size=8192", "journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON")
_SQLITE_SIZES = ("cache_size=-32000", "journal_size_limit=64000000")
_POSTGRES_PATIENCE = {"connect_timeout": 3, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000}
Result = TypeVar("Result")


class Now(FunctionElement[float]):
    """The database's Unix time, so that replicas' own clocks never matter."""

    type = sql.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "(julianday('now') - 2440587.5) * 86400.0"


@compiles(Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


class Database:
    """A folder with a SQLite file, or a PostgreSQL URL. Only a server (`serving`) creates or locks anything."""

    def __init__(self, location: Path | str, *, serving: bool = False) -> None:
        self._folder_lock: sqlite3.Connection | None = None
        self._is_sqlite = isinstance(location, Path)
        self._engine = self._open_sqlite(location, serving) if isinstance(location, Path) else _postgres(location)
        try:
            (self.write if serving else self.read)(_check_format, serving)
        except ValueError:
            self.close()
            raise

    def read(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run `work(connection, *arguments)` on one consistent view."""
        with self._connected() as connection:
            begin = "BEGIN" if self._is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql(begin)
            return work(connection, *arguments)

    def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run `work(connection, *arguments)` in a transaction, which is on disk when this returns."""
        with self._connected() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            result = work(connection, *arguments)
            connection.commit()
            return result

    def scrub(self) -> None:
        """Empty SQLite's write-ahead file, where deleted rows linger."""
        if self._is_sqlite:
            with self._connected() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()
        if self._folder_lock:
            self._folder_lock.close()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sql.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(f"the database failed ({cause:.200})") from error

    def _open_sqlite(self, folder: Path, serving: bool) -> sql.Engine:
        if serving:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder_lock = _lock_folder(folder)
        elif not (folder / FILE_NAME).is_file():
            raise ValueError(f"{folder} holds no armwise data: give the --data folder of armwise serve")
        engine = sql.create_engine(
            sql.URL.create("sqlite", database=str(folder / FILE_NAME)),
            connect_args={"isolation_level": None, "cached_statements": 512, "timeout": 3},
            pool_use_lifo=True,
        )

        @sql.event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: Any) -> None:
            for setting in _SQLITE_SETTINGS + _SQLITE_SIZES:
                connection.execute(f"PRAGMA {setting}")

        return engine


def insert_rows(connection: Connection, table: sql.Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert whole rows, many to a statement: SQLite's driver would give up the GIL for each of them."""
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        statement = _insert_text(table, len(some), "?" if connection.dialect.paramstyle == "qmark" else "%s")
        connection.exec_driver_sql(statement, tuple(itertools.chain.from_iterable(some)))


@functools.cache
def _insert_text(table: sql.Table, rows: int, mark: str) -> str:
    row = f"({','.join([mark] * len(table.columns))})"
    return f"INSERT INTO {table.name} VALUES {','.join([row] * rows)}"


def _lock_folder(folder: Path) -> sqlite3.Connection:
    """SQLite's own file lock works on every system, and ends with the process."""
    try:
        lock = sqlite3.connect(folder / "server.lock", timeout=0, check_same_thread=False)
        lock.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise ValueError(f"cannot use the folder {folder}: {error}") from error
        raise ValueError(f"another server is using {folder}: stop it, or share PostgreSQL with --database") from None
    return lock


def _postgres(location: str) -> sql.Engine:
    if not location.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise ValueError("--database takes a URL such as postgresql://user@host/name; for SQLite, use --data DIR")
    try:
        url = sql.make_url(location).set(drivername="postgresql+psycopg")
        patience = {name: value for name, value in _POSTGRES_PATIENCE.items() if name not in url.query}
        engine = sql.create_engine(url, connect_args=patience, isolation_level="READ COMMITTED", pool_use_lifo=True)
    except sql.exc.ArgumentError:
        raise ValueError("cannot read the --database URL: write it like postgresql://user@host/name") from None
    except ImportError:
        raise ValueError("PostgreSQL needs its driver: pip install 'armwise[postgres]'") from None

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # A replica that hangs while it holds a bandit's lock must lose it.
        with closing(connection.cursor()) as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '8s'")
            if cursor.execute("SHOW synchronous_commit").fetchone() == ("off",):
                cursor.execute("SET synchronous_commit = on")
        connection.commit()

    return engine


def _check_format(connection: Connection, may_create: bool) -> None:
    if may_create and connection.dialect.name == "postgresql":
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_CREATION_LOCK)))
    if not sql.inspect(connection).has_table(schema.version.name):
        if not may_create:
            raise ValueError("this database holds no armwise data")
        schema.metadata.create_all(connection)
        connection.execute(schema.version.insert().values(version=schema.FORMAT_VERSION))
    found = connection.scalar(sql.select(schema.version))
    if found != schema.FORMAT_VERSION:
        raise ValueError(
            f"the database has format {found}, and this armwise reads {schema.FORMAT_VERSION}: upgrade armwise"
        )
