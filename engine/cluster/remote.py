"""The engine at QUOTH_ENGINE_URL. Documents and quotes go straight to the shared database; model work is sent away."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import aiohttp
from yarl import URL

from engine.cluster import wire
from engine.database import Database
from engine.dialogue import Progress, Reply, ReplyEvent
from engine.errors import QuothError
from engine.knowledge.documents import Encoding, Wording
from engine.knowledge.library import Library
from engine.quotes.quote import Quote
from engine.quotes.store import QuoteStore
from engine.settings import Settings

if TYPE_CHECKING:
    from engine.local import LocalEngine

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Encoded = TypeVar("Encoded")

UNREACHABLE = "I can't reach my engine. Try again soon, or ask the operator to check `quoth serve`."
PAUSES = (0.0, 0.25, 2.0, 5.0)
"""Seconds before each attempt. They are few, since it may be this call that kills the replicas."""

_SENT_AT_ONCE = 128
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=300)
_REFUSALS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "The engine refused me. QUOTH_ENGINE_TOKEN must be the same here as for `quoth serve`.",
    HTTPStatus.CONFLICT: "The engine uses another database. QUOTH_DATABASE_URL, or else QUOTH_HOME, must name the "
    "same one here as for `quoth serve`.",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "That is too much to send to the engine at once.",
}


class _Lost(Exception):
    """The response broke off, or never began."""


@dataclass(frozen=True)
class _Line:
    session: aiohttp.ClientSession
    url: URL
    identify_database: Callable[[], Awaitable[str]]

    async def value(self, name: str, /, *arguments: Any, **options: Any) -> Any:
        return [value async for value in self.values(name, *arguments, **options)][-1]

    async def values(self, name: str, /, *arguments: Any, **options: Any) -> AsyncGenerator[Any, None]:
        """After a failure they start again from the first."""
        method = wire.method(name)
        request = method.request(*arguments, **options)
        for pause in PAUSES:
            await asyncio.sleep(pause)
            try:
                async with aclosing(self._attempt(name, request)) as values:
                    async for value in values:
                        yield method.result.unpack(value)[0]
                return
            except (_Lost, aiohttp.ClientError, TimeoutError) as error:
                log.warning("The engine did not finish a call to %s (%s).", name, type(error).__name__)
        raise QuothError(UNREACHABLE)

    async def _attempt(self, name: str, request: bytes) -> AsyncGenerator[Any, None]:
        headers = {wire.DATABASE_HEADER: await self.identify_database(), "Content-Type": "application/json"}
        async with self.session.post(self.url / name, data=request, headers=headers, allow_redirects=False) as response:
            if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise _Lost
            if response.status != HTTPStatus.OK:
                stranger = f"QUOTH_ENGINE_URL does not lead to `quoth serve`: it answered {response.status}."
                raise QuothError(_REFUSALS.get(response.status, stranger))
            while (line := await response.content.readline()).endswith(b"\n"):
                match wire.read_frame(line):
                    case "value", value:
                        yield value
                    case "end", _:
                        await response.read()  # So that the connection can be used again.
                        return
                    case "fault", message:
                        raise QuothError(message)
            raise _Lost


@dataclass(frozen=True)
class _Encoder(Generic[Item, Encoded]):
    named: Callable[[], str]
    send: Callable[[str, Sequence[Item]], Awaitable[list[Encoded]]]

    @property
    def name(self) -> str:
        return self.named()

    async def encode(self, items: Sequence[Item], /) -> list[Encoded]:
        batches = (items[start : start + _SENT_AT_ONCE] for start in range(0, len(items), _SENT_AT_ONCE))
        return [encoded for batch in batches for encoded in await self.send(self.name, batch)]


class RemoteEngine:
    """Has every method of `wire.Calls`. `local` only lends its encoders' names, and so loads nothing."""

    def __init__(self, line: _Line, database: Database, local: "LocalEngine") -> None:
        self._line = line
        passages = _Encoder[Wording, Encoding](lambda: local.passage_encoder.name, self.encode_passages)
        self.library = Library(database, passages)
        quotes = _Encoder[Quote, bytes](lambda: local.quote_encoder.name, self.encode_quotes)
        self.quote_store = QuoteStore(database, quotes)

    def __getattr__(self, name: str) -> Any:
        if name not in wire.METHODS:
            raise AttributeError(name)
        return partial(self._line.value, name)

    async def reply(self, *arguments: Any, **options: Any) -> AsyncGenerator[ReplyEvent, None]:
        """A replica that takes over starts from the beginning, and is passed on once it adds to what was shown."""
        shown = ""
        async with aclosing(self._line.values("reply", *arguments, **options)) as events:
            async for event in events:
                if isinstance(event, Reply):
                    yield event
                    return
                if isinstance(event, Progress) and event.text.startswith(shown) and event.text != shown:
                    shown = event.text
                    yield event

    async def replace_bank(self, quotes: Sequence[Quote]) -> None:
        raise QuothError("A shared engine keeps its own quotes. Unset QUOTH_ENGINE_URL to rank another bank.")


@asynccontextmanager
async def open_remote_engine(
    settings: Settings, database: Database, identify_database: Callable[[], Awaitable[str]]
) -> AsyncIterator[RemoteEngine]:
    """Nothing is sent until a model is needed."""
    from engine.local import open_engine

    url = _parse_url(settings.engine_url or "")
    async with (
        open_engine(settings, database) as local,
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Authorization": wire.authorization(settings.engine_token)},
            timeout=_TIMEOUT,
            read_bufsize=wire.MAX_BYTES,
        ) as session,
    ):
        yield RemoteEngine(_Line(session, url, identify_database), database, local)


def _parse_url(text: str) -> URL:
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.user is None and url.password is None:
            return url
    raise QuothError("QUOTH_ENGINE_URL must be like http://127.0.0.1:8750, with no user name or password.")
