"""Takes the updates that Telegram posts, through the operator's HTTPS proxy."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn
from urllib.parse import urlsplit

from aiohttp import web
from telegram.error import BadRequest, InvalidToken, RetryAfter, TelegramError

from bot.loopback import listening
from bot.telegram import notices
from bot.telegram.api import Api, Sleep, seconds_to_wait
from bot.telegram.dispatch import UPDATE_KINDS
from bot.telegram.intake import Intake
from engine.errors import QuothError
from engine.settings import Settings

SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
COMMIT_PATIENCE = 20.0
CHECK_SECONDS = 60.0
RETRY_SECONDS = 5.0

log = logging.getLogger(__name__)


def webhook_url(settings: Settings) -> str | None:
    """Only a self-hosted Bot API server posts over plain HTTP."""
    if (url := settings.telegram_webhook_url) is None:
        return None
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and settings.telegram_api_url)):
            return url
    raise QuothError(notices.BAD_WEBHOOK_URL)


class Webhook:
    """It stays registered when the bot stops, so Telegram holds the updates until the next start."""

    def __init__(self, api: Api, intake: Intake, url: str) -> None:
        self._api = api
        self._intake = intake
        self._url = url
        self._secret = secrets.token_urlsafe(32)
        self._registered = False

    async def serve(self, port: int, sleep: Sleep, connected: Callable[[bool], None]) -> NoReturn:
        async with listening([web.post("/{path:.*}", self._receive)], port, "QUOTH_TELEGRAM_WEBHOOK_PORT"):
            while True:
                try:
                    connected(await self._check() if self._registered else await self._register())
                except InvalidToken:
                    fault = notices.BAD_TOKEN
                    break
                except BadRequest as error:
                    fault = notices.webhook_refused(error.message)
                    break
                except RetryAfter as error:
                    await sleep(seconds_to_wait(error))
                except TelegramError as error:
                    connected(False)
                    log.warning("%s Trying again in %.0f s.", notices.unreachable(error.message), RETRY_SECONDS)
                    await sleep(RETRY_SECONDS)
                else:
                    await asyncio.sleep(CHECK_SECONDS)
        # Raised out here so that it is not chained to the library's error, which may hold the token.
        raise QuothError(fault)

    async def _register(self) -> bool:
        await self._api.set_webhook(self._url, allowed_updates=UPDATE_KINDS, secret_token=self._secret)
        self._registered = True
        return True

    async def _check(self) -> bool:
        """Nothing else tells a broken proxy from a quiet day."""
        state = await self._api.webhook_state()
        if state.url != self._url:
            log.warning(notices.CONFLICT)
            return await self._register()
        if state.fault:
            log.warning("%s", notices.webhook_failing(state.fault))
        return not state.fault

    async def _receive(self, request: web.Request) -> web.Response:
        """Telegram drops an update that gets a 200, and posts it again after any other answer."""
        if not secrets.compare_digest(
            request.headers.get(SECRET_HEADER, "").encode(errors="replace"), self._secret.encode()
        ):
            raise web.HTTPForbidden
        try:
            update = await request.json()
        except (ValueError, LookupError, RecursionError):
            raise web.HTTPBadRequest from None
        if not (isinstance(update, dict) and isinstance(update.get("update_id"), int)):
            raise web.HTTPBadRequest
        try:
            async with asyncio.timeout(COMMIT_PATIENCE):
                await self._intake.take(update).wait()
        except TimeoutError:
            raise web.HTTPServiceUnavailable from None
        self._intake.confirm(update["update_id"])
        return web.Response()
