"""What the library refuses. docs/manual/documents.md states the same figures."""

from engine.errors import QuothError

MEGABYTE = 1024 * 1024

MAX_FILE_BYTES = 100 * MEGABYTE
MAX_SPACE_PASSAGES = 1_000_000


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise QuothError(f"It is larger than {MAX_FILE_BYTES // MEGABYTE} MB. Split it into smaller files.")
