import io

import pytest

from bot.chat import phrases
from bot.cli.terminal import talk
from engine.dialogue import Progress, Reply


async def transcript(chat, typed, keyboard=io.StringIO):
    output = io.StringIO()
    await talk(chat, keyboard(typed), output)
    return output.getvalue()


@pytest.fixture
def settings(settings):
    return type(settings)(home=settings.home)


async def test_a_pipe_gets_only_replies_and_needs_no_admission(chat, engine):
    output = await transcript(chat, "\ufeffWhen?\r\n\n/usr/bin is where?")
    answer = "It opens at nine.\n\nSource: Handbook › Hours <https://example.org/handbook>\n\n"
    assert output == f"{answer}{phrases.EMPTY_MESSAGE}\n\n{answer}"
    assert [turn.text for turn in engine.asked[-1].turns[::2]] == ["When?", "/usr/bin is where?"]
    assert engine.asked[0].scope.space == "default"


async def test_a_terminal_is_welcomed_and_prompted(chat, engine):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    assert await transcript(chat, "/quit\nUnread", Terminal) == f"{phrases.TERMINAL_WELCOME}\n\n> \n"
    assert not engine.asked


async def test_a_streamed_reply_is_printed_once(chat, engine):
    text = "Run `make`:\n```sh\nmake run\nmake test\n```\nDone."
    engine.script(
        [*(step for end in (7, 16, 22, 27, 39) for step in (Progress(text[:end]), 0.04)), Reply(text, "chat")]
    )
    assert await transcript(chat, "How?") == "Run `make`:\n    make run\n    make test\nDone.\n\n"


async def test_control_sequences_are_stripped(chat, engine):
    engine.script("a\x1b[2Jb\x1b]0;title\x07c\x9b31md\r\x08\x1b\u202e\ud83d\te")
    assert await transcript(chat, "Hi\x1b[A") == "abcd\te\n\n"
    assert engine.asked[0].turns[0].text == "Hi"


async def test_buttons_are_a_numbered_choice(chat, engine):
    output = await transcript(chat, "/quote patience\n4\n2\n1\n")
    assert output.count("[1] Send 1  [2] Send 2  [3] Send 3  [4] More") == 2
    assert f"\n\n“Saying number 5.” — Author 5\n\n{phrases.QUOTE_SENT}" in output
    assert engine.asked[0].turns[-1].text == "1"


async def test_learn_reads_a_local_file(chat, engine, tmp_path):
    path = tmp_path / "opening hours.md"
    path.write_text("The hall opens at nine.")
    output = await transcript(chat, f"/learn '{path}'\n/learn {tmp_path}/absent.md\n/learn {tmp_path}\n/learn\n")
    learned, absent, folder, nothing, _ = output.split("\n\n")
    assert learned.startswith("Learned opening hours.md")
    assert absent.endswith("absent.md: No such file or directory.")
    assert folder == nothing == phrases.TERMINAL_NEEDS_FILE
    assert await engine.library.counts() == {"default": 1}


async def test_the_guide_and_an_approved_answer(chat, engine):
    engine.consults_approvals = True
    await transcript(chat, "/approve Dogs? | On a lead.\n/goals set Rules > Roles > Events > Games\n")
    output = await transcript(chat, "/guide\n1\nDogs?\n2\n")
    assert output.count("[1] Next  [2] Stop") == 3
    assert f"On a lead.\n\n{phrases.APPROVED_MARK}\n\nStep 3 of 4: Events" in output
    assert output.endswith(f"{phrases.GUIDE_STOPPED}\n\n")
