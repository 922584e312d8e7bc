"""The Bot API, with flood control and retries under every call."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from http import HTTPStatus
from typing import Any, cast

from telegram import Bot
from telegram.error import BadRequest, NetworkError, RetryAfter, TelegramError
from telegram.request import HTTPXRequest

from bot.chat.outages import outlast

OFFICIAL_URL = "https://api.telegram.org"
POLL_SECONDS = 25
RECENT_FAULT_SECONDS = 300

_NEVER_REPEATED = ("getMe", "getUpdates", "deleteWebhook", "setMyCommands", "sendChatAction")
_KEPT_STATUSES = (401, 403, 404, 408, 409, 429)

Sleep = Callable[[float], Awaitable[None]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Standing:
    """Where someone stands in a chat."""

    member: bool = False
    admin: bool = False
    anonymous: bool = False


@dataclass(frozen=True)
class WebhookState:
    url: str
    """Empty when there is no webhook."""
    fault: str | None
    """Why updates are waiting, if a delivery has failed lately."""


class _Request(HTTPXRequest):
    async def do_request(self, *args: Any, **kwargs: Any) -> tuple[int, bytes]:
        """The library takes a refusal that it does not know, such as 413, for a fault of the network."""
        status, body = await super().do_request(*args, **kwargs)
        return HTTPStatus.BAD_REQUEST if status // 100 == 4 and status not in _KEPT_STATUSES else status, body


class Api(Bot):
    """Builds on `Bot._post` and `Bot._do_post`, as the library's own `ExtBot` does; its version is pinned."""

    def __init__(self, token: str, url: str, sleep: Sleep) -> None:
        # A send that times out may have landed, and its repeat is a duplicate, so wait longer than the library's 5 s.
        request = _Request(connect_timeout=10, read_timeout=30, write_timeout=30, pool_timeout=30)
        super().__init__(token, f"{url}/bot", f"{url}/file/bot", request=request, get_updates_request=request)
        self._sleep = sleep
        self._holds: dict[int, asyncio.Future[None]] = {}

    async def poll(self, offset: int, kinds: Sequence[str]) -> list[dict[str, Any]]:
        """Unparsed updates: `get_updates` fails a whole batch, again and again, for one that it cannot parse."""
        data = {"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": kinds}
        return cast(list[dict[str, Any]], await self._post("getUpdates", data, read_timeout=POLL_SECONDS + 10))

    async def standing(self, chat_id: int, user_id: int) -> Standing:
        """An outsider's, if Telegram will not say. Unlike `get_chat_member`, it needs no full list of rights."""
        try:
            member = await self._post("getChatMember", {"chat_id": chat_id, "user_id": user_id})
        except TelegramError as error:
            log.info("Telegram would not say who is in chat %d: %s", chat_id, error)
            return Standing()
        if not isinstance(member, dict):
            return Standing()
        admin = member.get("status") in ("creator", "administrator")
        present = admin or member.get("status") == "member" or bool(member.get("is_member"))
        return Standing(member=present, admin=admin, anonymous=bool(member.get("is_anonymous")))

    async def webhook_state(self) -> WebhookState:
        """Telegram goes on reporting its last error long after deliveries have recovered."""
        info = await self.get_webhook_info()
        is_recent = info.last_error_date and time.time() - info.last_error_date.timestamp() < RECENT_FAULT_SECONDS
        return WebhookState(info.url, info.last_error_message if is_recent and info.pending_update_count else None)

    async def shutdown(self) -> None:
        for hold in self._holds.values():
            hold.cancel()
        await super().shutdown()

    async def _do_post(self, endpoint: str, data: dict[str, Any], **timeouts: Any) -> Any:
        call = partial(self._when_allowed, endpoint, data, **timeouts)
        if endpoint in _NEVER_REPEATED:
            return await call()
        return await outlast(call, _is_passing, sleep=self._sleep, brief=not endpoint.startswith(("send", "edit")))

    async def _when_allowed(self, endpoint: str, data: dict[str, Any], **timeouts: Any) -> Any:
        chat_id = data.get("chat_id")
        while True:
            while chat_id is not None and (hold := self._holds.get(chat_id)) and not hold.done():
                await asyncio.shield(hold)
            try:
                return await super()._do_post(endpoint, data, **timeouts)
            except TelegramError as error:
                # A proxy's error page may repeat the address that was asked for.
                error.message = error.message.replace(self.token, "<token>")
                if chat_id is None or not isinstance(error, RetryAfter):
                    raise
                self._hold(chat_id, seconds_to_wait(error))

    def _hold(self, chat_id: int, seconds: float) -> None:
        log.warning("Telegram's flood control holds chat %d for %.0f s.", chat_id, seconds)
        self._holds = {key: hold for key, hold in self._holds.items() if not hold.done()}
        self._holds[chat_id] = asyncio.ensure_future(self._sleep(seconds))


def seconds_to_wait(error: RetryAfter) -> float:
    wait = error.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait


def _is_passing(error: Exception) -> bool:
    # To the library, a BadRequest is a kind of NetworkError.
    return isinstance(error, NetworkError) and not isinstance(error, BadRequest)
