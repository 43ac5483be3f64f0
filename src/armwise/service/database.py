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

from armwise.service import schema
from armwise.service.errors import Unavailable

FILE_NAME = "armwise.db"
_ROWS_A_STATEMENT = 100
_VALUES_A_QUERY = 1_000
_NOW = {"sqlite": "(julianday('now') - 2440587.5) * 86400.0", "postgresql": "date_part('epoch', clock_timestamp())"}
_BUSY_SECONDS = 3
_CREATION_LOCK = 0x61726D77
_SQLITE_SETTINGS = ("page_size=8192", "journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON")
# Calls wait while the write-ahead file is copied back, so that is done 2 MB at a time.
_SQLITE_SIZES = ("cache_size=-32000", "journal_size_limit=64000000", "wal_autocheckpoint=256")
_POSTGRES_PATIENCE = {"connect_timeout": 3, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000}
Result = TypeVar("Result")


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
            run(connection, begin)
            return work(connection, *arguments)

    def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run `work(connection, *arguments)` in a transaction, which is on disk when this returns."""
        with self._connected() as connection:
            if self._is_sqlite:
                run(connection, "BEGIN IMMEDIATE")
            return work(connection, *arguments)

    def scrub(self) -> bool:
        """Empty SQLite's write-ahead file, where deleted rows linger. Returns False if a reader is in the way."""
        if not self._is_sqlite:
            return True
        with self._connected() as connection:
            run(connection, "PRAGMA busy_timeout=10")
            ((is_busy, _, _),) = run(connection, "PRAGMA wal_checkpoint(TRUNCATE)")
            run(connection, f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}")
        return not is_busy

    def close(self) -> None:
        self._engine.dispose()
        if self._folder_lock:
            self._folder_lock.close()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (sql.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            # If the database has restarted, the idle connections are broken too.
            self._engine.dispose()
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
            connect_args={"isolation_level": None, "cached_statements": 512, "timeout": _BUSY_SECONDS},
            pool_use_lifo=True,
        )

        @sql.event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: Any) -> None:
            for setting in _SQLITE_SETTINGS + _SQLITE_SIZES:
                connection.execute(f"PRAGMA {setting}")

        return engine


def run(connection: Connection, statement: str, *values: Any) -> list[Any]:
    """Run SQL on the driver's own connection, for the statements of every call: SQLAlchemy would triple their cost.

    Write `?` for each value, `{now}` for the database's Unix time and `{for_update}` to lock the rows that are read.
    """
    driver: Any = connection.connection.driver_connection
    cursor = driver.execute(_spelled(statement, connection.dialect.name), values)
    return cursor.fetchall() if cursor.description else []


def run_for_each(connection: Connection, statement: str, listed: Sequence[Any], *values: Any) -> list[Any]:
    """`run` a statement that has `IN (...)` after its other values, for a list of any length."""
    rows = []
    for start in range(0, len(listed), _VALUES_A_QUERY):
        some = listed[start : start + _VALUES_A_QUERY]
        rows += run(connection, statement.replace("(...)", _marks(len(some))), *values, *some)
    return rows


def insert_rows(connection: Connection, table: sql.Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert whole rows, many to a statement: SQLite's driver would give up the GIL for each of them."""
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        run(connection, _insertion(table, len(some)), *itertools.chain.from_iterable(some))


@functools.lru_cache(4096)
def _spelled(statement: str, dialect: str) -> str:
    if dialect == "sqlite":
        return statement.format(now=_NOW[dialect], for_update="")
    return statement.format(now=_NOW[dialect], for_update="FOR UPDATE").replace("?", "%s")


@functools.cache
def _insertion(table: sql.Table, rows: int) -> str:
    return f"INSERT INTO {table.name} VALUES {','.join([_marks(len(table.columns))] * rows)}"


def _marks(count: int) -> str:
    return f"({','.join('?' * count)})"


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
        engine = sql.create_engine(
            url,
            connect_args=patience | {"client_encoding": "utf8"},
            isolation_level="READ COMMITTED",
            pool_use_lifo=True,
        )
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
        ((encoding,),) = run(connection, "SHOW server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise ValueError(
                f"the database's encoding, {encoding}, cannot hold every id: create one with ENCODING 'UTF8'"
            )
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
