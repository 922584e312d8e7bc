import asyncio
import socket
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from click.testing import CliRunner

from bot.chat import persisting, phrases, tables
from bot.chat.chat import open_chat
from bot.cli.backup import backup, restore
from bot.cli.doctor_data import check_data
from bot.cli.transfer import transfer
from bot.cli.transfer_rows import copy_home, declared_tables
from engine.database import DatabaseUnavailable, known_revisions, metadata, open_database, open_unmigrated
from engine.dialogue import Scope
from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from engine.quotes.quote import Quote
from tests.bot.chat.room import HALL, Room, rows, until
from tests.homes import write_home
from tests.scripted import ANSWER, ScriptedEngine

pytestmark = pytest.mark.postgres


@pytest.fixture
def old(settings):
    return replace(settings, database_url=None)


async def everything(settings):
    async with open_database(settings) as database:
        return {table.name: sorted(await rows(database, table)) for table in declared_tables()}


async def examine(settings):
    return await asyncio.to_thread(lambda: [(each.level, each.text) for each in check_data(settings)])


def command(settings, which, *arguments):
    variables = {"QUOTH_HOME": str(settings.home), "QUOTH_DATABASE_URL": settings.database_url}
    return asyncio.to_thread(CliRunner().invoke, which, arguments, env=variables)


async def test_the_migrations_make_the_declared_tables_with_wide_integers(database):
    declared_tables()
    narrow = "SELECT column_name FROM information_schema.columns WHERE table_schema = current_schema() AND data_type = "
    async with database.read() as connection:
        assert (
            await connection.run_sync(lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)) == []
        )
        assert list(await connection.scalars(sa.text(narrow + "ANY('{integer,real}')"))) == []


@pytest.mark.parametrize("revision", [known_revisions()[0], known_revisions()[-1]])
async def test_every_row_of_every_table_is_copied(settings, old, revision):
    write_home(settings.home, revision)
    result = await command(settings, transfer)
    assert "Copied" in result.output
    assert await everything(settings) == await everything(old)


async def test_the_bot_carries_on_after_a_transfer(settings, old):
    async with open_database(old) as database, open_chat(old, database, engine := ScriptedEngine(database)) as chat:
        await engine.library.learn_upload("hours.txt", b"The hall opens at nine.", Shelf("default"))
        await engine.quote_store.add("default", [Quote("", "Look before you leap."), Quote("", "Haste makes waste.")])
        await engine.quote_store.remove("default", "q2")
        await Room(chat).ask("When?")
        with pytest.raises(QuothError, match="Quoth is running"):
            await copy_home(settings, None)
    await copy_home(settings, None)
    async with open_database(settings) as new, open_chat(settings, new, engine := ScriptedEngine(new)) as chat:
        await Room(chat).ask("And?")
        assert [turn.text for turn in engine.asked[0].turns] == ["When?", ANSWER.text, "And?"]
        await engine.library.learn_upload("more.txt", b"It shuts at five.", Shelf("default"))
        assert await engine.visible(Scope()) == "The hall opens at nine. It shuts at five."
        assert await engine.library.revisions([Shelf("default")]) == {Shelf("default"): 2}
        assert (await engine.quote_store.add("default", [Quote("", "Time flies.")])).quotes[0].id == "q3"
    before = await everything(settings)
    with pytest.raises(QuothError, match="already holds data"):
        await copy_home(settings, None)
    assert await everything(settings) == before


async def test_a_transfer_that_fails_leaves_the_database_empty(settings, database):
    write_home(settings.home / "old", known_revisions()[-1])
    async with database.write() as connection:
        await connection.exec_driver_sql("ALTER TABLE votes ADD CHECK (NOT helpful)")
    with pytest.raises(QuothError, match="PostgreSQL refused") as refusal:
        await copy_home(settings, settings.home / "old" / "quoth.db")
    assert "Failing row" not in str(refusal.value)
    assert not any((await everything(settings)).values())


@pytest.mark.parametrize("which", [backup, restore])
async def test_backup_and_restore_name_the_tools_to_use(settings, tmp_path, which):
    result = await command(settings, which, str(tmp_path / "saved.zip"))
    assert "pg_dump" in str(result.exception) and list(tmp_path.iterdir()) == []


async def test_the_doctor_changes_nothing_and_checks_the_key(settings):
    assert "no tables yet" in (await examine(settings))[0][1]
    async with open_unmigrated(settings) as database:
        assert await database.revision() is None
    async with open_database(settings) as database, open_chat(settings, database, ScriptedEngine(database)):
        assert [level for level, _ in await examine(settings)] == ["ok", "ok"]
    assert [level for level, _ in await examine(replace(settings, secret_key="another"))] == ["ok", "fault"]


async def test_a_bad_url_is_explained_without_its_password(settings):
    url = sa.make_url(settings.database_url).set(password="hunter2")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for bad, expected in [
            (url.render_as_string(False), "password authentication failed"),
            (url.set(port=closed.getsockname()[1]).render_as_string(False), "can't reach PostgreSQL"),
            (f"postgresql://{url.host}:hunter2/more@{url.host}/quoth", "percent-encode"),
        ]:
            ((level, text),) = await examine(replace(settings, database_url=bad))
            assert level == "fault" and expected in text and "hunter2" not in text


async def test_lost_connections_are_replaced(settings, database, chat):
    await Room(chat).say("Before.")
    async with open_database(settings) as other:

        async def cut(connection):
            backend = await connection.scalar(sa.select(sa.func.pg_backend_pid()))
            async with other.read() as cutter:
                await cutter.execute(sa.text("SELECT pg_terminate_backend(:backend, 5000)"), {"backend": backend})

        with pytest.raises(DatabaseUnavailable):
            async with database.write() as connection:
                await connection.execute(sa.delete(tables.turns))
                await cut(connection)
    await Room(chat).say("After.")
    assert len(await rows(database, tables.turns)) == 2


async def test_a_locked_database_is_explained_and_nothing_is_lost(settings, database, monkeypatch):
    monkeypatch.setitem(pytest.importorskip("engine.postgres")._SESSION, "lock_timeout", "50ms")
    monkeypatch.setattr(persisting, "RETRY_SECONDS", 0.01)
    async with open_database(settings) as own, open_chat(settings, own, ScriptedEngine(own)) as chat:
        room = Room(chat, HALL)
        async with database.write():
            asking = asyncio.create_task(room.ask("When?"))
            await until(lambda: room.posts)
        await asking
    assert room.texts[0] == phrases.CANNOT_SAVE and room.texts[1].startswith(ANSWER.text)
