"""Fetches web pages politely, and from public addresses only unless the operator named the host."""

import asyncio
import mimetypes
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus

from aiohttp import (
    AddrInfoType,
    ClientConnectorError,
    ClientError,
    ClientResponse,
    ClientSession,
    ClientTimeout,
    TCPConnector,
)
from protego import Protego
from yarl import URL

from engine.errors import QuothError
from engine.knowledge import limits
from engine.knowledge.network import Network
from engine.knowledge.readers.file import File, NotADocumentError, suffix_of
from engine.knowledge.readers.formats import READERS
from engine.knowledge.sources import GoneError

_AGENT = "Quoth"
_TIMEOUT = ClientTimeout(total=120, connect=15, sock_read=30)
_REDIRECTS = (301, 302, 303, 307, 308)
_SUFFIXES = {"application/xml": ".xml", "text/xml": ".xml", "text/markdown": ".md"}
_MAX_ROBOTS_BYTES = 512 * 1024
_MAX_FAILURES_IN_A_ROW = 5


class _PrivateAddressError(OSError):
    pass


class _UnavailableError(QuothError):
    """The fault is the site's, not the page's."""


def parse_url(text: str, base: URL | None = None) -> URL:
    try:
        url = (base.join(URL(text.strip())) if base else URL(text.strip())).with_fragment(None)
        if url.scheme in ("http", "https") and url.host and url.user is None and url.password is None:
            return url.with_path(url.raw_path, encoded=True, keep_query=True)
    except ValueError:
        pass
    raise QuothError("It is not a web address that I can read. Use http:// or https://, without a password.")


@dataclass
class Fetcher:
    network: Network
    trusted: URL | None
    public: ClientSession
    unrestricted: ClientSession
    _robots: dict[URL, Protego] = field(default_factory=dict)
    _last_request: float = -float("inf")
    _failures: int = 0

    async def get(self, url: URL) -> File:
        """The file's link is where the redirects ended."""
        if self._failures >= _MAX_FAILURES_IN_A_ROW:
            raise QuothError("The site has stopped answering. Try again later.")
        try:
            file = await self._follow(url, obey_robots=True)
        except _UnavailableError:
            self._failures += 1
            raise
        self._failures = 0
        return file

    async def robots(self, url: URL) -> Protego:
        """As RFC 9309 says: without a robots.txt all is allowed, and with an unreachable one nothing is."""
        site = url.origin()
        if site not in self._robots:
            try:
                data = (await self._follow(site / "robots.txt", obey_robots=False)).data
            except _UnavailableError:
                raise
            except QuothError:
                data = b""
            text = data[:_MAX_ROBOTS_BYTES].decode("utf-8-sig", errors="replace")
            self._robots[site] = await asyncio.to_thread(Protego.parse, text)
        return self._robots[site]

    async def _follow(self, url: URL, *, obey_robots: bool) -> File:
        for _ in range(limits.MAX_REDIRECTS + 1):
            if obey_robots:
                await self._wait_for_turn(url)
            session = self.unrestricted if self.trusted and url.host == self.trusted.host else self.public
            try:
                async with session.get(url, allow_redirects=False) as response:
                    if response.status not in _REDIRECTS or "Location" not in response.headers:
                        return await _download(url, response)
                    url = parse_url(response.headers["Location"], url)
            except (ClientError, OSError, ValueError) as error:
                if isinstance(error, ClientConnectorError) and isinstance(error.os_error, _PrivateAddressError):
                    raise _UnavailableError("It leads to a private address, and I read only public ones.") from error
                cause = "it took too long" if isinstance(error, TimeoutError) else "check the address, or try later"
                raise _UnavailableError(f"I can't reach {url.host}: {cause}.") from error
        raise QuothError(f"It redirects more than {limits.MAX_REDIRECTS} times.")

    async def _wait_for_turn(self, url: URL) -> None:
        robots = await self.robots(url)
        if not robots.can_fetch(str(url), _AGENT):
            raise NotADocumentError("The site's robots.txt asks me not to read it.")
        pause = max(self.network.pause, robots.crawl_delay(_AGENT) or 0)
        if pause > limits.MAX_CRAWL_DELAY_SECONDS and self._last_request > 0:
            raise QuothError(f"The site's robots.txt asks for {pause:.0f} seconds between pages, which is too slow.")
        await asyncio.sleep(max(0, self._last_request + pause - time.monotonic()))
        self._last_request = time.monotonic()


@asynccontextmanager
async def open_fetcher(network: Network, trusted: URL | None) -> AsyncIterator[Fetcher]:
    def public_socket(target: AddrInfoType) -> socket.socket:
        """Sees the very address that is about to be dialled, so neither a redirect nor DNS can get round it."""
        family, kind, protocol, _, address = target
        if not network.is_public(str(address[0])):
            raise _PrivateAddressError("not a public address")
        return socket.socket(family, kind, protocol)

    session = partial(ClientSession, timeout=_TIMEOUT, headers={"User-Agent": _AGENT})
    async with (
        session(connector=TCPConnector(resolver=network.resolver, socket_factory=public_socket)) as public,
        session(connector=TCPConnector(resolver=network.resolver)) as unrestricted,
    ):
        yield Fetcher(network, trusted, public, unrestricted)


async def _download(url: URL, response: ClientResponse) -> File:
    if response.status != HTTPStatus.OK:
        answer = f"The site answered with status {response.status}."
        if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR or response.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise _UnavailableError(f"{answer} Try again later.")
        # A signed link, such as an attachment's, answers 404 once it expires, though its document stands.
        if response.status == HTTPStatus.GONE or (response.status == HTTPStatus.NOT_FOUND and not url.query):
            raise GoneError(f"{answer} There is no such page.")
        raise QuothError(answer)
    limits.check_file_size(response.content_length or 0)
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        limits.check_file_size(len(data))
    return File(str(url), _suffix(url, response.content_type), bytes(data), str(url))


def _suffix(url: URL, content_type: str) -> str:
    """A page that shows a Markdown file is HTML, whatever its name. Other types are often served as plain text."""
    named = suffix_of(url.name)
    if "html" in content_type:
        return ".html"
    return named if named in READERS else _SUFFIXES.get(content_type) or mimetypes.guess_extension(content_type) or ""
