import json
import shutil

import pytest

from engine.errors import QuothError
from engine.knowledge import limits
from engine.knowledge.documents import Shelf
from tests.engine.knowledge.shelf import SHELF, Shelved, write


def lines(texts):
    return "".join(json.dumps({"id": key, "title": "", "text": text}) + "\n" for key, text in texts.items())


async def test_a_row_keeps_its_id_title_and_link(shelved, docs):
    row = {"id": 7, "title": "Tea", "text": "Tea is hot.", "url": "https://example.org/tea"}
    await shelved.learn(write(docs, {"rows.jsonl": json.dumps(row)}))
    [passage] = await shelved.passages()
    assert (passage.document, passage.title, passage.link, passage.sketch) == ("7", "Tea", row["url"], b"scripted")
    assert await shelved.library.counts() == {"default": 1}


async def test_nothing_is_encoded_or_revised_when_nothing_changed(shelved, docs):
    await shelved.learn(write(docs, {"a.md": "One.", "b.jsonl": lines({"x": "Two."})}))
    before = await shelved.library.revisions([SHELF])
    (docs / "a.md").write_bytes(b"One.\r\n")
    assert await shelved.states(docs) == {"a.md": "unchanged", "b.jsonl": "unchanged"}
    assert shelved.encoder.texts == ["One.", "Two."]
    assert len(shelved.encoder.calls) == 1
    assert await shelved.library.revisions([SHELF]) == before


async def test_only_changed_passages_are_encoded_and_get_new_ids(shelved, docs):
    await shelved.learn(write(docs, {"a.md": "## A\nOne.\n## B\nTwo."}))
    (one, two), before = await shelved.library.passage_ids(SHELF), await shelved.library.revisions([SHELF])
    assert await shelved.states(write(docs, {"a.md": "## A\nOne.\n## B\nThree."})) == {"a.md": "updated"}
    assert shelved.encoder.texts == ["One.", "Two.", "Three."]
    [(three, keys)] = await shelved.library.keys(SHELF, after=two)
    assert keys == b"Three."
    assert [passage.text for passage in await shelved.library.passages([three, two, one])] == ["Three.", "One."]
    assert (await shelved.library.revisions([SHELF]))[SHELF] > before[SHELF]


async def test_a_moved_row_is_not_encoded_again(shelved, docs):
    await shelved.learn(write(docs, {"faq.csv": "Question,Answer\nWhy?,Because."}))
    await shelved.learn(write(docs, {"faq.csv": "Question,Answer\nHow?,Slowly.\nWhy?,Because."}))
    assert shelved.encoder.texts == ["Because.", "Slowly."]
    assert {each.text: each.position for each in await shelved.passages()} == {"Slowly.": "row 2", "Because.": "row 3"}


async def test_an_interrupted_learn_resumes(shelved, docs):
    write(docs, {"rows.jsonl": lines({number: f"Fact {number}." for number in range(2500)})})
    encode = shelved.encoder.encode

    async def only_once(wordings):
        if shelved.encoder.calls:
            raise QuothError("Interrupted.")
        return await encode(wordings)

    shelved.encoder.encode = only_once
    with pytest.raises(QuothError):
        await shelved.learn(docs)
    shelved.encoder.encode = encode
    await shelved.learn(docs)
    assert [len(call) for call in shelved.encoder.calls] == [1000, 1000, 500]
    assert await shelved.library.counts() == {"default": 2500}


async def test_the_old_version_stands_while_the_new_is_encoded(shelved, docs):
    await shelved.learn(write(docs, {"a.md": "Old."}))
    encode, seen = shelved.encoder.encode, []

    async def look(wordings):
        seen.append(await shelved.texts())
        return await encode(wordings)

    shelved.encoder.encode = look
    await shelved.learn(write(docs, {"a.md": "New."}))
    assert (seen, await shelved.texts()) == ([["Old."]], ["New."])


async def test_namesakes_are_both_kept_and_show_no_path(shelved, docs):
    write(docs, {"a/notes.md": "A.", "b/notes.md": "B.", "a/x.jsonl": lines({1: "C."}), "b/y.jsonl": lines({1: "D."})})
    await shelved.learn(docs / "a")
    outcomes = await shelved.learn(docs / "b")
    assert "shares 1 id with x.jsonl" in outcomes[-1].detail
    held = {passage.text: passage.document for passage in await shelved.passages()}
    assert held == {"A.": "notes.md", "B.": "notes.md (2)", "C.": "1", "D.": "1"}
    assert [source.name for source in await shelved.library.sources()] == ["a", "b"]


async def test_a_file_has_one_source_however_it_is_reached(shelved, docs):
    write(docs, {"a.md": "A.", "sub/b.md": "B.", "sub.md": "C."})
    for location in (docs / "a.md", docs, docs / "sub"):
        await shelved.learn(location)
    assert await shelved.texts() == ["A.", "B.", "C."]
    assert [(source.name, source.documents) for source in await shelved.library.sources()] == [("docs", 3)]


