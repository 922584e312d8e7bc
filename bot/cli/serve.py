"""`quoth serve`: the engine as a service, for bots and commands that have QUOTH_ENGINE_URL."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from bot.cli.opening import identify
from bot.cli.process import log_to_stderr, until_signalled
from engine.cluster import require_extra
from engine.settings import Settings

if TYPE_CHECKING:
    from engine.local import LocalEngine

log = logging.getLogger(__name__)


@click.command()
@click.option("--replicas", type=click.IntRange(min=1), help="By default one for each GPU, or else for each machine.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, set QUOTH_ENGINE_TOKEN.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 picks a free one.")
@click.option("--ray-address", metavar="HOST:PORT", help="Deploy on this Ray cluster, not on a private one.")
def serve(replicas: int | None, host: str, port: int, ray_address: str | None) -> None:
    """Run the models on Ray Serve, for bots that have QUOTH_ENGINE_URL."""
    require_extra("`quoth serve`", "pydantic", "ray")
    from yarl import URL

    from engine.cluster.gateway import listen, open_gateway
    from engine.cluster.private_ray import running_ray

    settings = Settings.load()
    log_to_stderr(settings, level=logging.INFO)
    with listen(host, port, settings.engine_token) as listener:
        url = URL.build(scheme="http", host=host, port=listener.getsockname()[1])
        for_replicas, database = asyncio.run(_prepare(settings))
        with running_ray(ray_address):
            from engine.cluster.deployment import deployed

            with deployed(partial(_open_replica, for_replicas), replicas, settings.device) as call:
                gateway = open_gateway(listener, call, token=settings.engine_token, database=database)
                asyncio.run(_until_stopped(gateway, str(url)))
    log.info("Stopped.")


async def _prepare(settings: Settings) -> tuple[Settings, str]:
    """The replicas' settings and the database's identity. It is migrated and given its key once, before they start."""
    from bot.chat.cipher import current_key, unlock
    from engine.database import open_database

    async with open_database(settings) as database:
        await unlock(settings, database)
        identity = await identify(database)
    key = current_key(settings)
    return replace(settings, secret_key=key, discord_token=None, telegram_token=None, engine_token=None), identity


@asynccontextmanager
async def _open_replica(settings: Settings) -> AsyncIterator["LocalEngine"]:
    from bot.chat.cipher import unlock
    from engine.database import open_database
    from engine.local import open_engine

    async with open_database(settings) as database, open_engine(settings, database) as engine:
        engine.quote_store.unlock(await unlock(settings, database))
        yield engine


async def _until_stopped(gateway: AbstractAsyncContextManager[None], url: str) -> None:
    with until_signalled(then=lambda: None):
        async with gateway:
            click.echo(f"The engine is ready at {url}")
            await asyncio.Event().wait()
