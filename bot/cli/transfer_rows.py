"""Copies every table from SQLite to PostgreSQL, ids and all, in one transaction."""

import sqlite3
from dataclasses import replace
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from sqlalchemy import Table, func, insert, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.cli import backup_checks as checks
from bot.cli.backup_archive import alone
from engine.database import metadata, open_database, sqlite_file
from engine.errors import QuothError
from engine.knowledge.store import stream
from engine.settings import Settings


def declared_tables() -> list[Table]:
    """Those of every `tables.py`, each after the tables that it refers to."""
    for package in ("bot", "engine"):
        root = Path(str(files(package)))
        for file in root.rglob("tables.py"):
            import_module(".".join(file.relative_to(root.parent).with_suffix("").parts))
    return metadata.sorted_tables


async def copy_home(settings: Settings, file: Path | None) -> dict[str, int]:
    """Returns how many rows each table holds."""
    if sqlite_file(settings):
        raise QuothError("Set QUOTH_DATABASE_URL to the PostgreSQL database: postgresql://USER:PASSWORD@HOST/DATABASE.")
    origin = replace(settings, database_url=f"sqlite:///{file}" if file else None)
    _check(checks.database_file(origin))
    tables = declared_tables()
    # The old database's write lock keeps anything from being added to it unseen.
    async with (
        open_database(settings) as new,
        open_database(origin) as old,
        old.write() as source,
        new.write() as target,
    ):
        for table in tables:
            if await _count(target, table):
                raise QuothError("The PostgreSQL database already holds data. Make a new one. Nothing was changed.")
        return {table.name: await _copy(source, target, table) for table in tables}


def _check(file: Path) -> None:
    if not file.is_file():
        raise QuothError(f"There is no database at {file}. Set QUOTH_HOME as the bot has it, or give --from.")
    try:
        with alone(file) as database:
            if not (checks.is_intact(database) and checks.revision(database)):
                raise QuothError(f"{file} is damaged, or it is not Quoth's. Nothing was changed.")
    except sqlite3.Error as error:
        raise QuothError(f"I can't read {file}: {error}. Nothing was changed.") from error


async def _copy(source: AsyncConnection, target: AsyncConnection, table: Table) -> int:
    name = target.dialect.identifier_preparer.format_table(table)
    # The counts that triggers keep are copied like any other row.
    await target.exec_driver_sql(f"ALTER TABLE {name} DISABLE TRIGGER USER")
    async for rows in stream(source, table.select().order_by(*table.primary_key)):
        await target.execute(insert(table), [row._asdict() for row in rows])
    await target.exec_driver_sql(f"ALTER TABLE {name} ENABLE TRIGGER USER")
    if (key := table.autoincrement_column) is not None:
        # SQLite remembers ids whose rows have been erased, and they must not be used again.
        given = await source.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        if last := given or await source.scalar(select(func.max(key))):
            await target.execute(select(func.setval(func.pg_get_serial_sequence(name, key.name), last)))
    await target.exec_driver_sql(f"ANALYZE {name}")
    return await _count(target, table)


async def _count(connection: AsyncConnection, table: Table) -> int:
    return (await connection.execute(select(func.count()).select_from(table))).scalar_one()
