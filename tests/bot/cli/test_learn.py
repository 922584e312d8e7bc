import pytest

from bot.cli.learn import learn, sources
from engine.errors import QuothError
from tests.bot.chat.room import Room, attachment, place
from tests.engine.knowledge.shelf import write


@pytest.fixture(autouse=True)
def files(tmp_path):
    write(tmp_path, {"docs/hours.md": "Nine.", "docs/fees.txt": "Twelve.", "blank.md": ""})


async def test_learn_reports_each_file(quoth):
    first, second = await quoth(learn, "docs"), await quoth(learn, "docs")
    assert first.stdout == "added      fees.txt: 1 passage\nadded      hours.md: 1 passage\n2 added.\n"
    assert (first.exit_code, second.exit_code, second.stdout.splitlines()[-1]) == (0, 0, "2 unchanged.")


async def test_a_failure_sets_the_exit_status_and_stops_nothing(quoth):
    result = await quoth(learn, "blank.md", "typo.md", "docs")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "2 failed, 2 added.")
    assert "blank.md: It is empty." in result.stdout


async def test_an_unknown_space_is_pointed_out_and_still_learned(quoth, chat, engine):
    await Room(chat, place()).command("help")
    known = place().space
    assert "quoth spaces" not in (await quoth(learn, "docs", "--space", known)).stderr
    assert "quoth spaces" in (await quoth(learn, "docs", "--space", "tpyo")).stderr
    assert await engine.library.counts() == {known: 2, "tpyo": 2}


async def test_sources_are_listed_and_removed_by_number_or_location(quoth, tmp_path):
    for space in ("default", "other"):
        await quoth(learn, "docs", "--space", space)
    assert (await quoth(sources)).stdout.splitlines()[1].split() == ["1", "default", "2", str(tmp_path / "docs")]
    assert isinstance((await quoth(sources, "remove", "docs")).exception, QuothError)
    await quoth(sources, "remove", "2")
    await quoth(sources, "remove", "docs")
    assert "No sources yet" in (await quoth(sources, "list")).stdout
    assert (tmp_path / "docs/hours.md").exists()


async def test_a_name_from_chat_cannot_command_the_terminal(quoth, chat):
    await Room(chat).ask("", attachments=(attachment(name="plan\x1b]0;title\x07\n.txt"),))
    for result in (await quoth(sources), await quoth(sources, "remove", "1")):
        assert result.stdout.endswith("  plan .txt\n")
