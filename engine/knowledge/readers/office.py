"""Word documents and PowerPoint slides."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from engine.knowledge.documents import Document, Section
from engine.knowledge.limits import check_pages
from engine.knowledge.readers import html
from engine.knowledge.readers.archives import checked_zip
from engine.knowledge.readers.file import File
from engine.knowledge.readers.outline import outline
from engine.knowledge.readers.rows import describe_row

_WORD_STYLES = rf"""
p[style-name='Title'] => h1.{html.TITLE_CLASS}:fresh
p[style-name='List Number'] => ol > li:fresh
p[style-name='List Bullet'] => ul > li:fresh
p[style-name^='Code'] => pre:separator('\n')
p[style-name='Source Code'] => pre:separator('\n')
p[style-name='HTML Preformatted'] => pre:separator('\n')
p[style-name^='toc '] => !
r[style-name='Verbatim Char'] => code
"""


def read_docx(file: File) -> Iterator[Document]:
    from mammoth import convert_to_html

    converted = convert_to_html(
        checked_zip(file.data),
        style_map=_WORD_STYLES,
        include_embedded_style_map=False,
        convert_image=lambda _image: [],
        external_file_access=False,
    )
    yield outline(file, html.blocks(html.parse(converted.value)))


def read_pptx(file: File) -> Iterator[Document]:
    from pptx import Presentation
    from pptx.enum.shapes import PP_PLACEHOLDER

    slides = Presentation(checked_zip(file.data)).slides
    check_pages(len(slides))
    title = file.title
    sections = []
    for number, slide in enumerate(slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        banner = slide.shapes.title
        heading = " ".join(banner.text.split()) if banner is not None else ""
        texts = list(_shape_texts(shape for shape in slide.shapes if shape != banner))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
            texts.append(_frame_text(notes))
        text = "\n\n".join(filter(None, texts))
        if number == 1 and heading and banner.placeholder_format.type == PP_PLACEHOLDER.CENTER_TITLE:
            title, heading = heading, ""
        sections.append(Section(text or heading, heading or None, f"slide {number}"))
    yield Document(file.name, title, tuple(sections))


def _shape_texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if shape.element.xpath("*/p:nvPr/p:ph[@type='sldNum' or @type='ftr' or @type='dt']"):
            continue
        if shape.has_text_frame:
            yield _frame_text(shape.text_frame)
        elif getattr(shape, "has_table", False):
            grid = [[" ".join(cell.text.split()) for cell in row.cells] for row in shape.table.rows]
            headers = grid.pop(0) if shape.table.first_row and len(grid) > 1 else []
            yield from (describe_row(headers, cells) for cells in grid)
        else:
            yield from _shape_texts(getattr(shape, "shapes", ()))


def _frame_text(frame: Any) -> str:
    """PowerPoint stores that a paragraph is numbered, but not its number."""
    steps = count(1)
    lines = [
        (f"{next(steps)}. " if paragraph.xpath("a:pPr/a:buAutoNum") else "") + paragraph.text.replace("\v", "\n")
        for paragraph in frame._element.p_lst
        if paragraph.text.strip()
    ]
    return "\n".join(lines)
