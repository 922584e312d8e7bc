"""One small handbook, saved in every format."""

import csv
import json
from io import BytesIO, StringIO
from zipfile import ZipFile

from openpyxl import Workbook
from pptx import Presentation

TITLE = "Club handbook"
TOPICS = {"Hours": "The café opens at nine, and it closes at five.", "Fees": "Members pay £12 a year."}
ROWS = [("Question", "Answer"), *TOPICS.items()]
RECORDS = [{"question": topic, "answer": text} for topic, text in TOPICS.items()]


def each(template):
    return "".join(template.format(topic=topic, text=text, rule="-" * 9) for topic, text in TOPICS.items())


def zipped(members):
    with ZipFile(data := BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


def saved(document):
    document.save(data := BytesIO())
    return data.getvalue()


def delimited(separator):
    csv.writer(text := StringIO(), delimiter=separator).writerows(ROWS)
    return text.getvalue().encode()


def xlsx(rows=ROWS):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book)


def pptx():
    deck = Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = TITLE
    for topic, text in TOPICS.items():
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = topic, text
    return saved(deck)


def docx():
    word = 'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    word += " " + word.replace("xmlns", "xmlns:w")
    paragraph = '<p><pPr><pStyle w:val="{}"/></pPr><r><t>{}</t></r></p>'.format
    body = paragraph("Title", TITLE) + each(paragraph("Heading1", "{topic}") + paragraph("Normal", "{text}"))
    styles = f'<styles {word}><style w:type="paragraph" w:styleId="Title"><name w:val="Title"/></style></styles>'
    return zipped({"word/document.xml": f"<document {word}><body>{body}</body></document>", "word/styles.xml": styles})


def epub(extra=None):
    items = each('<item id="{topic}" href="text/{topic}%201.xhtml" media-type="application/xhtml+xml"/>')
    package = f"<package><title>{TITLE}</title>{items}{each('<itemref idref={topic!r}/>')}</package>"
    chapters = {
        f"book/text/{topic} 1.xhtml": f"<html><head><title/></head><body><h1>{topic}</h1><p>{text}</p></body></html>"
        for topic, text in sorted(TOPICS.items())
    }
    container = '<container><rootfile full-path="book/package.opf"/></container>'
    return zipped({"META-INF/container.xml": container, "book/package.opf": package, **chapters, **(extra or {})})


PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"


def typeset(*lines):
    return "BT /F 10 Tf 12 TL 50 700 Td " + "".join(f"({line}) Tj T* " for line in lines) + "ET"


def pdf(pages=None, trailer=""):
    pages = pages or [typeset(text) for text in TOPICS.values()]
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{4 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        f"<</Title({TITLE})>>",
    ]
    for page in pages:
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(page)}>>\nstream\n{page}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R/Info 3 0 R{trailer}>>\n%%EOF".encode("cp1252")


def dump(wikitext, doctype=""):
    page = "<page><title>{}</title><ns>{}</ns>{}<revision><text>{}</text></revision></page>".format
    pages = page(TITLE, 0, "<revision><text>Old.</text></revision>", wikitext)
    pages += page("Talk:Club", 1, "", "Chatter.") + page("Guide", 0, "<redirect/>", "#REDIRECT [[Club]]")
    site = "<siteinfo><base>https://wiki.example/wiki/Main_Page</base></siteinfo>"
    return f'{doctype}<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">{site}{pages}</mediawiki>'.encode()


FORMATS = {
    ".md": lambda: (f"# {TITLE}\n" + each("\n## {topic}\n\n{text}\n")).encode(),
    ".rst": lambda: (f"{TITLE}\n{'=' * 20}\n" + each("\n{topic}\n{rule}\n\n{text}\n")).encode(),
    ".html": lambda: (f"<title>{TITLE}</title><nav>Menu</nav>" + each("<h2>{topic}</h2>\n<p>{text}</p>\n")).encode(),
    ".txt": lambda: each("{text}\n\n").encode(),
    ".xml": lambda: dump(each("== {topic} ==\n{text}\n")),
    ".csv": lambda: delimited(","),
    ".tsv": lambda: delimited("\t"),
    ".json": lambda: json.dumps({"faq": RECORDS}, ensure_ascii=False).encode(),
    ".jsonl": lambda: "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS).encode(),
    ".xlsx": xlsx,
    ".docx": docx,
    ".pptx": pptx,
    ".epub": epub,
    ".pdf": pdf,
}
