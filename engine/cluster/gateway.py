"""The cluster's one door. It checks who is calling before it reads a request."""

import hmac
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from ipaddress import ip_address

from aiohttp import web

from engine.cluster import wire
from engine.errors import QuothError

Call = Callable[[str, bytes], AsyncGenerator[bytes, None]]

MIN_TOKEN_CHARACTERS = 16

_DRAIN_SECONDS = 20


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Callers wait in this socket's backlog until a gateway takes it over."""
    wire.authorization(token)
    try:
        address = ip_address(host)
    except ValueError:
        raise QuothError(f"{host!r} is not an IP address, such as 127.0.0.1 or 0.0.0.0.") from None
    if not address.is_loopback and len(token or "") < MIN_TOKEN_CHARACTERS:
        raise QuothError(
            f"To listen on {host}, set QUOTH_ENGINE_TOKEN to a secret of at least {MIN_TOKEN_CHARACTERS} characters."
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET if address.version == 4 else socket.AF_INET6)
    except OSError as error:
        raise QuothError(f"I can't listen on port {port} of {host}: {error.strerror}.") from error


@asynccontextmanager
async def open_gateway(listener: socket.socket, call: Call, *, token: str | None, database: str) -> AsyncIterator[None]:
    """Serves the callers that name the same `database`. On leaving, calls in progress get time to finish."""

    async def handle(request: web.Request) -> web.StreamResponse:
        if token and not _carries(request, "Authorization", wire.authorization(token)):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
        if not _carries(request, wire.DATABASE_HEADER, database):
            raise web.HTTPConflict
        body = await request.read()
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"})
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(call(request.match_info["method"], body)) as frames:
                async for frame in frames:
                    await response.write(frame)
        return response

    application = web.Application(client_max_size=wire.MAX_BYTES)
    application.router.add_post("/{method}", handle)
    runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=_DRAIN_SECONDS, access_log=None)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


def _carries(request: web.Request, header: str, secret: str) -> bool:
    return hmac.compare_digest(request.headers.get(header, "").encode(errors="replace"), secret.encode())
