import bz2

import pytest

from engine.errors import QuothError
from engine.knowledge import limits
from engine.knowledge.drafts import draft
from engine.knowledge.readers.file import File
from tests.engine.knowledge.readers import handbook
from tests.engine.knowledge.readers.handbook import FORMATS, PICTURE, TITLE, TOPICS, dump, epub, pdf, typeset
from tests.engine.knowledge.shelf import SHELF

POSITIONS = {
    ".pdf": ["page 1", "page 2"],
    ".pptx": ["slide 2", "slide 3"],
    **dict.fromkeys([".csv", ".tsv", ".xlsx"], ("row 2", "row 3")),
    **dict.fromkeys([".json", ".jsonl"], ("row 1", "row 2")),
}
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<00><00>]"
DRM = {"META-INF/encryption.xml": '<encryption><CipherReference URI="book/text/Fees%201.xhtml"/></encryption>'}


def pieces(name, data):
    reading = draft(File.named(name, data.encode() if isinstance(data, str) else data))
    return [piece for document in reading.drafts for piece in document.pieces]


def text(name, data):
    return "\n\n".join(piece.wording.text for piece in pieces(name, data))


@pytest.mark.parametrize("suffix", FORMATS)
async def test_the_handbook_reads_the_same_in_every_format(shelved, suffix):
    [outcome] = await shelved.library.learn_upload(f"Club_handbook{suffix.upper()}", FORMATS[suffix](), SHELF)
    assert outcome.state == "added", outcome
    passages = [passage for passage in await shelved.passages() if passage.text != TITLE]
    assert "\n\n".join(passage.text for passage in passages) == "\n\n".join(TOPICS.values())
    assert {passage.title for passage in passages} == {TITLE}
    assert [each.heading for each in passages if each.heading] == ([] if suffix in (".txt", ".pdf") else list(TOPICS))
    assert [each.position for each in passages if each.position] == list(POSITIONS.get(suffix, ()))


