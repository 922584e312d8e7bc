import asyncio
from dataclasses import replace

import pytest

from bot.chat import access, departures, phrases, tables
from bot.chat.chat import open_chat
from bot.chat.cipher import unlock
from bot.chat.commands import COMMANDS
from engine.dialogue import Scope
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import BOB, Room, attachment, person, place, rows, until


@pytest.fixture
def settings(settings):
    return replace(settings, open_access=False)


@pytest.fixture
async def operator(settings, database):
    return access.Access(database, await unlock(settings, database), settings)


async def is_served(room, **more):
    await room.ask("Hello?", **more)
    return not room.texts[-1].startswith("I haven't been admitted")


async def test_a_stranger_learns_only_how_to_be_admitted(database, chat, room, engine):
    code = await chat.invitation()
    await room.say("Chatter.")
    assert not room.posts
    assert not await is_served(room)
    for command in COMMANDS:
        await room.command(command.name, author=person(moderator=True))
    await room.press("1", "a:0")
    assert {text for text in room.texts if "optout" not in text} == {room.texts[0], phrases.FORGOTTEN}
    assert "/admit CODE" in room.texts[0] and code not in room.texts[0]
    assert not engine.asked and not engine.asked_quotes
    for table in (tables.turns, tables.receipts, tables.spaces, tables.offers):
        assert not await rows(database, table)


async def test_the_code_admits_one_space_for_good(settings, database, chat, room, engine):
    code = await chat.invitation()
    await asyncio.gather(room.command("admit", f" {code.lower()} "), room.ask("Straight away?"))
    assert (room.texts[0], len(engine.asked)) == (phrases.ADMITTED, 1)
    assert next(iter(room.posts.values())).private
    assert code not in str(engine.asked)
    assert await room.command("admit", "anything") == phrases.ALREADY_ADMITTED
    async with open_chat(settings, database, engine) as restarted:
        assert await restarted.invitation() == code
        assert await is_served(Room(restarted, place("1", "11")))
        assert not await is_served(Room(restarted, place("2", "20")))


async def test_guesses_are_limited_for_the_guesser_alone(chat, room):
    code = await chat.invitation()
    for _ in range(access.MAX_GUESSES):
        assert await room.command("admit", "güess") == phrases.WRONG_CODE
    assert await Room(chat, place("2", "20")).command("admit", code) == phrases.TOO_MANY_GUESSES
    assert await room.command("admit", code, author=BOB) == phrases.ADMITTED


async def test_a_member_may_send_direct_messages_while_a_member(chat, room, engine):
    await room.command("admit", await chat.invitation())
    direct = Room(chat, place("dm:7", "70", direct=True))
    member = person(member_of={"discord:1"})
    assert not await is_served(direct, author=person(member_of={"discord:2"}))
    assert await is_served(direct, author=member)
    assert engine.asked[-1].scope.space == "discord:dm:7"
    assert not await is_served(Room(chat, place("2", "20")), author=member)
    assert not await is_served(direct, author=person())


async def test_open_access_needs_no_code_and_admits_nobody_for_later(settings, database, engine, room):
    async with open_chat(replace(settings, open_access=True), database, engine) as open_to_all:
        assert await open_to_all.invitation() is None
        assert await is_served(Room(open_to_all))
    assert not await is_served(room)


async def test_migration_carries_admission_history_and_documents(chat, engine):
    old, new = (Room(chat, place(key, key, platform="telegram")) for key in ("-1", "-100"))
    assert "Everyone here can read the code" in await old.command("admit", await chat.invitation())
    await old.say("Before.", id="1")
    await engine.library.learn_upload("hours.txt", b"The hall opens at nine.", Shelf(old.place.space))
    for _ in range(2):
        await chat.migrate(old.place, new.place)
    await new.ask("After?", id="1")
    assert [turn.text for turn in engine.asked[0].turns] == ["Before.", "After?"]
    assert await engine.library.counts() == {new.place.space: 1}
    assert not await is_served(old)


async def test_inline_strangers_get_the_built_in_bank(chat, engine):
    ada = person(platform="telegram")
    assert await chat.inline_quotes(ada, "patience") == engine.bank
    direct = replace(place(platform="telegram", direct=True), space=ada.id)
    await Room(chat, direct).command("admit", await chat.invitation(), author=ada)
    await chat.inline_quotes(ada, "patience")
    assert [request.scope for request in engine.asked_quotes] == [None, Scope(ada.id)]


@pytest.mark.parametrize("expelled", [None, "discord:1", "discord:dm:8"])
async def test_a_waiting_direct_question_is_not_answered_after_an_expulsion(chat, room, engine, operator, expelled):
    member, guest = (Room(chat, place(f"dm:{key}", f"{key}0", direct=True)) for key in (7, 8))
    for each in (room, guest):
        await each.command("admit", await chat.invitation())
    engine.default = asyncio.Event()
    asking = asyncio.gather(member.ask("When?", author=person(member_of={"discord:1"})), guest.ask("When?", author=BOB))
    await until(lambda: len(engine.asked) == 2)
    asking.cancel()
    await asyncio.wait([asking])
    if expelled:
        await operator.expel(expelled)
    engine.default = "At nine."
    for request in await chat.unanswered("discord"):
        await chat.resume(request, member if request.place.space == member.place.space else guest)
    assert ("At nine." in member.texts) == (expelled != "discord:1")
    assert ("At nine." in guest.texts) == (expelled != "discord:dm:8")


async def test_an_edit_in_an_expelled_space_is_not_stored(database, chat, room, operator):
    await room.command("admit", await chat.invitation())
    said = await room.say("Before.")
    await operator.expel(room.place.space)
    await chat.amend(room.place, said.id, "After.")
    assert not await rows(database, tables.turns)


async def test_a_members_edit_is_kept_after_their_group_migrates(database, chat):
    old, new = (place(key, key, platform="telegram") for key in ("-1", "-100"))
    await Room(chat, old).command("admit", await chat.invitation())
    direct = Room(chat, place("7", "7", platform="telegram", direct=True))
    said = await direct.ask("2+2?", author=person(member_of={old.space}, platform="telegram"))
    await chat.migrate(old, new)
    await chat.amend(direct.place, said.id, "2+3?")
    assert [row.speaker for row in await rows(database, tables.turns)] == ["user", "bot"]


async def test_an_expelled_space_that_removes_the_bot_is_erased(database, chat, room, engine, operator, monkeypatch):
    await room.command("admit", await chat.invitation())
    await room.moderate("learn", attachment=attachment())
    await room.command("addquote", "Less is more")
    await operator.expel(room.place.space)
    assert not await is_served(room)
    await chat.note_membership(room.place.space, member=False)
    monkeypatch.setattr(departures, "GRACE_DAYS", -1)
    await departures.Departures(database).erase_overdue()
    assert not (await engine.library.counts() or await engine.quote_store.all(room.place.space))


async def test_a_member_can_admit_their_direct_chat_with_the_code(chat, room):
    await room.command("admit", code := await chat.invitation())
    direct, member = Room(chat, place("dm:7", "70", direct=True)), person(member_of={"discord:1"})
    assert await direct.command("admit", author=member) == phrases.ALREADY_ADMITTED
    assert await direct.command("admit", code, author=member) == phrases.ADMITTED
    assert await is_served(direct, author=person())
