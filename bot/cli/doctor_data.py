"""Checks the home, the database and the key."""

import asyncio
import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

from sqlalchemy import inspect, sql

from bot.chat.cipher import KEY_FILE, current_key
from bot.chat.tables import secrets
from bot.cli import backup_checks as checks
from bot.cli.doctor_finding import Finding
from engine.database import known_revisions, open_unmigrated, sqlite_file
from engine.errors import QuothError
from engine.settings import Settings

GB = 10**9
_LEAST_ROOM = GB // 10
_SERVER_FACTS = sql.text(
    "SELECT current_setting('server_version'), pg_database_size(current_database()), "
    "has_schema_privilege(current_schema(), 'CREATE')"
)


def check_data(settings: Settings) -> Iterator[Finding]:
    try:
        file = sqlite_file(settings)
        for place in filter(None, (settings.home, file)):
            if not os.access(existing := nearest(place), os.R_OK | os.W_OK):
                raise QuothError(f"This user cannot write to {existing}. Run as the bot's user, or change QUOTH_HOME.")
        if not (existing := nearest(settings.home)).is_dir():
            raise QuothError(f"{existing} is not a folder. Set QUOTH_HOME to one.")
        if file is None:
            yield from asyncio.run(_server(settings))
            return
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
    yield _key(settings, checks.stored_secrets(database))


async def _server(settings: Settings) -> list[Finding]:
    async with open_unmigrated(settings) as database:
        if (revision := await database.revision()) not in [None, *known_revisions()]:
            raise QuothError("The PostgreSQL database was written by a newer Quoth. Upgrade Quoth.")
        async with database.read() as connection:
            version, size, may_create = (await connection.execute(_SERVER_FACTS)).one()
            sealed = await connection.run_sync(lambda sync: inspect(sync).has_table(secrets.name))
            stored = {row.name: row.value for row in await connection.execute(secrets.select())} if sealed else {}
    if revision != known_revisions()[-1] and not may_create:
        raise QuothError("This PostgreSQL user may not create tables. Run: ALTER DATABASE name OWNER TO user")
    state = f"holds {size / 10**6:,.1f} MB" if revision else "has no tables yet. The first start makes them"
    found = f"PostgreSQL {version.split()[0]} answers, and {state}. I can't check its disk or its backups."
    return [Finding("ok", "Database", found), _key(settings, stored)]


def _key(settings: Settings, stored: Mapping[str, bytes]) -> Finding:
    file = settings.home / KEY_FILE
    origin = "QUOTH_SECRET_KEY" if settings.secret_key else file
    if not checks.key_fits(stored, key := current_key(settings)):
        cause = f"{origin} is not the history's key." if key else f"{file} holds no key and QUOTH_SECRET_KEY is unset."
        fix = "Put the original key back. If it is lost, `quoth spaces --erase-history` keeps your documents."
        return Finding("fault", "Key", f"{cause} {fix}")
    if os.name == "posix" and file.exists() and file.stat().st_mode & 0o077:
        return Finding("warning", "Key", f"Other users may read the key. Run: chmod 600 {file}")
    return Finding(
        "ok", "Key", f"{origin} fits the database." if key else "There is none yet. The first start makes one."
    )