@pytest.mark.parametrize("suffix", [".md", ".rst", ".html", ".txt", ".csv", ".tsv", ".json", ".jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_windows_saves_change_nothing(suffix, encoding):
    clean = FORMATS[suffix]()
    saved = clean.decode().replace("\r", "").replace("\n", "\r\n").encode(encoding)
    assert pieces(f"a{suffix}", saved) == pieces(f"a{suffix}", clean)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.md", b"", "empty"),
        ("a.txt", b" \n", "empty"),
        ("a.csv", b"Question,Answer\n", "empty"),
        ("a.pdf", pdf([PICTURE]), "scanned"),
        ("a.pdf", pdf(trailer=LOCK), "encrypted"),
        ("a.docx", b"\xd0\xcf\x11\xe0 and so on", "encrypted"),
        ("a.epub", epub(DRM), "DRM"),
        ("a.pptx", b"PK cut short", "damaged"),
        ("a.json", b'[{"a": 1},\n{', "Line 2"),
        ("a.json", b"[" * 100_000, "deeply nested"),
        ("a.xml", b"<project/>", "not a MediaWiki dump"),
        ("a.exe", b"MZ", "kind of file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(name, data, cause):
    with pytest.raises(QuothError, match=cause):
        pieces(name, data)


@pytest.mark.parametrize("suffix", [".docx", ".pptx", ".xlsx", ".epub", ".pdf", ".bz2"])
def test_unpacked_size_and_pages_are_limited(suffix, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    monkeypatch.setattr(limits, "MAX_PAGES", 1)
    with pytest.raises(QuothError, match=r"unpacks to more|2 pages"):
        pieces(f"a{suffix}", bz2.compress(dump("Text.")) if suffix == ".bz2" else FORMATS[suffix]())


def test_a_document_cannot_include_another_file(tmp_path):
    (secret := tmp_path / "secret.svg").write_text("<svg>Secret</svg>")
    directives = [f"include:: {secret}", f"literalinclude:: {secret}", f"image:: {secret}\n   :loading: embed"]
    directives += [f"{name}\n   :file: {secret}" for name in ("raw:: html", "csv-table::")]
    assert text("a.rst", "Text.\n" + "".join(f"\n.. {each}\n" for each in directives)) == "Text."
    assert text("a.xml", dump("Text.&x;", f'<!DOCTYPE mediawiki [<!ENTITY x SYSTEM "{secret.as_uri()}">]>')) == "Text."


@pytest.mark.parametrize(("content", "name"), [(".json", "a.jsonl"), (".jsonl", "a.json")])
def test_json_and_json_lines_may_have_each_others_name(content, name):
    assert text(name, FORMATS[content]().replace(b"[", b"[\n")) == "\n\n".join(TOPICS.values())


def test_an_unanswered_question_is_left_out():
    assert text("a.csv", "Question,Answer\nWhy?,\nHow?,Slowly.") == "Slowly."


def test_markdown_becomes_plain_but_for_code_and_steps():
    source = "---\ntitle: Guide\n---\n## Setup\n### Linux\nRun **the**\n[`setup`](x.md):\n\n1. One\n1. Two\n\n"
    [piece] = pieces("a.md", source + "```sh\n# not a heading\n\n  ls <dir>\n```\n\n|Plan|Fee|\n|-|-|\n|Solo|£5|")
    assert (piece.wording.title, piece.wording.heading) == ("Guide", "Setup › Linux")
    assert piece.wording.text == (
        "Run the `setup`:\n\n1. One\n2. Two\n\n```sh\n# not a heading\n\n  ls <dir>\n```\n\nPlan: Solo; Fee: £5"
    )


def test_sphinx_markup_keeps_its_words():
    source = (
        "See :ref:`the rules <rules>`.\n\n.. code-block:: sh\n   :caption: x\n\n   ls -l\n\n.. seealso:: The\n   rota."
    )
    assert text("a.rst", source) == "See the rules.\n\n```\nls -l\n```\n\nThe rota."


def test_a_page_loses_its_furniture_and_keeps_merged_cells():
    table = "<table><tr><th>Day<th>Shift<tr><td rowspan=2>Monday<td>Early<tr><td>Late</table>"
    page = f"<header>Logo</header><script>x()</script><p>Ro<b>ta</b></p>{table}<footer>Legal</footer>"
    assert text("a.html", page) == "Rota\n\nDay: Monday; Shift: Early\n\nDay: Monday; Shift: Late"


def test_wikitext_becomes_prose_with_a_link():
    source = (
        "== Early days ==\n'''Tea''' {{stub}}is [[Heat|hot]].&lt;ref>Cite&lt;/ref>[[File:a.png|Cup]]\n# Boil\n# Pour"
    )
    [piece] = pieces("a.xml.bz2", bz2.compress(dump(source)))
    assert piece.wording.text == "Tea is hot.\n1. Boil\n2. Pour"
    assert piece.link == "https://wiki.example/wiki/Club_handbook#Early_days"


def test_a_pdf_is_unwrapped_and_its_scanned_pages_are_mentioned():
    page = typeset("Hours", "The club opens its doors to every member on", "Monday.", "1. Knock", "2. Wait", "Page 1")
    data = handbook.pdf([page, PICTURE])
    assert text("a.pdf", data) == "Hours\n\nThe club opens its doors to every member on Monday.\n1. Knock\n2. Wait"
    assert "page 2" in draft(File.named("a.pdf", data)).remarks[0]


def test_a_badge_leaves_no_name_behind():
    assert text("a.rst", "|Build| Text.\n\n.. |Build| image:: https://example.org/build.svg\n") == "Text."


def test_a_heading_that_repeats_the_files_name_is_the_title_though_it_has_a_peer():
    found = pieces("oars.md", "# Oars\n\n## Care\n\nOil them.\n\n# Changes\n\nNone yet.\n")
    assert [(each.wording.title, each.wording.heading) for each in found] == [("Oars", "Care"), ("Oars", "Changes")]
