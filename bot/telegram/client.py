"""Connects to Telegram and polls for updates."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn

from telegram import BotCommand
from telegram.error import Conflict, InvalidToken, RetryAfter, TelegramError

from bot.chat.chat import Chat
from bot.chat.commands import COMMANDS
from bot.telegram import notices
from bot.telegram.api import OFFICIAL_URL, Api, Sleep, seconds_to_wait
from bot.telegram.dispatch import UPDATE_KINDS, Dispatcher
from engine.errors import QuothError
from engine.settings import Settings

IDLE_PAUSE = 0.1
COMMIT_PATIENCE = 1.0
LONGEST_PAUSE = 30.0

log = logging.getLogger(__name__)


async def serve(chat: Chat, settings: Settings, *, sleep: Sleep = asyncio.sleep) -> NoReturn:
    """Run until cancelled. `sleep` waits out flood control and faults."""
    async with logged_in(settings, sleep) as api:
        await _introduce(api, chat)
        await _poll(api, chat, sleep)


@asynccontextmanager
async def logged_in(settings: Settings, sleep: Sleep = asyncio.sleep) -> AsyncIterator[Api]:
    if not settings.telegram_token:
        raise QuothError(notices.NO_TOKEN)
    # Both libraries log addresses, which hold the token, and one logs whole messages.
    for name in ("httpx", "httpcore", "telegram"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    api = Api(settings.telegram_token, (settings.telegram_api_url or OFFICIAL_URL).rstrip("/"), sleep)
    try:
        await _log_in(api)
        yield api
    finally:
        await api.shutdown()


async def _log_in(api: Api) -> None:
    try:
        return await api.initialize()
    except InvalidToken:
        fault = notices.BAD_TOKEN
    except TelegramError as error:
        fault = notices.unreachable(error.message)
    except (KeyError, TypeError, AttributeError):
        fault = notices.unreachable("the answer was not the Bot API's")
    # Raised out here so that it is not chained to the library's error, which holds the token.
    raise QuothError(fault)


async def _introduce(api: Api, chat: Chat) -> None:
    menu = [BotCommand(command.name, command.description) for command in COMMANDS]
    for outcome in await asyncio.gather(api.delete_webhook(), api.set_my_commands(menu), return_exceptions=True):
        if isinstance(outcome, Exception):
            log.warning("Telegram refused a step of start-up: %s", outcome)
    print(notices.online(api.username, await chat.invitation()), file=sys.stderr, flush=True)


async def _poll(api: Api, chat: Chat, sleep: Sleep) -> NoReturn:
    """A higher offset makes Telegram drop an update, so the offset never passes one that is not committed."""
    dispatcher = Dispatcher(api, chat)
    offset = 0
    handlers: set[asyncio.Task[None]] = set()
    taken: dict[int, asyncio.Event] = {}

    def start(work: Coroutine[Any, Any, None]) -> None:
        handlers.add(handler := asyncio.create_task(work))
        handler.add_done_callback(handlers.discard)

    try:
        for request in await chat.unanswered("telegram"):
            start(dispatcher.resume(request))
        while True:
            for update in await _next_updates(api, offset, sleep):
                if (key := update["update_id"]) not in taken:
                    taken[key] = asyncio.Event()
                    start(dispatcher.handle(update, taken[key].set))
            # One slow update holds up no other chat: the next poll brings it again, with whatever is newer.
            with suppress(TimeoutError):
                async with asyncio.timeout(COMMIT_PATIENCE):
                    for key in list(taken):
                        await taken[key].wait()
                        del taken[key]
                        offset = key + 1
    finally:
        for handler in handlers:
            handler.cancel()
        await asyncio.gather(*handlers, return_exceptions=True)


async def _next_updates(api: Api, offset: int, sleep: Sleep) -> list[dict[str, Any]]:
    pause = 1.0
    while True:
        try:
            if updates := await api.poll(offset, UPDATE_KINDS):
                return updates
        except InvalidToken:
            break
        except RetryAfter as error:
            await sleep(seconds_to_wait(error))
        except TelegramError as error:
            fault = notices.CONFLICT if isinstance(error, Conflict) else notices.unreachable(error.message)
            log.warning("%s Trying again in %.0f s.", fault, pause)
            await sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
        else:
            pause = 1.0
            # Some servers answer at once, where Telegram would wait.
            await asyncio.sleep(IDLE_PAUSE)
    raise QuothError(notices.BAD_TOKEN)
