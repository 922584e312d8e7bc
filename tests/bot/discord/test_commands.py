import asyncio

import pytest

from bot.chat import phrases, tables
from bot.chat.commands import COMMANDS
from engine.dialogue import Progress
from tests.bot.chat.room import until_rows
from tests.standins.discord_bot import online
from tests.standins.discord_world import MANAGE_GUILD, MODERATOR

NOTES = ("notes.md", b"# Hours\n\nThe hall opens at nine.\n")
SIXTEEN_MINUTES = 16 * 60


async def test_every_command_is_registered(discord):
    registered = discord.rest.commands
    menus = ["Find a quote", "Save as quote", "Learn this message", "Approve this answer"]
    assert list(registered) == [*(command.name for command in COMMANDS), *menus]
    assert [registered[menu]["default_member_permissions"] for menu in menus] == [None] * 2 + [str(MANAGE_GUILD)] * 2
    for command in COMMANDS:
        definition = registered[command.name]
        assert definition["default_member_permissions"] == (str(MANAGE_GUILD) if command.moderators else None)
        assert len(definition["options"]) == command.attachment + bool(command.argument)


async def test_a_slow_answer_is_deferred_first_and_then_streams_into_the_original(discord, engine):
    engine.script([first := asyncio.Event(), Progress("One."), second := asyncio.Event(), "One. Two."])
    command = await discord.slash("ask", "Count")
    await discord.wait_until(lambda: engine.asked)
    assert command.callback == 5
    command.grow_older(5)
    first.set()
    await discord.wait_for_reply(command, "One.")
    second.set()
    reply = await discord.wait_for_reply(command, "Two.")
    assert reply is command.original
    assert (reply.versions, reply.ephemeral) == (["**Count**\n\nOne.", "**Count**\n\nOne. Two."], False)
    assert all(call.method == "PATCH" and call.path.endswith("@original") for call in discord.rest.calls[-2:])


async def test_a_long_answer_goes_on_in_follow_ups_that_stream_too(discord, engine):
    text = "word " * 500 + "more"
    engine.script([Progress(text), rest := asyncio.Event(), f"{text} end"])
    command = await discord.slash("ask", "Go on")
    await discord.wait_for_reply(command, "more")
    rest.set()
    await discord.wait_for_reply(command, "end")
    assert [len(part.text.split()) for part in discord.replies(command)] == [399, 105]


async def test_private_commands_answer_privately(discord):
    await discord.wait_for_reply(await discord.ask("When?"), quiet=0.05)
    for name, words in [("sources", "The hall opens at nine."), ("help", "/quote"), ("forget", phrases.FORGOTTEN)]:
        assert (await discord.wait_for_reply(await discord.slash(name), words)).ephemeral


async def test_commands_work_in_direct_messages(discord):
    assert await discord.wait_for_reply(
        await discord.slash("learn", file=NOTES, channel=discord.open_direct()), "Learned"
    )


async def test_only_moderators_teach_it(discord):
    assert await discord.wait_for_reply(await discord.slash("learn", file=NOTES), phrases.MODERATORS_ONLY)
    assert await discord.wait_for_reply(await discord.slash("learn", file=NOTES, author=MODERATOR), "Learned")


async def test_an_attachment_that_cannot_be_had_is_explained(discord):
    command = await discord.slash("learn", file=NOTES, author=MODERATOR)
    discord.uploads.clear()
    assert await discord.wait_for_reply(command, "attach it again")


async def test_what_it_learns_where_not_everyone_reads_stays_there(discord):
    guild = discord.general.guild
    staff = await discord.add_channel("staff", hidden_from=guild.id)
    for channel, restricted in [
        (discord.general, False),
        (await discord.add_thread(), False),
        (staff, True),
        (await discord.add_thread(parent=staff), True),
        (await discord.add_thread(private=True), True),
        (await discord.add_channel("members", hidden_from=guild.moderator_role), True),
    ]:
        reply = await discord.wait_for_reply(
            await discord.slash("learn", file=NOTES, channel=channel, author=MODERATOR)
        )
        assert (phrases.LEARNED_HERE_ONLY in reply.text) == restricted