async def test_removed_files_and_rows_are_forgotten(shelved, docs):
    await shelved.learn(write(docs, {"sub/a.md": "A.", "rows.jsonl": lines({"x": "X.", "y": "Y."})}))
    shutil.rmtree(docs / "sub")
    states = await shelved.states(write(docs, {"rows.jsonl": lines({"x": "X."})}))
    assert (states, await shelved.texts()) == ({"sub/a.md": "removed", "rows.jsonl": "updated"}, ["X."])


@pytest.mark.parametrize("mishap", ["missing folder", "empty folder", "empty file", "binary file"])
async def test_a_mishap_deletes_nothing(shelved, docs, mishap):
    await shelved.learn(write(docs, {"a.md": "A."}))
    if mishap.endswith("file"):
        (docs / "a.md").write_bytes(b"" if mishap == "empty file" else b"\0\0\0\0\1\2" * 9)
    else:
        shutil.rmtree(docs) if mishap == "missing folder" else (docs / "a.md").unlink()
    [outcome] = await shelved.learn(docs)
    assert (outcome.state, "I kept" in outcome.detail, await shelved.texts()) == ("failed", True, ["A."])


async def test_a_bad_row_is_reported_each_time_and_keeps_its_earlier_version(shelved, docs):
    await shelved.learn(write(docs, {"rows.jsonl": lines({"tea": "Tea.", "jam": "Jam.", "egg": "Egg."})}))
    write(docs, {"rows.jsonl": '{"id": "tea", "text": \n' + lines({"jam": "More jam."}) + lines({"jam": "Twin."})})
    for _ in range(2):
        failures = [outcome.detail for outcome in await shelved.learn(docs) if outcome.state == "failed"]
        assert [detail.split()[:2] for detail in failures] == [["Line", "1"], ["Row", "3"]]
    assert await shelved.texts() == ["More jam.", "Tea."]


async def test_a_folder_reports_each_file_and_leaves_private_ones_alone(shelved, docs, tmp_path):
    write(tmp_path, {"outside/secret.md": "Secret."})
    write(docs, dict.fromkeys([".env", ".git/a.md", "node_modules/x/a.md", "~$lock.docx"], "Secret."))
    write(docs, {"bad.pdf": "No.", "GOOD.MD": "Good.", "logo.png": "x", "package.json": '{"name": "x"}'})
    (docs / "file.md").symlink_to(tmp_path / "outside/secret.md")
    (docs / "folder").symlink_to(tmp_path / "outside")
    skipped = dict.fromkeys(["logo.png", "package.json", "file.md", "folder"], "skipped")
    assert await shelved.states(docs) == {"bad.pdf": "failed", "GOOD.MD": "added", **skipped}
    assert await shelved.states(docs / "typo.md") == {"typo.md": "failed"}
    assert await shelved.texts() == ["Good."]


async def test_limits_refuse_before_encoding(shelved, docs, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 50)
    monkeypatch.setattr(limits, "MAX_SPACE_PASSAGES", 1)
    outcomes = await shelved.learn(write(docs, {"a.md": "A.", "b.md": "B.", "c.md": "C" * 51}))
    details = {outcome.name: outcome.detail for outcome in outcomes}
    assert ("at most" in details["b.md"], "larger than" in details["c.md"]) == (True, True)
    assert shelved.encoder.texts == ["A."]


async def test_an_upload_stays_on_its_shelf_until_removed(shelved):
    library, thread = shelved.library, Shelf("guild", "thread")
    [added] = await library.learn_upload("../notes.txt", b"One.", thread)
    [updated] = await library.learn_upload("notes.txt", b"Two.", thread, link="https://example.org/n")
    assert (added.name, added.state, updated.state) == ("notes.txt", "added", "updated")
    assert [(each.text, each.link) for each in await shelved.passages(thread)] == [("Two.", "https://example.org/n")]
    assert list(await library.revisions([SHELF, Shelf("guild"), thread])) == [thread]
    assert await library.sources("default") == []
    await library.remove(*await library.sources("guild"))
    assert (await library.revisions([thread]), await library.counts()) == ({}, {})


async def test_a_moved_space_merges_under_new_ids(shelved, docs):
    old, new = Shelf("old"), Shelf("new")
    write(docs, {"a.md": "A.", "both.md": "Both."})
    for name, shelf in [("a.md", old), ("both.md", old), ("both.md", new)]:
        await shelved.learn(docs / name, shelf)
    [last] = await shelved.library.passage_ids(new)
    await shelved.library.move_space("old", "new")
    assert [keys for _, keys in await shelved.library.keys(new, after=last)] == [b"A."]
    assert await shelved.library.counts() == {"new": 2}
    assert list(await shelved.library.revisions([old, new])) == [new]


async def test_another_encoder_works_from_stored_text(shelved, database, docs):
    await shelved.learn(write(docs, {"a.md": "## Hours\nNine."}))
    [before] = await shelved.passages()
    shutil.rmtree(docs)
    other = Shelved(database)
    other.encoder.name = "other"
    await other.library.reencode()
    await other.library.reencode()
    [after] = await shelved.passages()
    assert (after.id > before.id, after.heading, after.sketch) == (True, "Hours", b"other")
    assert other.encoder.calls == shelved.encoder.calls
