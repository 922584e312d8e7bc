from datetime import date

import pytest
from openpyxl import Workbook

from engine.errors import QuothError
from engine.knowledge.drafts import draft
from engine.knowledge.readers.file import File
from engine.knowledge.readers.rows import describe_row, read_tables
from tests.engine.knowledge.readers.handbook import saved


def table(text, expected=()):
    return read_tables(File.named("a.csv", text.encode()), expected)[0]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ('Item,Price\nTea,"1,50"', 2),
        ("Item;Price\r\nTea;1,50\r\n", 2),
        ("ITEM\tprice\nTea\t1,50", 2),
        ("sep=;\nItem;Price\nTea;1,50", 2),
        ('Our menu,\n,\n Item , Price ,,\n\n Tea , "1,50",,\n,,', 5),
        (";Item;Price\n;Tea;1,50\n;Item;Price", 2),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, number):
    found = table(text)
    assert [(row.number, describe_row(found.headers, row.cells)) for row in found.rows] == [
        (number, "Item: Tea; Price: 1,50")
    ]


@pytest.mark.parametrize("text", ["Why?,Because.\nHow?,Slowly.", "Tea,3\nJam,4"])
def test_a_table_without_a_header_loses_no_row(text):
    assert (table(text).headers, len(table(text).rows)) == ((), 2)


def test_an_expected_name_finds_the_header():
    found = table("Exported,today\nQUOTE,Author\nKnow thyself.,", ["quote"])
    assert found.rows[0].cells[found.column(["text", "quote"])] == "Know thyself."


@pytest.mark.parametrize(("text", "cause"), [("a,b;c\nd,e;f", "ambiguous"), ('a,b\n"c,d\ne,f', "Row 2")])
def test_a_doubtful_table_is_refused(text, cause):
    with pytest.raises(QuothError, match=cause):
        table(text)


def test_a_row_with_a_stray_separator_is_left_out():
    reading = draft(File.named("a.csv", b"Item,Price\nTea,3\nJam, red,4\nEgg,5"))
    assert [piece.position for piece in reading.drafts[0].pieces] == ["row 2", "row 4"]
    assert reading.bad_rows[0].reason.startswith("Row 3")


def test_a_workbook_reads_as_it_is_shown():
    book = Workbook()
    for sheet in (book.active, book.create_sheet("Fees"), book.create_sheet("Draft")):
        sheet.append(["From", "Discount", "Fee", "Code"])
        sheet.append([date(2024, 2, 1), 0.15, 12.5, 42])
        for cell, style in zip(sheet[2][1:], ["0%", "[$£-809]#,##0.00", "0000"], strict=True):
            cell.number_format = style
    book["Draft"].sheet_state = "hidden"
    pieces = draft(File.named("a.xlsx", saved(book))).drafts[0].pieces
    assert [piece.position for piece in pieces] == ["Sheet, row 2", "Fees, row 2"]
    assert pieces[0].wording.text == "From: 2024-02-01; Discount: 15%; Fee: £12.50; Code: 0042"