async def test_the_context_menu_quotes_for_its_message(discord, engine):
    message = await discord.say(f"{MODERATOR.mention} finally finished it", mentions=[MODERATOR])
    await discord.say("Unrelated")
    offer = await discord.wait_for_reply(await discord.use_menu(message))
    assert offer.ephemeral
    assert [turn.text for turn in engine.asked_quotes[0].turns] == ["moderator finally finished it"]


async def test_buttons_show_more_and_send_one_to_the_channel(discord):
    command = await discord.slash("quote", "patience")
    offer = await discord.wait_for_reply(command, "Saying number 1.")
    await discord.press(offer, "More")
    assert await discord.wait_for_reply(command, "Saying number 4.") is offer
    sent = await discord.wait_for_reply(await discord.press(offer, "Send 2"))
    assert (sent.text, sent.ephemeral) == ("“Saying number 5.” — Author 5", False)
    await discord.wait_for_reply(command, phrases.QUOTE_SENT)
    assert (offer.buttons, offer.ephemeral) == ({}, True)


async def test_buttons_obey_only_their_owner(discord):
    offer = await discord.wait_for_reply(await discord.slash("quote", "patience"))
    notice = await discord.wait_for_reply(await discord.press(offer, "Send 1", author=MODERATOR))
    assert (notice.text, notice.ephemeral) == (phrases.NOT_YOURS, True)
    assert offer.buttons


async def test_buttons_outlive_their_commands_token_and_a_restart(offline, chat, settings, database):
    async with online(offline, chat, settings):
        offer = await offline.wait_for_reply(command := await offline.slash("quote", "patience"))
        await until_rows(database, tables.inbox, 0)
    command.grow_older(SIXTEEN_MINUTES)
    async with online(offline, chat, settings):
        await offline.wait_for_reply(await offline.press(offer, "Send 1"), "Saying number 1.")
        assert await offline.wait_for_reply(command, phrases.QUOTE_SENT) is offer


@pytest.mark.parametrize("begun", [False, True])
async def test_an_answer_that_outlasts_the_token_goes_by_the_channel(discord, engine, begun):
    engine.script([*[Progress("One.")] * begun, later := asyncio.Event(), "One. Two."])
    command = await discord.slash("ask", "Count")
    await discord.wait_until(lambda: discord.replies(command) if begun else engine.asked)
    command.grow_older(SIXTEEN_MINUTES)
    later.set()
    await discord.wait_for_reply(command, "Two.")
    assert len(discord.replies(command)) == 1
    assert discord.rest.calls[-1].path.startswith("/channels/")


async def test_a_command_that_arrives_too_late_is_answered_in_the_channel_only_if_public(discord, caplog):
    private = await discord.slash("help", age=4)
    await discord.wait_until(lambda: "lapsed" in caplog.text)
    assert discord.replies(private) == []
    assert await discord.wait_for_reply(await discord.slash("ask", "When?", age=4), "nine")


async def test_a_command_that_was_acknowledged_before_is_not_run_again(discord, engine):
    discord.rest.fail("callback", 400, 40060)
    await discord.slash("quote", "again")
    await discord.wait_for_reply(await discord.slash("quote", "patience"))
    assert [request.turns[-1].text for request in engine.asked_quotes] == ["patience"]


async def test_a_message_is_saved_from_its_menu_and_exported(discord):
    message = await discord.say("Ship it", author=MODERATOR)
    assert await discord.wait_for_reply(await discord.use_menu(message, "Save as quote"), "“Ship it” — moderator")
    export = await discord.wait_for_reply(await discord.slash("exportquotes"))
    assert export.ephemeral and b"Ship it" in export.files["quotes.csv"]


async def test_a_card_goes_to_the_channel(discord):
    offer = await discord.wait_for_reply(await discord.slash("quote", "patience"))
    card = await discord.wait_for_reply(await discord.press(offer, "Card 2"), "Saying number 2.")
    assert card.files["quoth.png"].startswith(b"\x89PNG") and not card.ephemeral
