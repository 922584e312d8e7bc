"""What the library refuses. docs/manual/documents.md states the same figures."""

from engine.errors import QuothError

MEGABYTE = 1024 * 1024

MAX_FILE_BYTES = 100 * MEGABYTE
MAX_UNPACKED_BYTES = 500 * MEGABYTE
MAX_PAGES = 5_000
MAX_ARTICLE_BYTES = 5 * MEGABYTE
MAX_SPACE_PASSAGES = 1_000_000

PARSE_SECONDS = 60.0
PARSE_SECONDS_A_MEGABYTE = 30.0
MAX_PARSER_BYTES = 4096 * MEGABYTE

MAX_SITE_PAGES = 10_000
MAX_SITEMAPS = 100
MAX_REDIRECTS = 10
MAX_CRAWL_DELAY_SECONDS = 60


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise QuothError(f"It is larger than {MAX_FILE_BYTES // MEGABYTE} MB. Split it into smaller files.")


def check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise QuothError(f"It unpacks to more than {MAX_UNPACKED_BYTES // MEGABYTE} MB. Split it into smaller files.")


def check_pages(pages: int) -> None:
    if pages > MAX_PAGES:
        raise QuothError(f"It has {pages:,} pages, and I read up to {MAX_PAGES:,}. Split it into smaller files.")
