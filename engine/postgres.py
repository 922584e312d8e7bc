"""Connections to PostgreSQL, set up to behave as the rest of Quoth expects of SQLite."""

from typing import Any

from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from engine.database import DatabaseUnavailable
from engine.errors import QuothError

try:
    import asyncpg
except ImportError:
    raise QuothError("PostgreSQL needs the `postgres` extra. In Quoth's folder: pip install '.[postgres]'") from None

BEGIN_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# One writer at a time across all processes: what a writer has read stays true, and ids are committed in rising order.
BEGIN_WRITE = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'quoth')})"

_SESSION = {
    "application_name": "quoth",
    "default_transaction_isolation": "read committed",  # A writer must see what was committed while it waited.
    "lock_timeout": "30s",
    "idle_in_transaction_session_timeout": "2min",  # A frozen process must not keep the write lock.
}
_CONNECT_SECONDS = 10
# SQLSTATEs: a lost connection, a deadlock, a full disk or server, a lock, a restart, a disk fault, a standby.
_PASSING = ("08", "40", "53", "55P03", "57P", "58", "25006", "25P03")


def create_engine(url: str, **options: Any) -> AsyncEngine:
    """asyncpg reads the URL itself, so that libpq's options, such as `sslmode`, work."""
    return create_async_engine(
        "postgresql+asyncpg://", async_creator=lambda: _connect(url), pool_pre_ping=True, **options
    )


def explain(fault: BaseException) -> QuothError:
    """Only the first line is kept, since the server's details can repeat a row."""
    reason = str(fault.__cause__ or fault).partition("\n")[0].rstrip(".") or "no answer"
    state = getattr(fault, "sqlstate", None) or ""
    if isinstance(fault, OSError) or (isinstance(fault.__cause__, asyncpg.InterfaceError) and not state):
        return DatabaseUnavailable(f"I can't reach PostgreSQL ({reason}). Check the server and QUOTH_DATABASE_URL.")
    kind = DatabaseUnavailable if state.startswith(_PASSING) else QuothError
    return kind(f"PostgreSQL refused: {reason}.")


async def _connect(url: str) -> Any:
    try:
        connection = await asyncpg.connect(url, timeout=_CONNECT_SECONDS, server_settings=_SESSION)
    except OSError as error:
        raise explain(error) from None
    except (ValueError, OverflowError):  # Its message may hold a part of the password.
        raise QuothError(
            "I can't read QUOTH_DATABASE_URL. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "percent-encode any punctuation in the password, and check any options after `?`."
        ) from None
    except (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise explain(error) from None
    if (encoding := connection.get_settings().server_encoding) != "UTF8":
        await connection.close()
        raise QuothError(f"The database's encoding is {encoding}. Make one with: createdb -E UTF8 -T template0 NAME")
    for name in ("text", "varchar"):
        await connection.set_type_codec(name, schema="pg_catalog", encoder=_escape, decoder=_unescape, format="binary")
    return connection


def _escape(text: str) -> bytes:
    """PostgreSQL's text cannot hold NUL. This spelling of it is reversible, and sorts where NUL does."""
    return text.encode().replace(b"\1", b"\1\3").replace(b"\0", b"\1\2")


def _unescape(stored: bytes) -> str:
    return stored.replace(b"\1\2", b"\0").replace(b"\1\3", b"\1").decode()
