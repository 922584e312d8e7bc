import json
from pathlib import Path

from bot.cli.quotes import quotes
from tests.bot.chat.room import HALL, Room


async def test_import_reports_duplicates_and_skipped_rows_and_goes_on_after_a_bad_file(quoth):
    Path("q.csv").write_text("text,author\nOne,Ada\none!,Bob\n,Cleo\n")
    result = await quoth(quotes, "import", "missing.json", "q.csv")
    assert result.stdout.splitlines() == [
        "duplicate row-3: one!",
        "skipped row 4: It has no text.",
        "q.csv: 1 added, 1 duplicate, 1 skipped.",
    ]
    assert result.exit_code == 1 and "missing.json" in result.stderr


async def test_add_search_and_remove(quoth):
    assert (await quoth(quotes, "add", "Less is\x1b[2J more", "--author", "Ada")).stdout == "q1  “Less is more” — Ada\n"
    assert "already" in str((await quoth(quotes, "add", "less is\x1b[2j more")).exception)
    assert (await quoth(quotes, "search", "ada", "less")).stdout.startswith("q1")
    assert "nothing was removed" in str((await quoth(quotes, "remove", "q1", "q2")).exception)
    assert (await quoth(quotes, "remove", "q1")).stdout == "removed q1\n"
    assert (await quoth(quotes, "list")).stdout == ""


async def test_quotes_from_chat_are_exported_and_no_file_is_overwritten(quoth, chat):
    await Room(chat).command("addquote", "=1+1 — Ada | Sums")
    assert (await quoth(quotes, "export", "out.csv", "--space", HALL.space)).exit_code == 0
    assert "another name" in str((await quoth(quotes, "export", "out.csv", "--space", HALL.space)).exception)
    assert "No server or chat" in (await quoth(quotes, "import", "out.csv", "--space", "copy")).stderr
    listed = json.loads((await quoth(quotes, "list", "--json", "--space", "copy")).stdout)
    assert listed == {"id": "q2", "text": "=1+1", "author": "Ada", "meaning": "Sums"}
