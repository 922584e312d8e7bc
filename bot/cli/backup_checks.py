"""The database as a plain SQLite file, examined without migrating it or making a key."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from bot.chat.cipher import KEY_FILE, cipher_for
from engine.database import known_revisions, sqlite_file
from engine.errors import QuothError
from engine.settings import Settings


def database_file(settings: Settings) -> Path:
    if file := sqlite_file(settings):
        return file
    raise QuothError(
        "QUOTH_DATABASE_URL names PostgreSQL, so use its tools: `pg_dump --format=custom --file=FILE URL` saves it, "
        "and `pg_restore --no-owner --dbname=URL FILE` fills an empty database. Keep the key as well: "
        f"QUOTH_SECRET_KEY, or {settings.home / KEY_FILE}. Nothing was changed."
    )


def connect(file: Path, *, patience: float = 30) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(file, timeout=patience, isolation_level=None))


def is_damage(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_intact(database: sqlite3.Connection) -> bool:
    try:
        sound = database.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
        return sound and not database.execute("PRAGMA foreign_key_check").fetchall()
    except sqlite3.Error as error:
        if is_damage(error):
            return False
        raise


def revision(database: sqlite3.Connection) -> str | None:
    """None for a database that Quoth has not written."""
    rows = _rows(database, "alembic_version", "version_num")
    return rows[0][0] if rows else None


def is_newer(database: sqlite3.Connection) -> bool:
    return revision(database) not in [None, *known_revisions()]


def stored_secrets(database: sqlite3.Connection) -> dict[str, bytes]:
    return dict(_rows(database, "secrets", "name, value"))


def key_opens(database: sqlite3.Connection, key: str) -> bool:
    return key_fits(stored_secrets(database), key)


def key_fits(stored: Mapping[str, bytes], key: str) -> bool:
    """Any key opens a database in which nothing is sealed yet."""
    return "proof" not in stored or cipher_for(key, stored) is not None


def _rows(database: sqlite3.Connection, table: str, columns: str) -> list[Any]:
    exists = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall()
    return database.execute(f"SELECT {columns} FROM {table}").fetchall() if exists else []
