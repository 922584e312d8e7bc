import asyncio

import pytest

from bot.chat import outages, phrases
from bot.chat.outlet import Post, Span
from engine.dialogue import Progress
from tests.standins.discord_bot import online
from tests.standins.discord_markdown import parse
from tests.standins.discord_world import ATTACH_FILES, READ_HISTORY, SEND_MESSAGES, VIEW_CHANNEL

SEND = "POST /channels/.*/messages"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(outages, "BRIEF_PAUSES", (0.01, 0.01))


async def test_a_long_reply_is_split_without_loss_or_broken_fences(discord, engine):
    prose, code = "Some *prose* here. " * 100, "print(2 ** 10) # ok\n" * 30
    engine.script(f"{prose}\n```python\n{code}```\nEnd.")
    asked = await discord.ask("Show me")
    await discord.wait_for_reply(asked, "End.")
    parts = discord.replies(asked)
    assert len(parts) > 1
    assert all(len(part.content) <= 2000 and part.content.count("```") % 2 == 0 for part in parts)
    assert " ".join(part.text for part in parts).split() == f"{prose} {code} End.".split()
    assert [part.reply_to for part in parts[:2]] == [asked, None]


async def test_a_streamed_reply_pings_nobody_in_any_send_or_edit(discord, engine):
    text, more = "@everyone <@&123> **bo", asyncio.Event()
    engine.script([Progress(text), more, f"{text}ld**"])
    reply = await discord.wait_for_reply(asked := await discord.ask("Shout"))
    assert reply.text == text
    more.set()
    assert await discord.wait_for_reply(asked, f"{text}ld**") is reply
    assert not any(run.styles for version in reply.versions for run in parse(version))
    writes = [(call.method, call.body["allowed_mentions"]) for call in discord.rest.calls[-2:]]
    assert writes == [("POST", {"parse": []}), ("PATCH", {"parse": []})]


@pytest.mark.parametrize("blank", ["", "\n\n"])
async def test_a_blank_reply_becomes_a_notice_and_no_turn(discord, engine, prompt, blank):
    engine.script(blank)
    assert (await discord.wait_for_reply(await discord.ask("Well?"))).text == phrases.NO_REPLY
    await prompt()
    assert [turn.speaker for turn in engine.asked[-1].turns] == ["user", "user"]
    assert not any(call.code for call in discord.rest.calls)


async def test_a_reply_arrives_though_its_question_is_gone(discord, engine):
    engine.script([go := asyncio.Event(), "Here."])
    asked = await discord.ask("When?")
    asked.deleted = True
    go.set()
    assert (await discord.wait_for_reply(asked)).reply_to is None


async def test_without_permission_to_read_history_it_sends_a_plain_message(discord):
    discord.general.bot_lacks = READ_HISTORY
    assert (await discord.wait_for_reply(await discord.ask("When?"))).reply_to is None


async def test_a_channel_where_it_may_not_write_is_reported_and_others_are_served(discord, caplog):
    muted = await discord.add_channel("muted", bot_lacks=SEND_MESSAGES)
    await discord.ask("When?", channel=muted)
    await discord.wait_until(lambda: "50013" in caplog.text)
    assert await discord.wait_for_reply(await discord.ask("When?"))


async def test_a_failed_typing_indicator_does_not_stop_the_reply(discord):
    discord.rest.fail("typing", 404)
    assert await discord.wait_for_reply(await discord.ask("When?"))


@pytest.mark.parametrize(
    ("status", "fault"),
    [(429, {"retry_after": 0.01, "times": 7}), (503, {"times": 2}), (503, {"lands": True}), (502, {"lands": True})],
)
async def test_passing_faults_end_in_exactly_one_reply(discord, status, fault):
    discord.rest.fail(SEND, status, **fault)
    asked = await discord.ask("When?")
    await discord.wait_until(
        lambda: discord.rest.calls[-1].path.endswith("messages") and discord.rest.calls[-1].status == 200
    )
    assert len(discord.replies(asked)) == 1
    assert {call.body["nonce"] for call in discord.rest.calls if call.path.endswith("messages")} == {f"{asked.id}.0"}


async def test_a_reply_that_automod_blocks_becomes_a_notice(discord):
    discord.rest.fail(SEND, 400, 200000)
    assert "AutoMod" in (await discord.wait_for_reply(await discord.ask("When?"))).text


async def test_a_message_that_always_fails_is_given_up_in_the_end(discord, caplog, monkeypatch):
    monkeypatch.setattr(outages, "FURTHER_PAUSES", (0, 0))
    discord.rest.fail(SEND, 503, times=5)
    await discord.ask("When?")
    await discord.wait_until(lambda: "several tries" in caplog.text)
    assert await discord.wait_for_reply(await discord.ask("And now?"))


async def test_deleting_a_reply_while_it_streams_stops_only_that_reply(discord, engine, caplog):
    engine.script([Progress("First."), more := asyncio.Event(), "First. Second."])
    await discord.delete(await discord.wait_for_reply(await discord.ask("When?")))
    more.set()
    await discord.wait_until(lambda: "10008" in caplog.text)
    assert await discord.wait_for_reply(await discord.ask("And now?"))


async def test_a_slash_command_works_where_the_bot_cannot_see_the_channel(discord):
    discord.general.bot_lacks = VIEW_CHANNEL
    offer = await discord.wait_for_reply(await discord.slash("quote", "patience"))
    sent = await discord.wait_for_reply(await discord.press(offer, "Send 1"), "Saying number 1.")
    assert not sent.ephemeral


class Parrot:
    """A chat that answers everything with one post."""

    def __init__(self, post):
        self.post = post

    async def invitation(self):
        return None

    async def unanswered(self, platform):
        return []

    async def hear(self, event, outlet, open_thread=None, *, taken=lambda: None):
        taken()
        await outlet.send(self.post)

    invoke = hear

    async def note_memberships(self, platform, spaces):
        pass


async def test_a_private_answer_to_a_public_command_stays_private(offline, settings):
    async with online(offline, Parrot(Post((Span("For you"),), private=True)), settings):
        command = await offline.slash("ask", "Whisper")
        assert (await offline.wait_for_reply(command)).ephemeral
        assert command.original.deleted


async def test_an_image_is_attached_or_else_its_text_goes_alone(offline, settings):
    async with online(offline, Parrot(Post((Span("A card"),), image=b"picture")), settings):
        offline.rest.fail(SEND, 503)
        for event in (
            await offline.slash("ask", "Show me"),
            await offline.ask("Show me", channel=offline.open_direct()),
        ):
            assert (await offline.wait_for_reply(event)).files == {"quoth.png": b"picture"}
        offline.general.bot_lacks = ATTACH_FILES
        reply = await offline.wait_for_reply(await offline.ask("Show me"))
        assert (reply.text, reply.files) == ("A card", {})
