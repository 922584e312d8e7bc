import asyncio
import logging
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from bot.cli import run
from bot.cli.process import RedactingFormatter, until_signalled
from bot.cli.run import serve_all
from engine.errors import QuothError
from tests.bot.chat.room import Room, until

PROGRAM = """
import asyncio, sys
from bot.cli.run import run
from engine.settings import Settings
from tests import scripted

sys.modules["engine.local"] = scripted
asyncio.run(run(Settings.parse({"QUOTH_HOME": sys.argv[1]})))
"""
NEVER_LOADING = """
import asyncio, threading
from concurrent.futures import ThreadPoolExecutor
from tests.scripted import ScriptedEngine

def load():
    print("Loading", flush=True)
    threading.Event().wait()

ScriptedEngine.warm_up = lambda _: asyncio.wrap_future(ThreadPoolExecutor(1).submit(load))
"""


class Healthy:
    running = False

    async def __call__(self, *_, **__):
        self.running = True
        try:
            await asyncio.Event().wait()
        finally:
            self.running = False


def failing(error):
    async def fail(*_, **__):
        await asyncio.sleep(0)
        raise error

    return fail


@pytest.mark.parametrize("error", [QuothError("Bad token."), RuntimeError("Bad token.")])
async def test_one_platforms_failure_leaves_the_other_running(chat, settings, caplog, error):
    telegram = Healthy()
    platforms = {"Discord": failing(error), "Telegram": telegram}
    serving = asyncio.create_task(serve_all(chat, settings, platforms, lambda: asyncio.sleep(0)))
    await until(lambda: "Discord stopped" in caplog.text)
    await asyncio.sleep(0.01)
    assert "Bad token." in caplog.text and telegram.running and not serving.done()
    serving.cancel()
    await asyncio.wait([serving])
    assert not telegram.running


async def test_a_failed_platform_is_started_again_until_none_is_left(chat, settings, monkeypatch):
    monkeypatch.setattr(run, "RESTART_SECONDS", 0.001)
    starts = []

    async def discord(*_, **__):
        starts.append(True)
        raise QuothError("No network.")

    async def telegram(*_, **__):
        await until(lambda: len(starts) >= 3)
        raise QuothError("No network.")

    with pytest.raises(QuothError, match="No platform"):
        await serve_all(chat, settings, {"Discord": discord, "Telegram": telegram}, lambda: asyncio.sleep(0))
    assert len(starts) >= 3


async def test_a_bad_token_does_not_wait_for_the_models(chat, settings, caplog):
    with pytest.raises(QuothError, match="No platform"):
        await serve_all(chat, settings, {"Discord": failing(QuothError("Bad token."))}, loading := Healthy())
    assert "Bad token." in caplog.text and not loading.running


async def test_a_missing_model_stops_the_platforms(chat, settings):
    with pytest.raises(QuothError, match="No such model"):
        await serve_all(chat, settings, {"Discord": (discord := Healthy())}, failing(QuothError("No such model.")))
    assert not discord.running


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_stops_cleanly(chat, settings, number):
    async def warm_up():
        signal.raise_signal(number)

    before = signal.getsignal(number)
    with until_signalled(then=lambda: None):
        await serve_all(chat, settings, {"Discord": (discord := Healthy())}, warm_up)
    assert not discord.running and signal.getsignal(number) == before


def test_secrets_are_redacted_from_arguments_and_tracebacks(settings, caplog):
    secrets = {"discord_token": "AAA.bbb", "telegram_token": "12:ccc", "secret_key": "ddd"}
    error = RuntimeError("12:ccc was rejected")
    error.__cause__ = OSError("GET /bot12%3Accc/getMe")
    logging.getLogger("library").error("Tried %r", secrets, exc_info=error)
    line = RedactingFormatter(replace(settings, **secrets)).format(caplog.records[0])
    assert line.count("[redacted]") == 5
    assert not any(part in line for part in ("bbb", "ccc", "ddd"))


@pytest.mark.parametrize("number", [None, signal.SIGINT])
def test_without_a_token_the_terminal_chat_runs_until_eof_or_a_signal(settings, pytestconfig, number):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", PROGRAM, settings.home]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, text=True, **pipes) as process:
        print("When?", file=process.stdin, flush=True)
        assert process.stdout.readline() == "It opens at nine.\n"
        if number:
            process.send_signal(number)
        else:
            process.stdin.close()
        assert process.wait(30) == 0
        assert process.stderr.read() == ""


async def test_stopping_lets_the_reply_under_way_finish(chat, settings, engine):
    engine.script([0.1, "Done."])
    room = Room(chat)

    async def platform(*_, **__):
        await room.ask("When?")
        await asyncio.Event().wait()

    serving = asyncio.create_task(serve_all(chat, settings, {"Discord": platform}, lambda: asyncio.sleep(0)))
    await until(lambda: engine.asked)
    serving.cancel()
    await asyncio.wait([serving])
    assert room.texts == ["Done."] and serving.cancelled()


def test_a_signal_does_not_wait_for_a_model_that_is_loading(settings, pytestconfig):
    command = [sys.executable, "-c", NEVER_LOADING + PROGRAM, settings.home]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "Loading\n"
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()
