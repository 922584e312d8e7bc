import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from zipfile import ZipFile

import pytest

from bot.chat.chat import open_chat
from bot.chat.cipher import unlock
from bot.cli.backup import backup, restore
from engine.database import open_database
from engine.dialogue import Scope
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import Room, place
from tests.scripted import ScriptedEngine

KEY = "a long and random key"


async def live(settings, words):
    """One run of the bot, which learns and hears the words."""
    async with open_database(settings) as database:
        engine = ScriptedEngine(database)
        await engine.library.learn_upload(f"{words}txt", words.encode(), Shelf("default"))
        async with open_chat(settings, database, engine) as chat:
            await Room(chat, place()).say(words)


async def held(settings):
    """What people said, and what the documents say."""
    async with open_database(settings) as database:
        cipher = await unlock(settings, database)
        async with database.read() as connection:
            bodies = await connection.exec_driver_sql("SELECT body FROM turns WHERE speaker = 'user' ORDER BY id")
        said = [cipher.unseal(body)["text"] for body in bodies.scalars()]
        return said, await ScriptedEngine(database).visible(Scope())


def run_sql(settings, statement):
    with closing(sqlite3.connect(settings.home / "quoth.db")) as database:
        database.executescript(statement)


def kept(result):
    return result.output.partition(" is in ")[2].partition(";")[0]


@pytest.fixture
async def saved(quoth, settings, tmp_path):
    await live(settings, "Before.")
    assert (await quoth(backup, "saved.zip")).exit_code == 0
    await live(settings, "After.")
    return tmp_path / "saved.zip"


async def test_a_backup_taken_under_traffic_moves_to_another_home(quoth, settings, chat, tmp_path):
    room = Room(chat, place())
    await room.say("0")
    saving, count = asyncio.ensure_future(quoth(backup, "saved.zip")), 1
    while not saving.done():
        await room.say(str(count))
        count += 1
    assert (tmp_path / "saved.zip").stat().st_mode & 0o777 == 0o600
    other = replace(settings, home=tmp_path / "other")
    assert (await quoth(restore, "saved.zip", QUOTH_HOME=str(other.home))).output == "Restored saved.zip.\n"
    said, _ = await held(other)
    assert said and said == [str(number) for number in range(len(said))]
    assert (other.home / "secret.key").stat().st_mode & 0o777 == 0o600
    assert not list(tmp_path.rglob(".quoth-partial-*"))


async def test_a_restore_can_be_undone(quoth, settings, saved):
    before = await held(settings)
    result = await quoth(restore, "saved.zip")
    assert await held(settings) == (["Before."], "Before.")
    await quoth(restore, kept(result))
    assert await held(settings) == before and before[0] == ["Before.", "After."]


async def test_the_key_of_the_replaced_data_is_kept_with_it(quoth, settings, saved, tmp_path):
    await live(other := replace(settings, home=tmp_path / "other"), "Elsewhere.")
    result = await quoth(restore, "saved.zip", QUOTH_HOME=str(other.home))
    assert (await held(other))[0] == ["Before."]
    await quoth(restore, kept(result), QUOTH_HOME=str(other.home))
    assert (await held(other))[0] == ["Elsewhere."]


async def test_restore_refuses_while_an_idle_bot_runs_in_another_process(settings, saved, pytestconfig):
    command = [sys.executable, "-m", "bot.cli", "restore", saved]
    environment = {"QUOTH_HOME": str(settings.home), "PYTHONPATH": str(pytestconfig.rootpath)}
    async with open_database(settings):
        result = subprocess.run(command, env=environment, cwd=saved.parent, capture_output=True, text=True)
    assert result.returncode == 1 and "Quoth is running" in result.stderr
    assert (await held(settings))[0] == ["Before.", "After."]
    assert not list(settings.home.glob("replaced-*"))


