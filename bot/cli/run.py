"""`quoth`: every platform whose token is set, or else the terminal chat."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Mapping

from bot.chat.chat import Chat
from bot.cli.process import exit_soon, log_to_stderr, until_signalled
from bot.cli.serving import in_service
from bot.cli.spaces import describe_code
from bot.cli.terminal import converse
from engine.errors import QuothError
from engine.settings import Settings

log = logging.getLogger(__name__)

Serve = Callable[[Chat, Settings], Awaitable[None]]

# A model that has begun to load cannot be interrupted, so a bad token gets time to end the run first.
_LOGIN_SECONDS = 2.0


async def run(settings: Settings) -> None:
    if not (settings.discord_token or settings.telegram_token):
        await converse(settings)
        return
    log_to_stderr(settings, level=logging.INFO)
    with until_signalled(then=exit_soon):
        async with in_service(settings) as service:

            async def warm_up() -> None:
                await asyncio.sleep(_LOGIN_SECONDS)
                log.info("Loading the models.")
                await service.warm_up()
                log.info("The models are ready.")

            print(describe_code(await service.chat.invitation()), file=sys.stderr, flush=True)
            await serve_all(service.chat, settings, _platforms(settings), warm_up)
    log.info("Stopped.")


async def serve_all(
    chat: Chat, settings: Settings, platforms: Mapping[str, Serve], warm_up: Callable[[], Awaitable[None]]
) -> None:
    """Runs until cancelled, and then drains. Raises when no platform is left, or the models cannot be loaded."""

    async def serve(name: str) -> None:
        try:
            await platforms[name](chat, settings)
        except QuothError as error:
            log.error("%s stopped. %s", name, error)
        except Exception:
            log.exception("%s stopped unexpectedly.", name)

    serving = {asyncio.create_task(serve(name)) for name in platforms}
    warming = asyncio.ensure_future(warm_up())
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


def _platforms(settings: Settings) -> dict[str, Serve]:
    platforms: dict[str, Serve] = {}
    if settings.discord_token:
        from bot.discord import client as discord_client

        platforms["Discord"] = discord_client.serve
    if settings.telegram_token:
        from bot.telegram import client as telegram_client

        platforms["Telegram"] = telegram_client.serve
    return platforms
