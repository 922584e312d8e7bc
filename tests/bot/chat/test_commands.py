import re

import pytest

from bot.chat import phrases
from bot.chat.commands import COMMANDS
from bot.chat.outlet import Span
from engine.dialogue import Citation, Reply
from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from engine.knowledge.limits import MAX_FILE_BYTES
from tests.bot.chat.room import MODERATOR, Room, attachment, message, person, place


async def test_help_lists_commands_that_both_platforms_accept(room):
    text = await room.command("help")
    for command in COMMANDS:
        assert f"/{command.name}" in text.split()
        for named in filter(None, [command, command.argument]):
            assert re.fullmatch("[a-z]{1,32}", named.name) and 0 < len(named.description) <= 100
    assert "/forget — Erase" in text and "/learn — Teach" in text
    assert await room.command("dance") == phrases.UNKNOWN_COMMAND


async def test_ask_reads_its_target_whether_or_not_it_was_heard(room, engine):
    await room.command("ask", "Is that so?", target=await room.say("Heard."))
    await room.command("ask", "And this?", target=message("Unheard."))
    assert [turns[turns[-1].reply_to].text for turns in (each.turns for each in engine.asked)] == ["Heard.", "Unheard."]
    assert len(engine.asked[0].turns) == 2


async def test_sources_shows_the_exact_words(room, engine):
    assert await room.command("sources") == phrases.NO_SOURCES
    steps = Citation("setup", "Setup", "```sh\nmake run\n```")
    engine.script(engine.default, Reply("Run it.", "grounded", (steps,)), "You're welcome.")
    await room.ask("When?")
    first = message("", id=room.last_id)
    await room.ask("How?")
    await room.ask("Thanks")
    small_talk = message("", id=room.last_id)
    await room.command("sources")
    assert Span("make run", "block", language="sh") in room.last.spans
    assert (await room.command("sources", target=first)).endswith("Handbook › Hours\n“The hall opens at nine.”")
    assert await room.command("sources", target=small_talk) == phrases.NO_SOURCES_FOR_MESSAGE


@pytest.mark.parametrize(("restricted", "audience"), [(False, ""), (True, "discord:10")])
async def test_learn_shelves_by_who_can_read_the_channel(chat, engine, restricted, audience):
    report = await Room(chat, place(restricted=restricted)).command("learn", author=MODERATOR, attachment=attachment())
    assert report.startswith("Learned hours.txt")
    assert (phrases.LEARNED_HERE_ONLY in report) == restricted
    assert [source.origin.shelf for source in await engine.library.sources()] == [Shelf("discord:1", audience)]


@pytest.mark.parametrize(
    ("author", "file", "notice"),
    [
        (person(), attachment(), phrases.MODERATORS_ONLY),
        (MODERATOR, None, "Attach a file"),
        (MODERATOR, attachment(size=MAX_FILE_BYTES + 1), phrases.FILE_TOO_LARGE),
        (MODERATOR, attachment(QuothError("The limit is 20 MB.")), "The limit is 20 MB."),
        (MODERATOR, attachment(b"\0\1", name="game.exe"), "I couldn't learn game.exe: "),
    ],
)
async def test_learn_says_why_it_refuses(room, engine, author, file, notice):
    assert (await room.command("learn", author=author, attachment=file)).startswith(notice)
    assert not await engine.library.counts()