async def test_restore_refuses_after_the_bot_has_cancelled_a_query(quoth, settings, saved):
    counting = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 1e6) SELECT count(*) FROM r"
    async with open_database(settings) as database:
        with pytest.raises(TimeoutError):
            async with database.read() as connection, asyncio.timeout(0):
                await connection.exec_driver_sql(counting)
        assert "Quoth is running" in str((await quoth(restore, "saved.zip")).exception)


@pytest.mark.parametrize("start", [0, 4096])
async def test_a_damaged_database_is_not_saved_but_can_be_replaced(quoth, settings, saved, start):
    file = settings.home / "quoth.db"
    whole = file.read_bytes()
    file.write_bytes(damaged := whole[:start] + b"\xff" * 4096 + whole[start + 4096 :])
    assert "quoth doctor" in str((await quoth(backup, "bad.zip")).exception)
    assert not saved.with_name("bad.zip").exists()
    result = await quoth(restore, "saved.zip")
    assert await held(settings) == (["Before."], "Before.")
    assert (settings.home / kept(result) / "quoth.db").read_bytes() == damaged


@pytest.mark.parametrize("harm", ["cut", "flipped", "foreign", "empty", "garbled"])
async def test_a_bad_backup_changes_nothing(quoth, settings, saved, harm):
    whole = saved.read_bytes()
    if harm in ("cut", "flipped"):
        saved.write_bytes(whole[:500] if harm == "cut" else whole[:500] + bytes([whole[500] ^ 255]) + whole[501:])
    else:
        with ZipFile(saved, "w") as archive:
            archive.writestr("notes.txt" if harm == "foreign" else "quoth.db", "" if harm == "empty" else "x" * 5000)
    assert "Try another backup" in str((await quoth(restore, "saved.zip")).exception)
    assert (await held(settings))[0] == ["Before.", "After."]


async def test_a_backup_from_a_newer_quoth_is_refused(quoth, settings, saved, tmp_path):
    run_sql(settings, "UPDATE alembic_version SET version_num = '9999'")
    await quoth(backup, "newer.zip")
    assert "newer Quoth" in str((await quoth(restore, "newer.zip", QUOTH_HOME=str(tmp_path / "other"))).exception)
    assert not list((tmp_path / "other").iterdir())


async def test_a_key_from_the_environment_stays_out_and_is_needed(quoth, settings, tmp_path):
    await live(settings := replace(settings, secret_key=KEY), "Secret.")
    assert "does not hold" in (await quoth(backup, "saved.zip", QUOTH_SECRET_KEY=KEY)).output
    assert "lacks the key" in (await quoth(backup, "keyless.zip")).output
    with ZipFile(tmp_path / "saved.zip") as archive:
        assert archive.namelist() == ["quoth.db"]
    for wrong in (None, "another"):
        assert "Set QUOTH_SECRET_KEY" in str((await quoth(restore, "saved.zip", QUOTH_SECRET_KEY=wrong)).exception)
    assert (await quoth(restore, "saved.zip", QUOTH_SECRET_KEY=KEY)).exit_code == 0
    assert (await held(settings))[0] == ["Secret."] and not (settings.home / "secret.key").exists()


async def test_a_key_that_would_override_the_backups_own_is_refused(quoth, saved):
    assert "Unset QUOTH_SECRET_KEY" in str((await quoth(restore, "saved.zip", QUOTH_SECRET_KEY=KEY)).exception)


async def test_a_database_outside_the_home(quoth, settings, saved, tmp_path):
    url = f"sqlite:///{tmp_path}/apart.db"
    await quoth(restore, "saved.zip", QUOTH_DATABASE_URL=url)
    assert (await held(replace(settings, database_url=url)))[0] == ["Before."]


async def test_mistaken_paths_are_named(quoth, saved, tmp_path):
    whole = saved.read_bytes()
    assert "already exists" in str((await quoth(backup, "saved.zip")).exception) and saved.read_bytes() == whole
    assert "No such file" in str((await quoth(backup, "absent/saved.zip")).exception)
    assert "No such file" in str((await quoth(restore, "absent.zip")).exception)
    assert "no database" in str((await quoth(backup, "new.zip", QUOTH_HOME=str(tmp_path / "other"))).exception)
