"""Checks the home, the database and the key."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from bot.chat.cipher import KEY_FILE, current_key
from bot.cli import backup_checks as checks
from bot.cli.doctor_finding import Finding
from engine.errors import QuothError
from engine.settings import Settings

GB = 10**9
_LEAST_ROOM = GB // 10


def check_data(settings: Settings) -> Iterator[Finding]:
    try:
        file = checks.database_file(settings)
        for place in (settings.home, file):
            if not os.access(existing := nearest(place), os.R_OK | os.W_OK):
                raise QuothError(f"This user cannot write to {existing}. Run as the bot's user, or change QUOTH_HOME.")
        if not (existing := nearest(settings.home)).is_dir():
            raise QuothError(f"{existing} is not a folder. Set QUOTH_HOME to one.")
        yield _room(file)
        if file.exists():
            with checks.connect(file) as database:
                yield from _contents(settings, file, database)
        elif settings.database_url and not file.parent.is_dir():
            raise QuothError(f"There is no folder {file.parent}. Make it, or correct QUOTH_DATABASE_URL.")
        else:
            yield Finding("ok", "Database", f"There is none yet. The first start makes {file}.")
    except QuothError as error:
        yield Finding("fault", "Database", str(error))
    except (sqlite3.Error, OSError) as error:
        yield Finding("fault", "Database", f"I can't read it: {error}. Check its owner, and what else has it open.")


def nearest(path: Path) -> Path:
    """The path, or else the folder that it would be made under."""
    return next(place for place in (path.absolute(), *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110


def _room(file: Path) -> Finding:
    free = shutil.disk_usage(nearest(file)).free
    text, fix = f"{free / GB:.1f} GB is free for the database.", "Free some space, or move QUOTH_HOME to a larger disk."
    if free < _LEAST_ROOM:
        return Finding("fault", "Disk", f"Only {text} {fix}")
    # A restore holds the backup, the old contents and the log at once.
    if free < max(GB, 3 * file.stat().st_size if file.exists() else 0):
        return Finding("warning", "Disk", f"Only {text} {fix}")
    return Finding("ok", "Disk", text)


def _contents(settings: Settings, file: Path, database: sqlite3.Connection) -> Iterator[Finding]:
    if not checks.is_intact(database):
        raise QuothError(
            f"{file} is damaged. Stop Quoth and run `quoth restore` on a backup; the damaged file is kept."
        )
    if checks.is_newer(database):
        raise QuothError(f"{file} was written by a newer Quoth. Upgrade Quoth, or restore a backup from this version.")
    yield Finding("ok", "Database", f"{file} is intact ({file.stat().st_size / 10**6:,.1f} MB).")
    yield _key(settings, database)


def _key(settings: Settings, database: sqlite3.Connection) -> Finding:
    file = settings.home / KEY_FILE
    origin = "QUOTH_SECRET_KEY" if settings.secret_key else file
    if not checks.key_opens(database, key := current_key(settings)):
        cause = f"{origin} is not the history's key." if key else f"{file} holds no key and QUOTH_SECRET_KEY is unset."
        fix = "Put the original key back. If it is lost, `quoth spaces --erase-history` keeps your documents."
        return Finding("fault", "Key", f"{cause} {fix}")
    if os.name == "posix" and file.exists() and file.stat().st_mode & 0o077:
        return Finding("warning", "Key", f"Other users may read the key. Run: chmod 600 {file}")
    return Finding(
        "ok", "Key", f"{origin} fits the database." if key else "There is none yet. The first start makes one."
    )
