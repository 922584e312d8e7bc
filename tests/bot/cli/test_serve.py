import asyncio
import os
import socket
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from ipaddress import ip_address
from subprocess import PIPE

import psutil
import pytest

from bot.chat.cipher import unlock
from bot.cli.opening import engine_for
from bot.cli.serve import serve
from engine.dialogue import Progress, Reply, Scope, Turn
from engine.knowledge.documents import Shelf
from engine.quotes.quote import Quote
from engine.quotes.store import Contribution
from tests.small import HANDBOOK, SMALL_MODEL

needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")

TOKEN = "a-token-for-these-tests"
CLUB = Scope("club")
QUESTIONS = {
    "When was the club founded?": "1921",
    "How much do students pay?": "40",
    "Where are the life jackets kept?": "red locker",
    "What do the regatta's winners receive?": "Heron Cup",
}


async def test_without_the_extra_it_says_what_to_install(quoth, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install '.[ray]'" in str((await quoth(serve)).exception)


@needs_ray
@pytest.mark.parametrize(
    ("arguments", "token", "reason"),
    [
        (["--host", "0.0.0.0"], None, "set QUOTH_ENGINE_TOKEN"),
        (["--host", "::"], "short", "at least 16 characters"),
        (["--host", "the-server"], TOKEN, "not an IP address"),
        (["--ray-address", "ray://127.0.0.1:1"], None, "HOST:PORT"),
    ],
)
async def test_an_unsafe_or_mistaken_address_starts_nothing(quoth, arguments, token, reason):
    assert reason in str((await quoth(serve, "--port", "0", *arguments, QUOTH_ENGINE_TOKEN=token)).exception)
    assert "ray" not in sys.modules


@needs_ray
async def test_a_port_in_use_is_named(quoth):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"can't listen on port {port}" in str((await quoth(serve, "--port", str(port))).exception)


@asynccontextmanager
async def two_replicas(settings):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("QUOTH_")}
    variables |= {"QUOTH_HOME": str(settings.home), "QUOTH_MODEL": SMALL_MODEL, "QUOTH_DEVICE": "cpu"}
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", "from bot.cli.serve import serve; serve()", "--replicas", "2", "--port", "0"),
        env=variables | {"QUOTH_ENGINE_TOKEN": TOKEN},
        cwd=settings.home,
        stdout=PIPE,
    )
    try:
        while not (line := (await server.stdout.readline()).decode()).startswith("The engine is ready"):
            assert line, "`quoth serve` ended."
        yield server, replace(settings, engine_url=line.split()[-1], engine_token=TOKEN)
    finally:
        if server.returncode is None:
            server.terminate()
            await server.wait()


def family(server):
    parent = psutil.Process(server.pid)
    return [parent, *parent.children(recursive=True)]


def commands(server):
    found = {}
    for process in family(server):
        with suppress(psutil.NoSuchProcess):
            found[process] = " ".join(process.cmdline())
    return found


def listening(server):
    pids = {process.pid for process in family(server)}
    found = [each.laddr.ip for each in psutil.net_connections() if each.pid in pids and each.status == "LISTEN"]
    return {ip_address(address.removeprefix("::ffff:")) for address in found}


async def ask(engine, question, began):
    events = []
    async for event in engine.reply([Turn("user", question)], CLUB):
        began.set()
        events.append(event)
    return events


@needs_ray
@pytest.mark.cluster
async def test_two_replicas_share_what_is_learned_and_survive_a_kill(settings, database, caplog):
    async with (
        asyncio.timeout(900),
        two_replicas(settings) as (server, settings),
        engine_for(settings, database) as engine,
    ):
        assert {address.is_loopback for address in listening(server)} == {True}
        assert not any("dashboard/dashboard.py" in command for command in commands(server).values())
        victim, survivor = (each for each, command in commands(server).items() if "ServeReplica" in command)

        # Serve spreads calls that overlap, so both replicas have an index that the second document outdates.
        for name, text in [("rules.md", "Life jackets must be worn."), ("club.md", HANDBOOK)]:
            await engine.library.learn_upload(name, text.encode(), Shelf("club"))
            asked = [Turn("user", "Where are the life jackets kept?")]
            found = await asyncio.gather(*(engine.search(asked, CLUB) for _ in range(8)))
            assert {each.hits[0].document for each in found} == {name}

        engine.quote_store.unlock(await unlock(settings, database))
        saved = await engine.quote_store.add("club", [Quote("", "Pull together.")], contribution=Contribution("ann"))
        assert await engine.quote(saved.quotes[0].id, CLUB) == saved.quotes[0]

        began, questions = asyncio.Event(), [*QUESTIONS] * 4
        replies = asyncio.gather(*(ask(engine, question, began) for question in questions))
        await began.wait()
        assert "did not finish" not in caplog.text
        victim.kill()
        for question, (*progress, reply) in zip(questions, await replies, strict=True):
            assert isinstance(reply, Reply) and QUESTIONS[question] in reply.text
            assert reply.citations[0].document == "club.md"
            assert all(isinstance(event, Progress) for event in progress)
        interrupted = caplog.text.count("did not finish a call to reply")
        assert interrupted > 0
        print(f"{len(questions)} replies arrived, after {interrupted} interruptions.")
        assert survivor.is_running()

        everyone = family(server)
        server.terminate()
        assert await server.wait() == 0
        _, left = await asyncio.to_thread(psutil.wait_procs, everyone, 10)
        assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
