"""The whole engine with the multilingual encoder, and with an archive. A scripted server is the generator."""

import dataclasses

import pytest
import pytest_asyncio

from engine import phrases
from engine.dialogue import Scope, Turn
from engine.knowledge.documents import Shelf
from engine.settings import Settings
from tests.engine.generation.test_served import ModelServer
from tests.engine.knowledge.archive import write_archive
from tests.engine.test_local import CLUB, opened, talk
from tests.small import HANDBOOK

pytestmark = pytest.mark.asyncio(loop_scope="module")

CANTEEN = "La cantina sirve sopa de lentejas los jueves. El cocinero se llama Bruno Salas y nació en Vigo."
FOUNDED = "The Harbour Rowing Club was founded in 1921 by a crew of ferry workers."


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server():
    served = ModelServer()
    async with served.server:
        yield served


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def real(tmp_path_factory, server):
    """Its documents were learned before the setting was switched on."""
    model = {"model": str(server.server.make_url("/v1")), "model_name": "tiny"}
    settings = Settings(home=tmp_path_factory.mktemp("home"), **model)
    async with opened(settings) as engine:
        await engine.library.learn_upload("club.md", HANDBOOK.encode(), Shelf("club"))
        await engine.library.learn_upload("cantina.txt", CANTEEN.encode(), Shelf("club"))
    async with opened(dataclasses.replace(settings, multilingual=True)) as engine:
        yield engine


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Wann findet die Regatta statt?", "June"),
        ("В каком году был основан клуб?", "1921"),
        ("学生的会员费是多少？", "40"),
        ("What is the name of the cook?", "Bruno Salas"),
        ("When are fees due?", "1 March"),
    ],
)
async def test_a_question_in_one_language_finds_a_document_in_another(real, server, question, words):
    server.pieces = []
    (reply,) = await talk(real, question)
    assert (reply.status, words in reply.text) == ("grounded", True)


async def test_what_no_document_holds_is_refused_in_the_askers_language(real):
    replies = [(await talk(real, text))[0] for text in ("¿Cuál es la capital de Mongolia?", "Who is the treasurer?")]
    assert [reply.status for reply in replies] == ["unknown", "unknown"]
    assert replies[0].text == phrases.translated("unknown", "Spanish")


async def test_courtesies_are_returned(real):
    replies = await talk(real, "доброе утро всем", "Vielen Dank!", "teşekkür ederim")
    assert [reply.text for reply in replies] == [
        phrases.translated("greeting", "Russian"),
        phrases.translated("thanks", "German"),
        phrases.SMALL_TALK["thanks"][0],
    ]


@pytest.mark.parametrize(
    ("written", "is_shown"),
    [
        ("El club fue fundado en 1921 por trabajadores del ferry.", True),
        ("El club fue fundado en 1931 por trabajadores del ferry.", False),
        ("El club no fue fundado en 1921 por trabajadores del ferry.", False),
        ("El club fue fundado en 1921 por Napoleón.", False),
        ("The club was founded in 1921.", False),
    ],
)
async def test_a_translation_is_shown_only_if_it_passes_the_check(real, server, written, is_shown):
    server.pieces = [written]
    (reply,) = await talk(real, "¿En qué año se fundó el club de remo?")
    assert server.requests[-1]["messages"][-1]["content"].endswith("Answer in Spanish.")
    assert (reply.text == written, reply.verbatim) == (is_shown, not is_shown)
    assert FOUNDED in reply.citations[0].excerpt


@pytest.mark.parametrize(("name", "is_shown"), [("Bruno", True), ("Pablo", False)])
async def test_in_the_sources_language_a_reply_keeps_to_its_words(real, server, name, is_shown):
    server.pieces = [written := f"El cocinero se llama {name} Salas."]
    (reply,) = await talk(real, "¿Cómo se llama el cocinero?")
    assert (reply.text == written, "Bruno" in reply.text) == (is_shown, True)


async def test_an_archive_is_cited_in_its_own_space_until_it_is_removed(real, server, tmp_path):
    server.pieces, coast = [], Scope("coast")
    [outcome] = [each async for each in real.library.learn(str(write_archive(tmp_path / "coast.zim")), Shelf("coast"))]
    lit, keeper = await talk(real, "When was Skerry Light first lit?", "Who was its last keeper?", scope=coast)
    assert (outcome.state, "1874" in lit.text, "Morag Imrie" in keeper.text) == ("added", True, True)
    (cited,) = keeper.citations
    assert (cited.title, cited.location) == ("Skerry Light", "Keepers")
    assert cited.link == "https://example.org/Skerry_Light#Keepers"

    question = [Turn("user", "When was Skerry Light first lit?")]
    assert "Skerry Light" not in [hit.title for hit in (await real.search(question, CLUB)).hits]
    await real.library.remove(*await real.library.sources("coast"))
    assert (await real.search(question, coast)).hits == ()
