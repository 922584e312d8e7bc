"""The one database, migrated to the current schema when it is opened."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import URL, Connection, MetaData, event, inspect, make_url, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

import migrations.versions
from engine.errors import QuothError
from engine.settings import Settings

metadata = MetaData()

_PRAGMAS = ("busy_timeout=30000", "journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON")


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """A consistent snapshot, which never waits for a writer."""
        async with self._transaction("BEGIN") as connection:
            yield connection

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """Takes the write lock first: SQLite fails at once, rather than waits, when a reader turns writer."""
        async with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    async def scrub(self) -> None:
        """Empty the write-ahead log, which otherwise keeps copies of deleted rows."""
        async with self._engine.connect() as connection:
            await connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    @asynccontextmanager
    async def _transaction(self, begin: str) -> AsyncIterator[AsyncConnection]:
        try:
            async with self._engine.begin() as connection:
                await connection.exec_driver_sql(begin)
                yield connection
        except DBAPIError as error:
            raise QuothError(f"The database refused: {error.orig}. Nothing was changed.") from error


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise QuothError(f"I can't use {settings.home} as QUOTH_HOME: {error.strerror}.") from error
    engine = create_async_engine(database_url(settings), hide_parameters=True)
    event.listen(engine.sync_engine, "connect", _configure)
    try:
        database = Database(engine)
        async with database.read() as connection:
            revision = await connection.run_sync(_revision)
        if revision != known_revisions()[-1]:
            async with database.write() as connection:
                await connection.run_sync(_migrate)
        async with engine.connect():  # While this is open, `quoth restore` can tell that the database is in use.
            yield database
    finally:
        await engine.dispose()


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite+aiosqlite", database=str(settings.home / "quoth.db"))
    refusal = QuothError("QUOTH_DATABASE_URL must name a SQLite file, as in sqlite:////srv/quoth/quoth.db.")
    try:
        url = make_url(settings.database_url)
    except SQLAlchemyError as error:
        raise refusal from error
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise refusal
    return url.set(drivername="sqlite+aiosqlite")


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
