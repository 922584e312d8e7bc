"""`quoth`: every platform whose token is set, or else the terminal chat."""

import asyncio
import gc
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial

from bot.chat.chat import Chat
from bot.cli.health import Health
from bot.cli.process import exit_soon, log_to_stderr, until_signalled
from bot.cli.serving import Service, in_service
from bot.cli.spaces import describe_code
from bot.cli.terminal import converse
from engine.errors import QuothError
from engine.settings import Settings

log = logging.getLogger(__name__)

Serve = Callable[..., Awaitable[None]]
"""Takes the chat, the settings, and as `connected` a function to tell whether it is."""

# A model that has begun to load cannot be interrupted, so a bad token gets time to end the run first.
_LOGIN_SECONDS = 2.0
RESTART_SECONDS = 30.0
_LONGEST_RESTART_SECONDS = 1800.0  # Discord resets the token of a bot that connects 1,000 times in a day.


async def run(settings: Settings) -> None:
    if not (settings.discord_token or settings.telegram_token):
        await converse(settings)
        return
    log_to_stderr(settings, level=logging.INFO)
    with until_signalled(then=exit_soon):
        platforms = _platforms(settings)
        health = Health(dict.fromkeys(map(str.lower, platforms), False))
        async with _watched_service(settings, health) as service:

            async def warm_up() -> None:
                await asyncio.sleep(_LOGIN_SECONDS)
                log.info("Loading the models.")
                await service.warm_up()
                health.models_ready = True
                log.info("The models are ready.")

            print(describe_code(await service.chat.invitation()), file=sys.stderr, flush=True)
            await serve_all(service.chat, settings, platforms, warm_up, health)
    log.info("Stopped.")


async def _settle(warm_up: Callable[[], Awaitable[None]]) -> None:
    """What is loaded by then stays for good, and every full collection that walked it would stall the event loop."""
    await warm_up()
    gc.collect()
    gc.freeze()


async def serve_all(
    chat: Chat,
    settings: Settings,
    platforms: Mapping[str, Serve],
    warm_up: Callable[[], Awaitable[None]],
    health: Health | None = None,
) -> None:
    """Runs until cancelled, and then drains. Raises when no platform is left, or the models cannot be loaded."""

    stopped: set[str] = set()
    all_stopped = asyncio.Event()

    async def serve(name: str) -> None:
        """A platform that fails is started again for as long as another keeps the process running."""
        connected, pause = partial((health or Health({})).note, name.lower()), RESTART_SECONDS
        while not all_stopped.is_set():
            stopped.discard(name)
            try:
                await platforms[name](chat, settings, connected=connected)
            except QuothError as error:
                log.error("%s stopped. %s", name, error)
            except Exception:
                log.exception("%s stopped unexpectedly.", name)
            connected(False)
            stopped.add(name)
            if stopped == platforms.keys():
                all_stopped.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(all_stopped.wait(), pause)
            pause = min(2 * pause, _LONGEST_RESTART_SECONDS)

    serving = {asyncio.create_task(serve(name)) for name in platforms}
    warming = asyncio.ensure_future(_settle(warm_up))
    pending = {*serving, warming}
    try:
        while pending & serving:
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
    except asyncio.CancelledError:
        if warming.done():  # Until then, no reply is about to finish.
            await chat.drain()
        raise
    finally:
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
    raise QuothError("No platform is running. The lines above say why.")


@asynccontextmanager
async def _watched_service(settings: Settings, health: Health) -> AsyncIterator[Service]:
    if settings.metrics_port is None:
        async with in_service(settings) as service:
            yield service
        return
    from bot.cli.metrics import Metrics

    metrics = Metrics(health)
    async with metrics.served(settings.metrics_port), in_service(settings, metrics.measured) as service:
        yield service


def _platforms(settings: Settings) -> dict[str, Serve]:
    platforms: dict[str, Serve] = {}
    if settings.discord_token:
        from bot.discord import client as discord_client

        platforms["Discord"] = discord_client.serve
    if settings.telegram_token:
        from bot.telegram import client as telegram_client

        platforms["Telegram"] = telegram_client.serve
    return platforms
