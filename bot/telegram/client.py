"""Connects to Telegram and polls for updates unless there is a webhook."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn

from telegram import BotCommand
from telegram.error import Conflict, InvalidToken, RetryAfter, TelegramError

from bot.chat.chat import Chat
from bot.chat.commands import COMMANDS
from bot.telegram import notices
from bot.telegram.api import OFFICIAL_URL, Api, Sleep, seconds_to_wait
from bot.telegram.dispatch import UPDATE_KINDS
from bot.telegram.intake import Intake
from bot.telegram.webhook import Webhook, webhook_url
from engine.errors import QuothError
from engine.settings import Settings

IDLE_PAUSE = 0.1
COMMIT_PATIENCE = 1.0
LONGEST_PAUSE = 30.0

log = logging.getLogger(__name__)


async def serve(
    chat: Chat, settings: Settings, *, sleep: Sleep = asyncio.sleep, connected: Callable[[bool], None] = lambda _: None
) -> NoReturn:
    """Run until cancelled. `sleep` waits out flood control and faults."""
    url = webhook_url(settings)
    async with logged_in(settings, sleep) as api:
        await _introduce(api, chat)
        intake = Intake(api, chat)
        async with intake.running():
            if url:
                await Webhook(api, intake, url).serve(settings.telegram_webhook_port, sleep, connected)
            await _Poller(api, sleep, connected).serve(intake)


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
    try:
        await api.set_my_commands(menu)
    except TelegramError as error:
        log.warning("Telegram did not take my commands, so restart me later to try again: %s", error)
    print(notices.online(api.username, await chat.invitation()), file=sys.stderr, flush=True)


class _Poller:
    def __init__(self, api: Api, sleep: Sleep, connected: Callable[[bool], None]) -> None:
        self._api = api
        self._sleep = sleep
        self._connected = connected
        self._has_removed_webhook = False

    async def serve(self, intake: Intake) -> NoReturn:
        """A higher offset makes Telegram drop an update, so the offset never passes one that is not committed."""
        offset = 0
        await self._remove_webhook()
        self._connected(True)
        while True:
            for update in await self._next_updates(offset):
                intake.take(update)
            # One slow update holds up no other chat: the next poll brings it again, with whatever is newer.
            with suppress(TimeoutError):
                async with asyncio.timeout(COMMIT_PATIENCE):
                    for key, committed in list(intake.unconfirmed.items()):
                        await committed.wait()
                        intake.confirm(key)
                        offset = key + 1

    async def _remove_webhook(self) -> None:
        """Only once: a webhook that appears later is another program's."""
        if not self._has_removed_webhook:
            with suppress(TelegramError):
                self._has_removed_webhook = await self._api.delete_webhook()

    async def _next_updates(self, offset: int) -> list[dict[str, Any]]:
        pause = 1.0
        while True:
            try:
                updates = await self._api.poll(offset, UPDATE_KINDS)
            except InvalidToken:
                break
            except RetryAfter as error:
                await self._sleep(seconds_to_wait(error))
            except TelegramError as error:
                self._connected(False)
                fault = notices.CONFLICT if isinstance(error, Conflict) else notices.unreachable(error.message)
                log.warning("%s Trying again in %.0f s.", fault, pause)
                await self._sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)
                await self._remove_webhook()
            else:
                self._connected(True)
                if updates:
                    return updates
                pause = 1.0
                # Some servers answer at once, where Telegram would wait.
                await asyncio.sleep(IDLE_PAUSE)
        raise QuothError(notices.BAD_TOKEN)
