"""Compressed files, opened only when what they unpack to is within the limit."""

import bz2
import gzip
from io import BytesIO
from zipfile import ZipFile

from engine.errors import QuothError
from engine.knowledge import limits

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def open_zip(data: bytes) -> ZipFile:
    if data.startswith(_COMPOUND_FILE):
        raise QuothError("It is encrypted, or in the format of Office 2003. Save a new copy without a password.")
    archive = ZipFile(BytesIO(data))
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise QuothError("It is encrypted. Save a copy without a password.")
    # zipfile never reads past a member's stated size.
    limits.check_unpacked_size(sum(member.file_size for member in archive.infolist()))
    return archive


def checked_zip(data: bytes) -> BytesIO:
    """For a library that opens the archive by itself."""
    open_zip(data).close()
    return BytesIO(data)


def decompress(data: bytes) -> bytes:
    """Undo bzip2 or gzip, if either was applied."""
    if not data.startswith((b"BZh", b"\x1f\x8b")):
        return data
    with bz2.open(BytesIO(data)) if data.startswith(b"BZh") else gzip.open(BytesIO(data)) as stream:
        unpacked = stream.read(limits.MAX_UNPACKED_BYTES + 1)
    limits.check_unpacked_size(len(unpacked))
    return unpacked
