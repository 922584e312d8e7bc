"""Which reader takes which file."""

from collections.abc import Iterator
from pkgutil import resolve_name

from engine.errors import QuothError
from engine.knowledge.documents import Document
from engine.knowledge.readers.file import BadRow, File, NotADocumentError, Remark

# Readers are named rather than imported, so that each library is loaded only for a file that needs it.
READERS = {
    suffix: reader
    for reader, suffixes in {
        "markdown:read_markdown": ".md .markdown .mdx",
        "text:read_text": ".txt .text",
        "rst:read_rst": ".rst",
        "webpage:read_webpage": ".html .htm .xhtml",
        "pdf:read_pdf": ".pdf",
        "office:read_docx": ".docx",
        "office:read_pptx": ".pptx",
        "epub:read_epub": ".epub",
        "facts:read_spreadsheet": ".csv .tsv .xlsx",
        "facts:read_json": ".json .jsonl .ndjson",
        "mediawiki:read_dump": ".xml .bz2 .gz",
    }.items()
    for suffix in suffixes.split()
}

UNKNOWN_FORMAT = "I don't read this kind of file."
ZIM = ".zim"
ZIM_BY_NAME = "The operator adds a ZIM archive by giving its own path to `quoth learn`."


def read(file: File) -> Iterator[Document | BadRow | Remark]:
    if file.suffix == ZIM:
        raise NotADocumentError(ZIM_BY_NAME)
    if file.suffix not in READERS:
        raise NotADocumentError(f"{UNKNOWN_FORMAT} Save it as PDF, DOCX, XLSX, Markdown or text.")
    if not file.data:
        raise QuothError("It is empty.")
    reader = resolve_name(f"{__package__}.{READERS[file.suffix]}")
    try:
        yield from reader(file)
    except QuothError:
        raise
    except (MemoryError, RecursionError) as error:
        raise QuothError("It is too large or too deeply nested to read. Split it into smaller files.") from error
    except Exception as error:  # On a damaged file, parsers raise every kind of exception.
        raise QuothError(f"It is damaged, or it is not really a {file.suffix} file. Save a fresh copy.") from error
