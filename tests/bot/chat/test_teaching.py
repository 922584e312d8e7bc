from dataclasses import replace

from bot.chat import phrases
from bot.chat.events import Transcript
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


async def test_learning_again_replaces_the_copy_of_an_edited_message_or_a_renamed_thread(room, engine):
    said = message("Fees are ten.")

    async def learn(title, text):
        async def read():
            return Transcript(title, (message(text),))

        await room.moderate("learn", target=replace(said, text=text))
        await room.moderate("learn", "pins", read_pins=read)
        await room.moderate("learn", "thread", read_thread=read)

    await learn("Fees", "Fees are ten.")
    await learn("[Solved] Fees", "Fees are twenty.")
    await room.ask("Fees?")
    assert await engine.visible() == " ".join(["Fees are twenty."] * 3)


async def test_a_message_does_not_replace_its_namesake_from_before_a_migration(chat, engine):
    old, new = (Room(chat, place(key, key, platform="telegram")) for key in ("-1", "-100"))
    await old.moderate("learn", target=message("Fees are ten.", id="5"))
    await chat.migrate(old.place, new.place)
    await new.moderate("learn", target=message("Dogs are fine.", id="5"))
    assert len(await engine.library.sources()) == 2


async def test_a_link_that_the_operator_learns_as_a_site_becomes_theirs(room, engine, site):
    site.pages |= {"/": "Home.", "/sitemap.xml": site.sitemap("/", "/rules")}
    await room.moderate("learn", site.url("/"))
    assert len([outcome async for outcome in engine.library.learn(site.url("/"), Shelf(room.place.space))]) == 2
    assert (await room.moderate("documents", "remove 1")).startswith("Give me a number")
    assert [source.origin.kind for source in await engine.library.sources()] == ["web"]
