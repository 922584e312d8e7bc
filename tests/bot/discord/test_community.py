import pytest

from bot.chat import phrases, tables
from bot.chat.commands import COMMANDS
from engine.knowledge.documents import Shelf
from tests.bot.chat.room import rows, until_rows
from tests.scripted import UNKNOWN
from tests.standins.discord_bot import online
from tests.standins.discord_world import (
    BOT,
    CREATE_THREADS,
    FORUM,
    MEMBER,
    MODERATOR,
    PRIVATE_THREAD,
    PUBLIC_THREAD,
    READ_HISTORY,
    Channel,
)


@pytest.fixture
def moderate(discord):
    async def moderate(name, argument=None, **options):
        return (await discord.wait_for_reply(await discord.slash(name, argument, author=MODERATOR, **options))).text

    return moderate


async def test_members_cannot_run_moderators_commands(discord, database, engine):
    names = [command.name for command in COMMANDS if command.moderators]
    assert names == ["learn", "documents", "settings", "gaps", "approve", "approved", "goals"]
    for name, argument in zip(
        names, ["pins", "remove 1", "mode off", None, "Dogs? | Yes.", None, "set Rules"], strict=True
    ):
        assert await discord.wait_for_reply(await discord.slash(name, argument), phrases.MODERATORS_ONLY)
    menu = await discord.use_menu(await discord.say("Learn me"), "Learn this message")
    assert await discord.wait_for_reply(menu, phrases.MODERATORS_ONLY)
    assert not (await engine.library.sources() or await rows(database, tables.rules))


async def test_nothing_crosses_a_space_or_leaves_a_restricted_channel(discord, engine, moderate):
    staff = await discord.add_channel("staff", hidden_from=discord.general.guild.id)
    private = await discord.add_thread(private=True)
    for channel, word in [(discord.general, "tulip"), (staff, "orchid"), (private, "lotus")]:
        await moderate("learn", file=(f"{word}.txt", f"The {word} file.".encode()), channel=channel)
        said = await discord.say(f"The {word} remark.", channel=channel)
        await discord.wait_for_reply(await discord.use_menu(said, "Save as quote"))
        engine.script(UNKNOWN)
        await discord.wait_for_reply(await discord.ask(f"{word}?", channel=channel))
    for channel, expected in [
        (discord.general, {"tulip"}),
        (staff, {"tulip", "orchid"}),
        (await discord.add_thread(parent=staff), {"tulip", "orchid"}),
        (private, {"tulip", "lotus"}),
        (await discord.add_server("Another"), set()),
        (discord.open_direct(), set()),
    ]:
        await discord.wait_for_reply(await discord.ask("What?", channel=channel))
        documents, gaps, quotes = [await moderate(name, channel=channel) for name in ("documents", "gaps", "findquote")]
        assert flowers(await engine.visible()) == flowers(documents) == flowers(gaps) == expected
        assert flowers(str(engine.asked[-1].turns)) <= expected
        assert flowers(quotes) == expected & {"tulip"}


def flowers(text):
    return {word for word in ("tulip", "orchid", "lotus") if word in text}


async def test_a_shared_file_outlives_an_edit_and_goes_with_its_message(discord, engine, prompt):
    shared = await discord.ask("", file=("plan.md", b"# Regatta\n\nWe launch at dawn."))
    await discord.wait_for_reply(shared, "I've read “Regatta”")
    await discord.edit(shared, "Read this")
    assert await prompt() == ["Regatta\nRead this"]
    assert await engine.visible() == "We launch at dawn."
    await discord.delete(shared)
    await prompt()
    assert await engine.visible() == ""


async def test_a_long_paste_is_the_messages_text_or_else_a_document(discord, engine):
    paste = "Traceback é http://club.test/ " * 100 + "end"
    await discord.wait_for_reply(await discord.ask("Why?", file=("message.txt", paste.encode())), "nine")
    assert engine.asked[0].turns[-1].text == f"Why?\n{paste}" and not await engine.library.sources()
    await discord.wait_for_reply(await discord.ask("Why?", file=("message.txt", b"Long words. " * 700)), "nine")
    assert "Long words." in await engine.visible()


async def test_thread_mode_answers_once_in_a_thread_that_goes_on(discord, engine, moderate, prompt):
    await moderate("settings", "mode thread")
    question = await discord.ask("When does it open?")
    await discord.gateway.announce("MESSAGE_CREATE", question)
    thread = await discord.wait_until(lambda: engine.asked and discord.channels[question.id])
    await discord.wait_for_reply(await discord.say("And Sundays?", channel=thread), "nine", quiet=0.2)
    assert (thread.name, discord.replies(question)) == ("When does it open?", [])
    assert [request.turns[-1].text for request in engine.asked] == ["When does it open?", "And Sundays?"]
    await discord.delete(question)
    await moderate("settings")
    assert await prompt(channel=thread) == ["And Sundays?"]


async def test_thread_mode_answers_in_the_channel_without_the_permission(discord, moderate):
    discord.general.bot_lacks = CREATE_THREADS
    await moderate("settings", "mode thread")
    assert await discord.wait_for_reply(await discord.ask("When?"), "nine")


