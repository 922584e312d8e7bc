"""A backup is a zip file of one consistent copy of the database, and the key file if there is one."""

import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from bot.chat.cipher import KEY_FILE, current_key
from bot.cli import backup_checks as checks
from bot.cli.backup_checks import connect
from engine.errors import QuothError
from engine.settings import Settings

_DATABASE = "quoth.db"
_UNCHANGED = "Nothing was changed."


def back_up(settings: Settings, file: Path) -> bool:
    """Returns whether the key in use opens what was saved."""
    source = checks.database_file(settings)
    with _explained(f"I can't save {file}"):
        if not source.is_file():
            raise QuothError(f"There is no database at {source}. Set QUOTH_HOME as the bot has it.")
        if file.exists():
            raise QuothError(f"{file} already exists. Choose a new name.")
        with connect(source) as live, _copied(live, file.parent) as copy:
            with connect(copy) as database:
                if not checks.is_intact(database):
                    raise QuothError(f"{source} is damaged, so I saved nothing. Run `quoth doctor`.")
                key_fits = checks.key_opens(database, current_key(settings))
            _pack(settings, copy, file)
    return key_fits


def put_back(settings: Settings, file: Path) -> Path | None:
    """Returns where the replaced data is kept, if there was any."""
    target = checks.database_file(settings)
    with _explained(f"I can't restore {file}"):
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _scratch(settings.home) as scratch:
            folder = Path(scratch)
            key = _unpack(file, folder)
            with connect(folder / _DATABASE) as saved:
                _check(saved, file, settings, key)
                kept = _set_aside_if_damaged(settings, target)
                with alone(target) as live:
                    if kept is None and checks.revision(live):
                        kept = _new_folder(settings) / "backup.zip"
                        with _copied(live, kept.parent) as copy:
                            _pack(settings, copy, kept)
                    saved.backup(live)  # One transaction: an interruption leaves the old contents.
                    if key and not settings.secret_key:
                        _settle(folder / KEY_FILE, settings.home / KEY_FILE)
    return kept


def _check(saved: sqlite3.Connection, file: Path, settings: Settings, key: str) -> None:
    if not (checks.is_intact(saved) and checks.revision(saved)):
        raise _not_a_backup(file)
    if checks.is_newer(saved):
        raise QuothError(f"{file} was made by a newer Quoth. Upgrade Quoth to restore it. {_UNCHANGED}")
    if not checks.key_opens(saved, settings.secret_key or key or current_key(settings)):
        holds_it = key and checks.key_opens(saved, key)
        fix = "Unset QUOTH_SECRET_KEY to use the key inside it" if holds_it else "Set QUOTH_SECRET_KEY to that key"
        raise QuothError(f"{file} was encrypted with another key. {fix}. {_UNCHANGED}")


@contextmanager
def alone(file: Path) -> Iterator[sqlite3.Connection]:
    """A running Quoth holds indexes and a key in memory that a restore would make stale.

    In WAL mode every open connection shares a lock on the file, even while idle, so this one is had only alone.
    """
    with connect(file, patience=0) as database:
        try:
            database.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                raise QuothError(
                    f"Quoth is running, or another program has {file} open. Stop it. {_UNCHANGED}"
                ) from None
            raise
        yield database


def _set_aside_if_damaged(settings: Settings, target: Path) -> Path | None:
    """SQLite can neither copy nor overwrite some damaged files, so any damaged one is moved as it is."""
    try:
        with alone(target) as live:
            if checks.is_intact(live):
                return None
    except sqlite3.Error as error:
        if not checks.is_damage(error):
            raise
    folder = _new_folder(settings)
    if (key := settings.home / KEY_FILE).exists():
        shutil.copy(key, folder)
    for file in (Path(f"{target}{suffix}") for suffix in ("-wal", "-shm", "")):
        if file.exists():
            shutil.move(file, folder)
    return folder


def _new_folder(settings: Settings) -> Path:
    return Path(mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=settings.home))


@contextmanager
def _copied(live: sqlite3.Connection, folder: Path) -> Iterator[Path]:
    """Copied in one step, which reads one snapshot and holds up no writer."""
    with _scratch(folder) as scratch:
        with connect(copy := Path(scratch, _DATABASE)) as database:
            live.backup(database)
        yield copy


def _pack(settings: Settings, copy: Path, file: Path) -> None:
    with ZipFile(partial := copy.with_suffix(".zip"), "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(copy, _DATABASE)
        if not settings.secret_key and (key := current_key(settings)):
            archive.writestr(KEY_FILE, f"{key}\n")
    _settle(partial, file)


def _unpack(file: Path, folder: Path) -> str:
    """Returns the key that the backup holds, if any."""
    try:
        with ZipFile(file) as archive:
            archive.extract(_DATABASE, folder)
            if KEY_FILE not in archive.namelist():
                return ""
            return Path(archive.extract(KEY_FILE, folder)).read_text(encoding="utf-8").strip()
    except (BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, UnicodeError):
        raise _not_a_backup(file) from None


def _settle(partial: Path, file: Path) -> None:
    """The file appears whole and private, or not at all."""
    partial.chmod(0o600)
    with partial.open("rb+") as written:
        os.fsync(written.fileno())
    partial.replace(file)


def _scratch(folder: Path) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix=".quoth-partial-", dir=folder)


def _not_a_backup(file: Path) -> QuothError:
    return QuothError(f"{file} is damaged, or `quoth backup` did not make it. Try another backup. {_UNCHANGED}")


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise QuothError(f"{failure}: {error.strerror}.") from error
    except sqlite3.Error as error:
        raise QuothError(f"{failure}: {error}. Run `quoth doctor`.") from error
