"""An HTTP server that only this machine can reach."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from engine.errors import QuothError

HOST = "127.0.0.1"


@asynccontextmanager
async def listening(routes: Iterable[web.RouteDef], port: int, setting: str) -> AsyncIterator[None]:
    """`setting` names the port for the operator. Requests that are still open at the end get no answer."""
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, HOST, port).start()
        except OSError as error:
            fix = f"Stop the program that uses it, or set {setting} to a free port above 1023."
            raise QuothError(f"I can't listen on port {port}. {fix}") from error
        yield
    finally:
        await runner.cleanup()
