"""Encryption at rest, and the key that it rests on."""

import base64
import json
import os
from collections.abc import Mapping
from pathlib import Path
from secrets import token_bytes, token_urlsafe
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from sqlalchemy import delete, insert, select, update

from bot.chat.tables import inbox, offers, rules, secrets, spaces, turns
from engine.database import Database
from engine.errors import QuothError
from engine.quotes.tables import IS_SEALED, quotes
from engine.settings import Settings

KEY_FILE = "secret.key"

_REMEDY = (
    "Nothing was changed. Restore the original key, or, if it is lost, "
    "run `quoth spaces --erase-history`, which keeps your documents but not the quotes added in chat."
)


class Cipher:
    def __init__(self, secret: str, salt: bytes) -> None:
        key = Scrypt(salt=salt, length=32, n=2**14, r=8, p=1).derive(os.fsencode(secret))
        self._fernet = Fernet(base64.urlsafe_b64encode(key))

    def seal(self, value: object) -> bytes:
        return self._fernet.encrypt(json.dumps(value).encode())

    def unseal(self, sealed: bytes) -> Any:
        return json.loads(self._fernet.decrypt(sealed))


async def unlock(settings: Settings, database: Database) -> Cipher:
    """The first key to open a database is the only one that opens it afterwards."""
    path = settings.home / KEY_FILE
    # The write lock also keeps two first starts from making two key files.
    async with database.write() as connection:
        stored = {row.name: row.value for row in await connection.execute(select(secrets))}
        secret = current_key(settings)
        if "proof" not in stored:
            salt = token_bytes(16)
            cipher = Cipher(secret or _create_key(path), salt)
            rows = [{"name": "salt", "value": salt}, {"name": "proof", "value": cipher.seal("quoth")}]
            await connection.execute(insert(secrets), rows)
            return cipher
    if not secret:
        raise QuothError(f"The history is encrypted, but {path} holds no key and QUOTH_SECRET_KEY is unset. {_REMEDY}")
    if opened := cipher_for(secret, stored):
        return opened
    origin = "QUOTH_SECRET_KEY" if settings.secret_key else path
    raise QuothError(f"{origin} is not the key that the history was encrypted with. {_REMEDY}")


def cipher_for(secret: str, stored: Mapping[str, bytes]) -> Cipher | None:
    """None if it is the wrong key. `stored` holds the rows of `secrets`."""
    cipher = Cipher(secret, stored["salt"])
    try:
        cipher.unseal(stored["proof"])
    except InvalidToken:
        return None
    return cipher


async def erase_sealed(database: Database) -> None:
    """Erase all that is encrypted, which takes no key. The next key to open the database becomes its key."""
    async with database.write() as connection:
        for table in (inbox, turns, offers, secrets):
            await connection.execute(delete(table))
        await connection.execute(delete(quotes).where(IS_SEALED))
        await connection.execute(update(spaces).values(title=None))
        await connection.execute(update(rules).values(words=None))
    await database.scrub()


def current_key(settings: Settings) -> str:
    """Empty when there is none."""
    path = settings.home / KEY_FILE
    try:
        return settings.secret_key or path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise QuothError(f"I can't read the key in {path}: {error.strerror}.") from error


def _create_key(path: Path) -> str:
    secret = token_urlsafe(32)
    try:
        path.touch(mode=0o600)
        path.chmod(0o600)
        with path.open("w") as file:
            print(secret, file=file, flush=True)
            os.fsync(file.fileno())
    except OSError as error:
        raise QuothError(f"I can't write a key to {path}: {error.strerror}. Set QUOTH_SECRET_KEY instead.") from error
    return secret
