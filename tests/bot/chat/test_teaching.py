from bot.chat import phrases
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import BOB, Room, attachment, message, place


async def test_a_link_is_learned_from_a_public_address_only(room, engine, site):
    engine.public.clear()
    assert (await room.moderate("learn", site.url("/rules"))).startswith("I couldn't learn")
    assert not site.requests
    engine.public.add("127.0.0.1")
    assert await room.moderate("learn", f"{site.url('/a')} {site.url('/b')}") == phrases.ONE_LINK
    assert (await room.moderate("learn", f"<{site.url('/rules')}>")).startswith("Learned")
    await room.ask("Boats?")
    assert "a day ahead" in await engine.visible()


async def test_a_message_is_learned_as_it_was_written(room, engine):
    await room.moderate("learn", target=message("Type /home <name> to go a/b.\nIt is free."))
    await room.ask("How?")
    assert "/home <name>" in await engine.visible()
    assert await room.moderate("learn", target=message("")) == phrases.QUOTE_NEEDS_TEXT
    assert await room.moderate("learn", "pins") == phrases.NO_PINS_HERE
    assert await room.moderate("learn", "thread") == phrases.NO_THREAD_HERE


async def test_documents_reaches_only_what_this_place_added_and_may_read(chat, room, engine, tmp_path):
    (path := tmp_path / "operators.md").write_text("The operator's words.")
    for space in ("default", "discord:1"):
        assert [outcome.state async for outcome in engine.library.learn(str(path), Shelf(space))] == ["added"]
    staff, elsewhere = Room(chat, place("1", "11", restricted=True)), Room(chat, place("2", "20"))
    await staff.moderate("learn", attachment=attachment(name="staff.txt"))
    await elsewhere.moderate("learn", attachment=attachment(name="theirs.txt"))
    await Room(chat, place("1", "12")).ask("", author=BOB, attachments=(attachment(name="bobs.txt"),))
    assert await room.moderate("documents") == phrases.NO_DOCUMENTS
    for source in await engine.library.sources():
        assert (await room.moderate("documents", f"remove {source.id}")).startswith("Give me a number")
    await room.moderate("learn", attachment=attachment())
    assert (await staff.moderate("documents")).splitlines()[:-1] == ["6 hours.txt", "3 staff.txt (only here)"]
    assert (await staff.moderate("documents", "STAFF")).splitlines()[:-1] == ["3 staff.txt (only here)"]
    assert await room.moderate("documents", "Remove 6") == "Removed hours.txt."
    assert len(await engine.library.sources()) == 5
