import asyncio

import pytest

from bot.chat import phrases
from bot.chat.history import CONTEXT_TURNS
from tests.standins.discord_world import BOT, MEMBER, MODERATOR, SUPPRESS_EMBEDS, Channel, Guild, User


async def test_a_mention_gets_typing_and_then_a_cited_reply(discord, engine):
    asked = await discord.ask("When does the hall open?")
    reply = await discord.wait_for_reply(asked)
    assert reply.content == "It opens at nine.\n\nSource: [Handbook › Hours](<https://example.org/handbook>)"
    assert reply.reply_to is asked
    assert reply.flags & SUPPRESS_EMBEDS
    assert [call.path.rsplit("/")[-1] for call in discord.rest.calls[-2:]] == ["typing", "messages"]
    (turn,) = engine.asked[0].turns
    assert (turn.text, turn.author) == ("When does the hall open?", MEMBER.name)
    assert engine.asked[0].scope.space == f"discord:{discord.general.guild.id}"


async def test_the_bots_own_role_counts_as_a_mention(discord, engine):
    role = discord.general.guild.bot_role
    await discord.wait_for_reply(await discord.say(f"<@&{role}>, hello", mention_roles=[role]))
    assert engine.asked[0].turns[-1].text == "hello"


async def test_it_follows_the_channel_without_answering_everyone_or_other_roles(discord, engine, prompt):
    role = discord.general.guild.moderator_role
    await discord.say("@everyone the hall is shut")
    await discord.say(f"<@&{role}> take note", mention_roles=[role])
    await discord.say(f"{MODERATOR.mention} see <#{discord.general.id}> <:wave:123>", mentions=[MODERATOR])
    assert await prompt() == ["@everyone the hall is shut", "Moderators take note", "moderator see #general :wave:"]
    assert len(engine.asked) == 1


async def test_other_bots_and_system_messages_are_ignored(discord, prompt):
    await discord.ask("beep", author=User("other", bot=True))
    await discord.ask("a thread's name", type=18)
    assert await prompt() == []


@pytest.mark.parametrize("resolved", [True, False])
async def test_a_reply_to_the_bot_is_answered_without_a_mention(discord, engine, resolved):
    answer = await discord.wait_for_reply(await discord.ask("When?"))
    reference = {"type": 19, "message_reference": {"message_id": answer.id, "channel_id": answer.channel.id}}
    await discord.wait_for_reply(await discord.say("Why?", **({"reply_to": answer} if resolved else reference)))
    assert engine.asked[1].turns[-1].reply_to == 1


async def test_replies_to_people_and_to_deleted_messages_are_only_followed(discord, engine, prompt):
    first = await discord.say("Lunch?", author=MODERATOR)
    await discord.say("Yes", reply_to=first)
    await discord.delete(first)
    await discord.say("Where?", reply_to=first)
    assert await prompt() == ["Yes", "Where?"]
    assert len(engine.asked) == 1


async def test_a_direct_message_is_answered_in_its_own_space(discord, engine):
    await discord.wait_for_reply(await discord.say("Hello", channel=discord.open_direct()))
    assert engine.asked[0].scope.space == f"discord:dm:{MEMBER.id}"


async def test_a_message_from_a_server_not_yet_described_is_not_taken_for_a_direct_one(discord, engine, prompt):
    channel = Channel("unknown", Guild("Unknown"))
    discord.channels[channel.id] = channel
    await discord.say("Chatter", channel=channel)
    assert await prompt(channel=channel) == ["Chatter"]
    assert [request.scope.space for request in engine.asked] == [f"discord:{channel.guild.id}"]


async def test_everything_in_its_own_threads_is_answered(discord, engine):
    answer = await discord.wait_for_reply(await discord.ask("When?"))
    for thread in (await discord.add_thread(on=answer), await discord.add_thread(owner=BOT)):
        await discord.wait_for_reply(await discord.say("And then?", channel=thread))
        assert engine.asked[-1].scope.audiences == {
            f"discord:{thread.id}",
            f"discord:{discord.general.id}",
            f"shared:discord:{thread.id}",
        }


async def test_other_threads_are_only_followed_and_in_order(discord, engine, prompt):
    for thread in (await discord.add_thread(on=await discord.say("Lunch?")), await discord.add_thread()):
        await discord.delete(await discord.say("Oops", channel=thread))
        await discord.say("Soup", channel=thread)
        assert await prompt(channel=thread) == ["Soup"]
    assert len(engine.asked) == 2


async def test_forwarded_text_is_read(discord, prompt):
    forwarded = {"type": 0, "content": "News", "embeds": [], "attachments": [], "edited_timestamp": None}
    await discord.say("", message_snapshots=[{"message": forwarded | {"timestamp": "2026-01-01T00:00:00+00:00"}}])
    assert await prompt() == ["News"]


@pytest.mark.parametrize("direct", [False, True])
async def test_history_follows_edits_and_deletions(discord, prompt, direct):
    channel = discord.open_direct() if direct else discord.general
    said = [await discord.say(text, channel=channel) for text in ("2+2", "one", "two", "three")]
    if direct:
        await discord.wait_until(lambda: len(discord.replies(said[0])) == 4)
    await discord.edit(said[0], "2+3")
    await discord.delete(said[1])
    await discord.delete(said[2], said[3])
    assert await prompt(channel=channel) == ["2+3"]


@pytest.mark.parametrize(("text", "notice"), [("", phrases.EMPTY_MESSAGE), ("a" * 100_000, phrases.TOO_LONG)], ids=len)
async def test_an_empty_or_enormous_message_gets_a_notice(discord, text, notice):
    assert (await discord.wait_for_reply(await discord.ask(text))).text == notice


async def test_a_repeated_event_is_stored_and_answered_once(discord, engine, prompt):
    asked = await discord.ask("When?")
    await asyncio.sleep(0.001)
    await discord.gateway.announce("MESSAGE_CREATE", asked)
    await discord.wait_for_reply(asked)
    assert await prompt() == ["When?"]
    assert len(engine.asked) == len(discord.replies(asked)) == 2


async def test_one_server_never_hears_another(discord, prompt):
    await discord.wait_for_reply(await discord.ask("the code is 7391"))
    assert await prompt(channel=await discord.add_server("Elsewhere")) == []


async def test_the_engine_gets_only_the_newest_turns(discord, prompt):
    texts = [str(number) for number in range(CONTEXT_TURNS + 10)]
    for text in texts:
        await discord.say(text)
    assert await prompt() == texts[-(CONTEXT_TURNS - 1) :]
