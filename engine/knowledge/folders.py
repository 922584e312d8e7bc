"""Finds the documents in a file or folder on the operator's machine."""

import asyncio
import os
import stat
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from engine.errors import QuothError
from engine.knowledge.limits import check_file_size
from engine.knowledge.readers.file import File, suffix_of
from engine.knowledge.readers.formats import READERS, UNKNOWN_FORMAT, ZIM, ZIM_BY_NAME
from engine.knowledge.sources import Entry, Finding, Gone, Outcome


def locate(location: str) -> Path:
    if not location.strip() or _printable(location) != location:
        raise QuothError(f"{location!r} is not a path that I can use. Give the name of a file or folder.")
    return Path(os.path.realpath(os.path.expanduser(location)))  # noqa: PTH111


def covers(root: Path, path: Path) -> bool:
    """Whether learning `root` takes in `path`."""
    return path.is_relative_to(root) and not any(map(_is_ignored, path.relative_to(root).parts))


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def scan(root: Path, part: Path, known: Collection[str]) -> list[Finding]:
    """What is at `part` of the source `root`, after the locations in `known` that are no longer there."""
    if not _is_present(root):
        return [missing(root, known)]
    findings = [] if _is_linked(part.parent) else list(_visit(str(root), str(part)))
    listed = {finding.location for finding in findings if isinstance(finding, Entry)}
    if part == root and not listed:
        return findings if any(map(_has_failed, findings)) else [*findings, missing(root, known)]
    return [*(Gone(location) for location in known if location not in listed and _is_gone(Path(location))), *findings]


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


def missing(path: Path, known: Collection[str] = ()) -> Outcome:
    reason = "This folder holds no documents that I can read." if path.is_dir() else "There is no such file or folder."
    return Outcome(_printable(path.name), "failed", reason + (" I kept what I learned from it." if known else ""))


def _is_linked(path: Path) -> bool:
    return Path(os.path.realpath(path)) != path


def _is_gone(path: Path) -> bool:
    """A file that cannot be examined is not gone."""
    try:
        return not stat.S_ISREG(path.stat().st_mode) or _is_linked(path)
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        return False


def _visit(root: str, location: str) -> Iterator[Finding]:
    """On strings, since `Path` objects would double the cost of finding that nothing has changed."""
    name = _printable(location[len(root) :].lstrip(os.sep).replace(os.sep, "/") or Path(root).name)
    try:
        status = os.lstat(location)
        if stat.S_ISLNK(status.st_mode):
            inside = covers(Path(root), Path(os.path.realpath(location)))
            yield Outcome(name, "skipped", f"It is a link that {'stays in' if inside else 'leaves'} the folder.")
        elif stat.S_ISDIR(status.st_mode):
            for child in sorted(child for child in os.listdir(location) if not _is_ignored(child)):  # noqa: PTH208
                yield from _visit(root, location.rstrip(os.sep) + os.sep + child)
        elif not stat.S_ISREG(status.st_mode):
            yield Outcome(name, "skipped", "It is not an ordinary file.")
        elif location != root and suffix_of(name) not in READERS:
            yield Outcome(name, "skipped", ZIM_BY_NAME if suffix_of(name) == ZIM else UNKNOWN_FORMAT)
        elif _printable(location) != location:
            yield Outcome(name, "failed", "Its name is not valid Unicode. Rename it.")
        else:
            yield Entry(location, name, stamp_of(status), partial(asyncio.to_thread, _load, location))
    except FileNotFoundError:
        return
    except OSError as error:
        yield Outcome(name, "failed", _unreadable(error))


def _load(location: str) -> File:
    path = Path(location)
    try:
        check_file_size(path.stat().st_size)
        return File.named(path.name, path.read_bytes())
    except OSError as error:
        raise QuothError(_unreadable(error)) from error


def _unreadable(error: OSError) -> str:
    return f"I can't read it: {error.strerror}."


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
