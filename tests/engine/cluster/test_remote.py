"""The remote engine, through the real gateway and host, to a scripted engine."""

import asyncio
import os
import socket
import sys
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from select import select
from subprocess import PIPE

import pytest

pytest.importorskip("pydantic")

from bot.chat.cipher import unlock
from bot.cli.opening import engine_for, identify
from bot.cli.serving import in_service
from engine.cluster import host, remote, wire
from engine.cluster.gateway import listen, open_gateway
from engine.dialogue import Progress, Reply, Scope, Turn
from engine.errors import QuothError
from engine.knowledge.documents import Shelf
from engine.local import open_engine
from engine.quotes.quote import Quote
from tests.engine.knowledge.encoder import ScriptedEncoder
from tests.scripted import ANSWER, QUOTES, Request, ScriptedQuoteEncoder

TOKEN = "a-token-for-these-tests"
TURNS = (Turn("user", "When does it open?", "Ann"),)
SCOPE = Scope("club", frozenset({"channel"}), "A librarian.")
DEATH = Progress("Here the replica dies.")


class Cluster:
    def __init__(self, engine):
        self.host = host.Host(engine)
        self.last_words = wire.write_frame("lost")
        self.calls = 0

    async def call(self, name, request):
        self.calls += 1
        async with aclosing(self.host.call(name, request)) as frames:
            async for frame in frames:
                if DEATH.text.encode() in frame:
                    yield self.last_words
                    return
                yield frame


