import asyncio
import logging
import socket
import traceback
from dataclasses import replace

import pytest

from bot.chat import phrases
from bot.chat.chat import open_chat
from bot.discord.client import serve
from engine.errors import QuothError
from tests.standins.discord_bot import online, pointed_at
from tests.standins.discord_world import BOT, TOKEN, User


async def test_it_prints_its_invite_link_and_logs_no_secret(offline, chat, settings, capsys, caplog):
    caplog.set_level(logging.INFO)
    async with online(offline, chat, settings):
        await offline.wait_for_reply(await offline.slash("ask", "the code is 7391x"))
    printed = capsys.readouterr()
    assert f"https://discord.com/oauth2/authorize?client_id={BOT.id}&scope=bot+applications.commands" in printed.err
    assert printed.out == ""
    assert not any(secret in printed.err + caplog.text for secret in (TOKEN, "interaction-token", "7391x"))


@pytest.mark.parametrize("token", ["wrong-token", "wrong\ntoken", "“wrong-token”"])
async def test_a_bad_token_is_explained_and_never_shown(offline, chat, settings, token):
    with pytest.raises(QuothError, match="rejected DISCORD_TOKEN") as raised:
        await serve(chat, replace(pointed_at(offline, settings), discord_token=token))
    assert token not in "".join(traceback.format_exception(raised.value))


async def test_a_token_that_only_the_gateway_rejects_is_explained(offline, chat, settings):
    offline.gateway.token = "reset"
    with pytest.raises(QuothError, match="rejected DISCORD_TOKEN"):
        await serve(chat, pointed_at(offline, settings))


@pytest.mark.parametrize(("setting", "scheme"), [("discord_api_url", "http"), ("discord_gateway_url", "ws")])
async def test_an_unreachable_discord_is_explained(offline, chat, settings, setting, scheme):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = {setting: f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}"}
        with pytest.raises(QuothError, match=f"can't reach.*QUOTH_{setting.upper()}"):
            await serve(chat, replace(pointed_at(offline, settings), **address))


async def test_it_serves_though_its_commands_were_not_taken(offline, chat, settings, caplog):
    offline.rest.fail("PUT", 503)
    async with online(offline, chat, settings):
        assert await offline.wait_for_reply(await offline.ask("When?"))
    assert "slash commands" in caplog.text


async def test_without_the_content_intent_it_says_so_and_answers_what_it_sees(offline, chat, settings, engine, capsys):
    offline.gateway.content_intent_allowed = False
    async with online(offline, chat, settings):
        await offline.say("Hidden")
        await offline.wait_for_reply(await offline.ask("When?"))
        await offline.wait_for_reply(await offline.slash("ask", "Where?"))
    assert [turn.text for turn in engine.asked[-1].turns if turn.speaker == "user"] == ["When?", "Where?"]
    assert capsys.readouterr().err.count("Message Content Intent") == 1


async def test_heartbeats_and_other_channels_go_on_while_the_model_is_busy(offline, chat, settings, engine):
    offline.gateway.heartbeat_ms = 50
    engine.script([done := asyncio.Event(), "At last."])
    async with online(offline, chat, settings):
        slow = await offline.ask("Think hard")
        await offline.wait_until(lambda: engine.asked)
        beats = offline.gateway.heartbeats
        await offline.wait_for_reply(await offline.ask("When?", channel=await offline.add_channel("other")))
        await offline.wait_until(lambda: offline.gateway.heartbeats > beats + 2)
        assert offline.replies(slow) == []
        done.set()
        await offline.wait_for_reply(slow, "At last.")


async def test_a_question_asked_during_a_dropped_connection_is_answered(discord):
    await discord.wait_for_reply(await discord.ask("When?"))
    await discord.gateway.close(4000)
    assert await discord.wait_for_reply(await discord.ask("Still there?"))


async def test_stopping_cancels_the_replies_under_way(offline, chat, settings, engine):
    engine.script(asyncio.Event())
    async with online(offline, chat, settings):
        await offline.ask("Think hard")
        await offline.wait_until(lambda: engine.asked)
    assert engine.cancelled == 1


async def test_a_server_is_admitted_by_the_printed_code_and_then_its_members_may_write(
    offline, settings, database, engine, capsys
):
    settings = replace(settings, open_access=False)
    async with open_chat(settings, database, engine) as chat, online(offline, chat, settings):
        code = capsys.readouterr().err.split("/admit ")[1].split()[0]
        await offline.wait_for_reply(await offline.ask("When?"), "haven't been admitted")
        assert (await offline.wait_for_reply(await offline.slash("admit", code), phrases.ADMITTED)).ephemeral
        await offline.wait_for_reply(await offline.ask("When?"), "nine")
        await offline.wait_for_reply(await offline.say("When?", channel=offline.open_direct()), "nine")
        stranger = await offline.say("When?", channel=offline.open_direct(), author=User("stranger"))
        await offline.wait_for_reply(stranger, "haven't been admitted")
    assert len(engine.asked) == 2
