from dataclasses import replace

import pytest

from bot.chat import phrases, tables
from bot.cli.spaces import invite, spaces
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import Room, place, rows


@pytest.fixture
def settings(settings):
    return replace(settings, open_access=False)


@pytest.fixture
async def room(chat):
    room = Room(chat, place(title="Chess\x1b[2J\nclub"))
    await room.command("admit", await chat.invitation())
    return room


async def test_revoking_changes_the_code_and_keeps_admissions(quoth, chat, room):
    old = (await quoth(invite)).output.split()[-1]
    assert old == await chat.invitation()
    new = (await quoth(invite, "--revoke")).output.split()[-1]
    other = Room(chat, place("2", "20"))
    assert await other.command("admit", old) == phrases.WRONG_CODE
    assert await other.command("admit", new) == phrases.ADMITTED
    assert await room.command("admit") == phrases.ALREADY_ADMITTED
    assert "Access is open" in (await quoth(invite, QUOTH_ACCESS="open")).output


async def test_lists_names_access_and_documents(quoth, room, engine):
    await engine.library.learn_upload("hours.txt", b"The hall opens at nine.", Shelf("discord:1"))
    _, operator, club = (await quoth(spaces)).stdout.splitlines()
    assert operator.split()[:3] == ["default", "operator", "0"]
    assert club.split() == ["discord:1", "admitted", "1", "Chess", "club"]


async def test_an_expelled_space_cannot_return_with_its_old_code(quoth, chat, room):
    code = await chat.invitation()
    assert "not an admitted space" in str((await quoth(spaces, "--expel", "discord:9")).exception)
    assert await chat.invitation() == code
    assert (await quoth(spaces, "--expel", "discord:1")).exit_code == 0
    assert await room.command("admit", code) == phrases.WRONG_CODE


async def test_erasing_history_recovers_from_a_lost_key(quoth, settings, database, room):
    await room.say("Words.")
    (settings.home / "secret.key").unlink()
    assert "--erase-history" in str((await quoth(invite)).exception)
    await quoth(spaces, "--erase-history", typed="n\n")
    assert await rows(database, tables.turns)
    await quoth(spaces, "--erase-history", typed="y\n")
    assert not await rows(database, tables.turns)
    assert (await quoth(invite)).exit_code == 0
    assert [row.admitted for row in await rows(database, tables.spaces)] == [True]