@pytest.fixture
async def cluster(settings, database, engine, monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", [0] * len(remote.PAUSES))
    await unlock(settings, database)
    engine.passage_encoder, engine.quote_encoder = ScriptedEncoder(), ScriptedQuoteEncoder()
    async with open_engine(settings, database) as local:
        engine.passage_encoder.name, engine.quote_encoder.name = local.passage_encoder.name, local.quote_encoder.name

    async def warm_up(*, quotes):
        engine.warmed = quotes

    engine.warm_up = warm_up
    cluster = Cluster(engine)
    with listen("127.0.0.1", 0, TOKEN) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        cluster.settings = replace(settings, engine_url=url, engine_token=TOKEN)
        async with open_gateway(listener, cluster.call, token=TOKEN, database=await identify(database)):
            yield cluster


@pytest.fixture
async def far(cluster, database):
    async with engine_for(cluster.settings, database) as far:
        yield far


@asynccontextmanager
async def refused(reason):
    with pytest.raises(QuothError, match=reason):
        yield


async def events_of(engine):
    return [event async for event in engine.reply(TURNS, SCOPE)]


async def test_a_reply_streams_before_it_is_whole(far, engine):
    engine.script([Progress("It"), seen := asyncio.Event(), ANSWER])
    async with aclosing(far.reply(TURNS, SCOPE)) as events, asyncio.timeout(10):
        assert await anext(events) == Progress("It")
        seen.set()
        assert [event async for event in events] == [ANSWER]
    assert engine.asked == [Request(TURNS, SCOPE)]


async def test_closing_a_reply_cancels_the_work(far, engine):
    engine.script([Progress("It"), asyncio.Event()])
    async with aclosing(far.reply(TURNS, SCOPE)) as events:
        await anext(events)
    async with asyncio.timeout(10):
        while not engine.cancelled:
            await asyncio.sleep(0.01)


async def test_plain_calls_give_what_the_engine_gives(far, engine):
    assert await far.search(TURNS, SCOPE) == await engine.search(TURNS, SCOPE)
    assert [each.quote for each in (await far.quotes(TURNS, None, count=2, exclude={"q1"})).ranked] == [*QUOTES[1:3]]
    assert (await far.quote("q2", SCOPE), await far.quote("q99", None)) == (QUOTES[1], None)
    assert await far.group(["a b", "c", "a d"]) == [[0, 2], [1]]
    assert not hasattr(far, "script")


@pytest.mark.parametrize("last_words", [wire.write_frame("lost"), b"", b'["value", [{"te'])
async def test_a_reply_survives_its_replica_and_never_goes_back(far, cluster, engine, last_words):
    cluster.last_words = last_words
    one, two, three = Progress("One."), Progress("One. Two."), Progress("One. Two. Three.")
    engine.script([one, two, DEATH], [one, two, three, ANSWER])
    assert await events_of(far) == [one, two, three, ANSWER]


async def test_a_second_replica_that_words_it_otherwise_shows_only_its_whole_reply(far, engine):
    other = Reply("Nine is the hour. It is so.", "grounded")
    engine.script([Progress("At nine."), DEATH], [Progress("Nine is the hour."), other])
    assert await events_of(far) == [Progress("At nine."), other]


async def test_a_message_that_kills_every_replica_is_given_up(far, cluster, engine):
    engine.default = DEATH
    async with refused("can't reach"):
        await events_of(far)
    assert cluster.calls == len(remote.PAUSES)


async def test_a_fault_is_passed_on_and_not_tried_again(far, cluster, engine):
    engine.script([Progress("It"), QuothError("I am busy.")])
    async with refused(r"^I am busy\.$"):
        await events_of(far)
    assert cluster.calls == 1


async def test_a_crash_keeps_its_message_out_of_the_log(far, engine, caplog):
    engine.failure = ValueError(TURNS[0].text)
    async with refused(host.FAILED):
        await events_of(far)
    assert "ValueError" in caplog.text and TURNS[0].text not in caplog.text


async def test_documents_and_quotes_are_encoded_there_and_stored_here(far, engine):
    rows = "\n".join(f'{{"id": "{n}", "title": "Hall {n}", "text": "It opens at {n}."}}' for n in range(150))
    assert [each.state for each in await far.library.learn_upload("a.jsonl", rows.encode(), Shelf("club"))] == ["added"]
    assert await engine.library.counts() == {"club": 150}
    await far.quote_store.add("club", [Quote("", "Slow and steady wins.")])
    name = engine.quote_encoder.name
    assert await far.quote_store.encodings("club") == [("q1", f"{name}:Slow and steady wins.".encode())]


async def test_another_encoder_stores_nothing(far, engine):
    engine.quote_encoder.name = "retrained"
    async with refused("QUOTH_WEIGHTS"):
        await far.quote_store.add("club", [Quote("", "Slow and steady wins.")])
    assert await far.quote_store.all("club") == []


async def test_one_caller_cannot_replace_everyones_bank(far, cluster):
    async with refused("Unset QUOTH_ENGINE_URL"):
        await far.replace_bank(QUOTES)
    frames = [wire.read_frame(frame) async for frame in cluster.call("replace_bank", b"[[]]")]
    assert frames == [("fault", wire.OTHER_VERSION)]


@pytest.mark.parametrize("token", [None, "another-token-altogether", "ключ"])
async def test_a_wrong_token_reaches_no_replica(cluster, database, token):
    async with (
        refused("QUOTH_ENGINE_TOKEN"),
        engine_for(replace(cluster.settings, engine_token=token), database) as far,
    ):
        await far.search(TURNS, SCOPE)
    assert cluster.calls == 0


async def test_a_caller_with_another_database_is_told_so(cluster, tmp_path):
    async with refused("another database"), in_service(replace(cluster.settings, home=tmp_path / "other")) as service:
        await service.warm_up()
    assert cluster.calls == 0


async def test_a_call_made_while_the_replicas_load_waits_for_them(cluster, settings, database, caplog):
    with listen("127.0.0.1", 0, None) as listener:
        settings = replace(settings, engine_url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        async with engine_for(settings, database) as far:
            reply = asyncio.create_task(events_of(far))
            assert (await asyncio.to_thread(select, [listener], [], [], 10))[0]
            async with open_gateway(listener, cluster.call, token=None, database=await identify(database)):
                assert await reply == [ANSWER]
    assert "did not finish" not in caplog.text


async def test_a_service_warms_up_through_the_cluster(cluster, engine):
    async with in_service(cluster.settings) as service:
        await service.warm_up()
    assert engine.warmed


@pytest.mark.parametrize("url", ["localhost:8750", "ftp://localhost", "http://", "http://a:b@localhost", "http://["])
async def test_a_bad_url_is_refused(settings, database, url):
    async with refused("QUOTH_ENGINE_URL must be"), engine_for(replace(settings, engine_url=url), database):
        pass


async def test_a_url_of_something_else_is_named(cluster, database):
    settings = replace(cluster.settings, engine_url=cluster.settings.engine_url + "/elsewhere")
    async with refused("answered 404"), engine_for(settings, database) as far:
        await far.search(TURNS, SCOPE)


async def test_a_stopped_cluster_spoils_only_what_needs_a_model(settings, database, monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", [0, 0])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with engine_for(
            replace(settings, engine_url=f"http://127.0.0.1:{closed.getsockname()[1]}"), database
        ) as far:
            assert await far.library.sources() == []
            async with refused("can't reach"):
                await events_of(far)


async def test_commands_import_neither_torch_nor_ray(cluster, tmp_path):
    (tmp_path / "hours.md").write_text("The hall opens at nine.")
    script = """if True:
        import sys
        from bot.cli import run
        from bot.cli.main import main
        for command in ("learn hours.md", "ask When?", "search When?", "quote When?", "chat"):
            main(command.split(), standalone_mode=False)
        print("Imported:", sorted({"torch", "ray"} & set(sys.modules)))
    """
    settings = cluster.settings
    variables = {name: value for name, value in os.environ.items() if not name.startswith("QUOTH_")}
    variables |= {
        "QUOTH_HOME": str(settings.home),
        "QUOTH_ENGINE_URL": settings.engine_url,
        "QUOTH_ENGINE_TOKEN": TOKEN,
    }
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, env=variables, cwd=tmp_path, stdin=PIPE, stdout=PIPE
    )
    output = (await process.communicate(b"When does it open?\n"))[0].decode()
    assert output.count(ANSWER.text) == 2 and QUOTES[0].text in output
    assert output.endswith("Imported: []\n")
