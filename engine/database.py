"""The one database, SQLite or PostgreSQL, migrated to the current schema when it is opened."""

import asyncio
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, BigInteger, Connection, Integer, MetaData, Table, event, inspect, make_url, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.exc import TimeoutError as NoFreeConnection
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

import migrations.versions
from engine.errors import QuothError
from engine.settings import Settings

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

metadata = MetaData()

Int64 = BigInteger().with_variant(Integer, "sqlite")
"""For every integer column. SQLite's INTEGER is that wide already, and only that name numbers a key by itself."""

_PRAGMAS = ("busy_timeout=30000", "journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON")
_PASSING = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")
_QUEUE_SECONDS = 60
_ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True, "pool_size": 10, "max_overflow": 5}
_BUSY = "The database is too busy. Nothing was changed."


class DatabaseUnavailable(QuothError):
    """A fault that can pass: a lock, a full disk, or a server that is away."""


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine
        self._writer = asyncio.Lock()
        self.is_sqlite = engine.dialect.name == "sqlite"
        if self.is_sqlite:
            self._begin_read, self._begin_write, self._explain = "BEGIN", "BEGIN IMMEDIATE", _explain
        else:
            from engine.postgres import BEGIN_READ, BEGIN_WRITE, explain

            self._begin_read, self._begin_write, self._explain = BEGIN_READ, BEGIN_WRITE, explain

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """A consistent snapshot, which never waits for a writer."""
        async with self._transaction(self._begin_read) as connection:
            yield connection

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """Takes the write lock first. This process's writers queue here, in order and without holding connections."""
        try:
            async with asyncio.timeout(_QUEUE_SECONDS):
                await self._writer.acquire()
        except TimeoutError:
            raise DatabaseUnavailable(_BUSY) from None
        try:
            async with self._transaction(self._begin_write) as connection:
                yield connection
        finally:
            self._writer.release()

    async def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which otherwise keeps copies of deleted rows."""
        if self.is_sqlite:
            async with self._engine.connect() as connection:
                await connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    async def revision(self) -> str | None:
        """None for a database that Quoth has not written."""
        async with self.read() as connection:
            return await connection.run_sync(_revision)

    @asynccontextmanager
    async def _transaction(self, begin: str) -> AsyncIterator[AsyncConnection]:
        try:
            async with self._engine.begin() as connection:
                await connection.exec_driver_sql(begin)
                yield connection
        except DBAPIError as error:
            raise self._explain(error.orig or error) from error
        except ConnectionError as error:
            raise self._explain(error) from error
        except NoFreeConnection as error:
            raise DatabaseUnavailable(_BUSY) from error


def upsert(connection: AsyncConnection, table: Table) -> "sqlite.Insert | postgresql.Insert":
    """An INSERT that takes ON CONFLICT. Pass `index_elements` by name: the two differ in their first argument."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise QuothError(f"I can't use {settings.home} as QUOTH_HOME: {error.strerror}.") from error
    async with open_unmigrated(settings) as database:
        if await database.revision() != known_revisions()[-1]:
            async with database.write() as connection:
                await connection.run_sync(_migrate)
        # While this is open, `quoth restore` can tell that the file is in use.
        async with database._engine.connect() if database.is_sqlite else nullcontext():
            yield database


@asynccontextmanager
async def open_unmigrated(settings: Settings) -> AsyncIterator[Database]:
    if file := sqlite_file(settings):
        engine = create_async_engine(URL.create("sqlite+aiosqlite", database=str(file)), **_ENGINE_OPTIONS)
        event.listen(engine.sync_engine, "connect", _configure)
    else:
        from engine.postgres import create_engine

        engine = create_engine(f"postgresql://{str(settings.database_url).partition('://')[2]}", **_ENGINE_OPTIONS)
    try:
        yield Database(engine)
    finally:
        await engine.dispose()


def sqlite_file(settings: Settings) -> Path | None:
    """None when the database is PostgreSQL's."""
    if settings.database_url is None:
        return settings.home / "quoth.db"
    if settings.database_url.startswith(("postgresql://", "postgres://", "postgresql+asyncpg://")):
        return None
    refusal = QuothError(
        "QUOTH_DATABASE_URL must name a SQLite file, as in sqlite:////srv/quoth/quoth.db, "
        "or a PostgreSQL database, as in postgresql://USER:PASSWORD@HOST/DATABASE."
    )
    try:
        url = make_url(settings.database_url)
    except (SQLAlchemyError, ValueError):
        raise refusal from None
    if url.get_backend_name() != "sqlite" or not url.database or url.database == ":memory:":
        raise refusal
    return Path(url.database)


def _explain(fault: BaseException) -> QuothError:
    kind = DatabaseUnavailable if getattr(fault, "sqlite_errorname", "").startswith(_PASSING) else QuothError
    return kind(f"The database refused: {fault}. Nothing was changed.")


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # `Database` begins its own transactions.
    cursor = connection.cursor()
    for pragma in _PRAGMAS:
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def known_revisions() -> list[str]:
    """Read from the file names, so that an ordinary start need not import Alembic."""
    return sorted(module.name.partition("_")[0] for module in pkgutil.iter_modules(migrations.versions.__path__))


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    if _revision(connection) not in [None, *known_revisions()]:
        raise QuothError("This database was written by a newer Quoth. Upgrade Quoth to open it.")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "migrations:")
    command.upgrade(config, "head")
