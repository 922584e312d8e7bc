"""Finds the documents in a file or folder on the operator's machine."""

import asyncio
import os
import stat
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from engine.errors import QuothError
from engine.knowledge.limits import check_file_size
from engine.knowledge.readers.file import File
from engine.knowledge.readers.formats import format_of
from engine.knowledge.sources import Entry, Finding, Gone, Outcome


def covers(root: Path, path: Path) -> bool:
    """Whether learning `root` takes in `path`."""
    return path.is_relative_to(root) and not any(map(_is_ignored, path.relative_to(root).parts))


def scan(root: Path, part: Path, known: Collection[str]) -> list[Finding]:
    """What is at `part` of the source `root`, after the locations in `known` that are no longer there."""
    if not _is_present(root):
        return [_missing(root, known)]
    findings = list(_visit(root, part))
    listed = {finding.location for finding in findings if isinstance(finding, Entry)}
    gone = [Gone(location) for location in known if location not in listed and _is_gone(root, Path(location))]
    if not listed and (part == root or not gone):
        return [*findings, *([] if any(map(_has_failed, findings)) else [_missing(part, known)])]
    return [*gone, *findings]


def _has_failed(finding: Finding) -> bool:
    return isinstance(finding, Outcome) and finding.state == "failed"


def _is_ignored(name: str) -> bool:
    """Word and Excel keep a lock file, whose name starts with "~$", beside an open document."""
    return name.startswith((".", "~$")) or name in ("node_modules", "__pycache__", "__MACOSX")


def _is_present(root: Path) -> bool:
    """An unmounted folder is missing or empty."""
    try:
        if root.is_dir():
            return any(not _is_ignored(child.name) for child in root.iterdir())
        return root.exists()
    except OSError:
        return True


def _missing(path: Path, known: Collection[str]) -> Outcome:
    reason = "This folder holds no documents that I can read." if path.is_dir() else "There is no such file or folder."
    return Outcome(_printable(path.name), "failed", reason + (" I kept what I learned from it." if known else ""))


def _is_gone(root: Path, path: Path) -> bool:
    """A file that cannot be examined is not gone."""
    try:
        return not stat.S_ISREG(path.stat().st_mode) or not covers(root, path.resolve())
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        return False


def _visit(root: Path, path: Path) -> Iterator[Finding]:
    location = str(path)
    name = _printable(path.name if path == root else location[len(str(root)) :].lstrip(os.sep).replace(os.sep, "/"))
    try:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            inside = covers(root, Path(os.path.realpath(path)))
            yield Outcome(name, "skipped", f"It is a link that {'stays in' if inside else 'leaves'} the folder.")
        elif stat.S_ISDIR(status.st_mode):
            for child in sorted(child for child in os.listdir(path) if not _is_ignored(child)):  # noqa: PTH208
                yield from _visit(root, path / child)
        elif not stat.S_ISREG(status.st_mode):
            yield Outcome(name, "skipped", "It is not an ordinary file.")
        elif path != root and format_of(path.name) is None:
            yield Outcome(name, "skipped", "I don't read this kind of file.")
        elif _printable(location) != location:
            yield Outcome(name, "failed", "Its name is not valid Unicode. Rename it.")
        else:
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            yield Entry(location, name, stamp, partial(asyncio.to_thread, _load, path))
    except FileNotFoundError:
        return
    except OSError as error:
        yield Outcome(name, "failed", _unreadable(error))


def _load(path: Path) -> File:
    try:
        check_file_size(path.stat().st_size)
        return File.named(path.name, path.read_bytes())
    except OSError as error:
        raise QuothError(_unreadable(error)) from error


def _unreadable(error: OSError) -> str:
    return f"I can't read it: {error.strerror}."


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
