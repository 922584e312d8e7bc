import asyncio
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import migrations
from bot.chat.cipher import unlock
from bot.chat.history import History
from bot.cli.transfer_rows import declared_tables
from engine.database import metadata, open_database
from engine.errors import QuothError
from tests.homes import write_home

REVISIONS = sorted(script.revision for script in ScriptDirectory(*migrations.__path__).walk_revisions())
pytestmark = pytest.mark.sqlite


def query(settings, statement):
    with closing(sqlite3.connect(settings.home / "quoth.db", isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(statement)]


def names(settings, kind):
    return {row["name"] for row in query(settings, f"SELECT name FROM sqlite_master WHERE type = '{kind}'")}


async def test_the_migrations_make_exactly_the_tables_that_the_code_declares(settings, database):
    declared = declared_tables()

    def differences(connection):
        return compare_metadata(MigrationContext.configure(connection, opts={"compare_server_default": True}), metadata)

    async with database.read() as connection:
        assert await connection.run_sync(differences) == []
    # Alembic compares neither primary keys nor whether ids are reused.
    for table in declared:
        name = table.name
        key = query(settings, f"SELECT name FROM pragma_table_info('{name}') WHERE pk ORDER BY pk")
        assert [column["name"] for column in key] == table.primary_key.columns.keys()
        (made,) = query(settings, f"SELECT sql FROM sqlite_master WHERE name = '{name}'")
        assert ("AUTOINCREMENT" in made["sql"]) == table.dialect_options["sqlite"]["autoincrement"], name


@pytest.mark.parametrize("revision", REVISIONS)
async def test_a_home_from_each_revision_opens_with_everything_in_it(settings, revision):
    write_home(settings.home, revision)
    tables, triggers = names(settings, "table") - {"alembic_version"}, names(settings, "trigger")
    before = {table: query(settings, f"SELECT * FROM {table}") for table in tables}

    async with open_database(settings) as database:
        for table, rows in before.items():
            columns = ", ".join(f'"{column}"' for column in rows[0])
            found = query(settings, f"SELECT {columns} FROM {table}")
            assert all(row in found for row in rows), table
        history = History(database, await unlock(settings, database), settings)
        said = {(entry.author, entry.text) for entry in await history.context("conversation", 1)}

    assert said == ({("Ann", "Déjà vu.")} if "turns" in tables else set())
    assert names(settings, "trigger") >= triggers
    assert query(settings, "SELECT * FROM alembic_version") == [{"version_num": REVISIONS[-1]}]
    assert query(settings, "PRAGMA foreign_key_check") == []


async def test_two_starts_at_once_migrate_once(settings):
    async def start():
        async with open_database(settings):
            return query(settings, "SELECT * FROM alembic_version")

    write_home(settings.home, REVISIONS[0])
    query(settings, "PRAGMA journal_mode=WAL")
    assert await asyncio.gather(start(), start()) == [[{"version_num": REVISIONS[-1]}]] * 2


async def test_a_home_from_a_newer_quoth_is_refused_and_left_as_it_is(settings):
    write_home(settings.home, REVISIONS[-1])
    query(settings, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(QuothError, match="newer Quoth"):
        async with open_database(settings):
            pass
    assert query(settings, "SELECT * FROM alembic_version") == [{"version_num": "9999"}]
