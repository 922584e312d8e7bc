import csv
import json
from dataclasses import replace

import pytest

from engine.errors import QuothError
from engine.quotes.export import WRITERS, as_csv
from engine.quotes.formats import read_quotes
from engine.quotes.quote import Quote

AWKWARD = (
    Quote("a", '=HYPERLINK("x")', "@ada", "1984", "-1+2", ("One;\ntwo", "+3")),
    Quote("b", "'=already guarded", "Zoë", meaning="TRUE"),
    Quote("c", '\'Tis better, "they" say\u2028twice'),
)


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_quotes(tmp_path / name)

    return read


def test_json_lines_keep_their_ids_and_report_bad_rows(read):
    rows = ['{"id": 0, "text": "One", "situations": ["A"]}', "", "{oops", '{"author": "X"}', '{"text": ["x"]}', '"Two"']
    found = read("bank.jsonl", "\n".join(rows))
    assert found.quotes == (Quote("0", "One", situations=("A",)), Quote("line-6", "Two"))
    assert [(row.place, row.reason) for row in found.skipped] == [
        ("line 3", "It is not valid JSON."),
        ("line 4", "It has no text."),
        ("line 5", "Its text is not text."),
    ]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([{"_id": "x", "content": "One", "author": "Ada", "tags": ["Life"]}], [("One", "Ada")]),
        ({"description": "No", "proverbs": [{"Work": ["One"]}, {"Play": ["Two"]}]}, [("One", None), ("Two", None)]),
        ([{"author": "Ada", "tags": ["Life"], "quotes": ["One"]}], [("One", "Ada")]),
        ({"1": {"Quote": "One"}, "2": {"Quote": "Two"}}, [("One", None), ("Two", None)]),
        ({"name": "My list", "items": ["One"]}, [("One", None)]),
        ([{"author": "Ada", "tags": ["Life"]}], []),
        (["```"], []),
        ([{"name": "Ada", "aliases": ["Countess"]}], []),
    ],
)
def test_json_as_collections_shape_it(read, value, expected):
    found = read("quotes.json", json.dumps(value))
    assert [(quote.text, quote.author) for quote in found.quotes] == expected
    assert len(found.skipped) == (not expected)


def test_a_spreadsheet_as_people_save_it(read):
    found = read(
        "q.csv", "My list\r\n\r\nIDIOM;Definition\r\nÇa ira;All is well\r\n;Lost\r\na;b;c\r\n".encode("utf-16")
    )
    assert found.quotes == (Quote("row-4", "Ça ira", meaning="All is well"),)
    assert [row.place for row in found.skipped] == ["row 5", "row 6"]


def test_a_fortune_file(read):
    found = read("wisdom", '%\nOne,\nand more.\n\t\t-- Ada, "Notes"\n%\n100% -- sure\n%\n-- Hi.\n-- Hello.\n%\n')
    assert found.quotes == (
        Quote("entry-1", "One,\nand more.", "Ada", "Notes"),
        Quote("entry-2", "100% -- sure"),
        Quote("entry-3", "-- Hi.\n-- Hello."),
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '[{"text": "x"},', "not valid JSON"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.jsonl", "", "no quotes"),
        ("a.csv", "Less is more,Browning\n", "No column"),
        ("a.xlsx", "text", "damaged|not"),
        ("a.txt", "Prose.", "only %"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unusable_file_names_the_cause(read, name, content, cause):
    with pytest.raises(QuothError, match=f"{name}.*({cause})"):
        read(name, content)


@pytest.mark.parametrize("kind", WRITERS)
def test_an_export_reads_back(read, kind):
    assert read(f"out.{kind}", WRITERS[kind](AWKWARD)).quotes == AWKWARD
    plain = replace(AWKWARD[0], situations=())
    assert read(f"out.{kind}", WRITERS[kind]([plain])).quotes == (plain,)


def test_exported_cells_stay_text_in_a_spreadsheet():
    _, row, *_ = csv.reader(as_csv(AWKWARD).decode("utf-8-sig").splitlines())
    assert row[1:5] == ['\'=HYPERLINK("x")', "'@ada", "'1984", "'-1+2"]