async def test_forum_mode_answers_a_new_post_and_a_solved_one_is_learned(discord, engine, moderate):
    forum = await discord.add_channel("help", type=FORUM, hidden_from=discord.general.guild.id)
    await moderate("settings", f"mode forum <#{forum.id}>")
    post = await discord.post(forum, "Boat leaks", "What do I do")
    await discord.wait_for_reply(post, "nine")
    await discord.say("Use tar.", channel=post.channel, author=MODERATOR)
    assert phrases.LEARNED_HERE_ONLY in await moderate("learn", "thread", channel=post.channel)
    assert [request.turns[-1].text for request in engine.asked] == ["Boat leaks\nWhat do I do"]
    await discord.wait_for_reply(await discord.post(forum, "Mine too", "Help"))
    learned = await engine.visible()
    assert "Use tar." in learned and "nine" not in learned
    await discord.wait_for_reply(await discord.ask("Leaks?"))
    assert await engine.visible() == ""


async def test_pins_and_single_messages_are_learned_with_their_links(discord, engine, moderate, prompt):
    assert await moderate("learn", "pins") == phrases.NO_MESSAGES_TO_LEARN
    pinned, chosen, _ = [await discord.say(text) for text in ("Fees are ten.", "Dogs are fine.", "Chatter.")]
    pinned.pinned = True
    assert "Learned Pins of general" in await moderate("learn", "pins")
    await discord.wait_for_reply(await discord.use_menu(chosen, "Learn this message", author=MODERATOR), "Learned")
    found = [(each.text, each.link.split("/")[-3:]) for each in await engine.library.passages([1, 2, 3])]
    assert found == [(each.content, [each.channel.guild.id, each.channel.id, each.id]) for each in (pinned, chosen)]
    discord.general.bot_lacks = READ_HISTORY
    assert "Read Message History" in await moderate("learn", "pins")


@pytest.mark.parametrize("change", ["block {member}", "allow <@&{role}>", "block <#{channel}>"])
async def test_lists_take_mentions(discord, moderate, change):
    ids = {"member": MEMBER.mention, "role": discord.general.guild.moderator_role, "channel": discord.general.id}
    await moderate("settings", change.format(**ids))
    assert await discord.wait_for_reply(await discord.slash("ask", "When?"), "The moderators have")
    await moderate("settings", "unlist " + change.format(**ids).split()[1])
    assert await discord.wait_for_reply(await discord.slash("ask", "When?"), "nine")


async def test_an_edit_by_someone_whom_the_lists_now_shut_out_is_not_stored(discord, prompt):
    said = await discord.say("Before")
    allow = f"allow <@&{discord.general.guild.moderator_role}>"
    await discord.wait_for_reply(await discord.slash("settings", allow, author=MODERATOR))
    await discord.edit(said, "After")
    assert await prompt(author=MODERATOR) == []


async def test_an_allowed_role_lets_its_members_in(discord, moderate):
    await moderate("settings", f"allow <@&{discord.general.guild.id}>")
    assert await discord.wait_for_reply(await discord.ask("When?"), "nine")


async def test_a_thumbs_down_is_private_and_becomes_a_gap(discord, database, moderate):
    answer = await discord.wait_for_reply(await discord.slash("ask", "Fees?"), "Source")
    await until_rows(database, tables.answers, 1)
    assert (await discord.wait_for_reply(await discord.press(answer, "👎"), phrases.VOTED_DOWN)).ephemeral
    assert "nine" in answer.text and "1× (1 👎) “Fees?”" in await moderate("gaps")


async def test_removal_is_noticed_even_while_stopped_and_a_return_cancels_it(offline, chat, settings, database):
    guild = offline.general.guild
    async with online(offline, chat, settings):
        await offline.wait_for_reply(await offline.ask("When?"), "nine")
        await offline.remove_bot(guild)
        await until_rows(database, tables.departures, 1)
        await offline.add_bot(guild)
        await until_rows(database, tables.departures, 0)
    await offline.remove_bot(guild)
    async with online(offline, chat, settings):
        await until_rows(database, tables.departures, 1)


async def test_a_command_in_a_thread_that_the_bot_is_not_in_follows_its_channel(discord, database, moderate):
    thread = Channel("secret", discord.general.guild, type=PRIVATE_THREAD, parent=discord.general)
    discord.channels[thread.id] = thread  # Discord announces a private thread only to its members.
    await moderate("settings", "mode off")
    reply = await discord.wait_for_reply(await discord.slash("ask", "When?", channel=thread))
    assert reply.text == phrases.SWITCHED_OFF and not await rows(database, tables.turns)


@pytest.mark.parametrize("opted_out", [False, True])
@pytest.mark.parametrize("opener", [MEMBER, MODERATOR, BOT], ids=["member", "moderator", "bot"])
async def test_a_threads_title_is_learned_only_if_its_author_may_be(discord, engine, moderate, opener, opted_out):
    if opted_out:
        await discord.wait_for_reply(await discord.slash("privacy", "optout"))
    fields = {} if opener is MEMBER else {"id": (await discord.say("My boat leaks")).id}
    thread = await discord.add_channel(
        "My boat leaks", type=PUBLIC_THREAD, parent=discord.general, owner=opener, **fields
    )
    advice = await discord.say("Use tar.", channel=thread, author=MODERATOR)
    advice.pinned = True
    if opener is BOT:
        await discord.wait_for_reply(advice, "nine")
    for what in ("thread", "pins"):
        assert "Learned" in await moderate("learn", what, channel=thread)
    shelf = Shelf(f"discord:{discord.general.guild.id}")
    passages = await engine.library.passages(await engine.library.passage_ids(shelf))
    assert ["leaks" in source.name for source in await engine.library.sources()] == [not opted_out] * 2
    assert any("leaks" in passage.title for passage in passages) != opted_out
