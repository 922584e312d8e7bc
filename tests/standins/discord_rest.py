"""The stand-in's REST API, with Discord's limits and errors."""

import json
import re
import time
from collections import defaultdict, deque
from dataclasses import dataclass

from aiohttp import web

from tests.standins import discord_world as world
from tests.standins.discord_world import BOT, EPHEMERAL, Message

PREFIX = "/api/v10"
DROP = 0
"""A status for `Rest.fail`: the connection is cut with no answer."""
_WRITES, _WINDOW_SECONDS = 5, 5
_ACKNOWLEDGE_SECONDS, _TOKEN_SECONDS = 3, 15 * 60


class Refusal(Exception):
    def __init__(self, status, code=0, message="Refused", **fields):
        self.status, self.body = status, {"code": code, "message": message, **fields}


@dataclass
class Call:
    method: str
    path: str
    body: object
    status: int | None = None
    code: int | None = None


@dataclass
class _Fault:
    pattern: str
    refusal: Refusal
    times: int
    lands: bool


class Rest:
    def __init__(self, gateway, guilds, channels):
        self.messages, self.interactions, self.commands = {}, {}, {}
        self.calls = []
        self._gateway, self._guilds, self._channels = gateway, guilds, channels
        self._faults, self._nonces, self._writes = [], {}, defaultdict(deque)

    def fail(self, pattern, status, code=0, *, times=1, lands=False, **fields):
        """Refuse the next calls whose "METHOD path" matches. With `lands`, they take effect all the same."""
        self._faults.append(_Fault(pattern, Refusal(status, code, **fields), times, lands))

    def application(self):
        app = web.Application(middlewares=[self._answer], client_max_size=25 * 2**20)
        hook, message = "/webhooks/{app}/{token}", "/messages/{message}"
        for method, path, handler in [
            ("GET", "/users/@me", self._me),
            ("GET", "/users/@me/guilds", self._servers),
            ("GET", "/oauth2/applications/@me", self._application),
            ("PUT", "/applications/{app}/commands", self._register),
            ("GET", "/guilds/{guild}/members/{user}", self._member),
            ("POST", "/channels/{channel}/typing", self._typing),
            ("POST", "/channels/{channel}/messages", self._send),
            ("GET", "/channels/{channel}/messages", self._history),
            ("GET", "/channels/{channel}/messages/pins", self._pins),
            ("POST", "/channels/{channel}" + message + "/threads", self._open_thread),
            ("GET", "/channels/{channel}" + message, self._fetch),
            ("PATCH", "/channels/{channel}" + message, self._edit),
            ("POST", "/interactions/{id}/{token}/callback", self._acknowledge),
            ("POST", hook, self._follow_up),
            ("PATCH", hook + message, self._edit_response),
            ("DELETE", hook + message, self._delete_response),
        ]:
            app.router.add_route(method, path, handler)
        return app

    @web.middleware
    async def _answer(self, request, handler):
        call = Call(request.method, request.path.removeprefix(PREFIX), await _body(request))
        self.calls.append(call)
        try:
            await self._apply_faults(call, lambda: handler(request, call.body))
            by_token = call.path.startswith(("/webhooks/", "/interactions/"))
            if not by_token and request.headers.get("Authorization") != f"Bot {world.TOKEN}":
                raise Refusal(401, 0, "401: Unauthorized")
            if request.match_info.http_exception:
                raise Refusal(404, 0, "404: Not Found")
            body = await handler(request, call.body)
            call.status = 204 if body is None else 200
        except Refusal as refusal:
            call.status, call.code, body = refusal.status, refusal.body["code"], refusal.body
        if call.status == DROP:
            request.transport.abort()
            return web.Response()
        if body is None:
            return web.Response(status=204)
        # discord.py reads JSON only under this exact type, and retries a 429 only when it has a Via header.
        headers = {"Content-Type": "application/json", "Via": "1.1 stand-in"}
        return web.Response(status=call.status, body=json.dumps(body).encode(), headers=headers)

    async def _apply_faults(self, call, take_effect):
        for fault in self._faults:
            if fault.times and re.search(fault.pattern, f"{call.method} {call.path}"):
                fault.times -= 1
                if fault.lands:
                    await take_effect()
                raise fault.refusal

    async def _me(self, request, body):
        return BOT.payload()

    async def _servers(self, request, body):
        later = [guild for guild in self._guilds.values() if int(guild.id) > int(request.query.get("after", 0))]
        later.sort(key=lambda guild: int(guild.id))
        return [{"id": guild.id, "name": guild.name} for guild in later[: int(request.query["limit"])]]

    async def _application(self, request, body):
        return {
            "id": BOT.id,
            "name": BOT.name,
            "description": "",
            "icon": None,
            "bot_public": True,
            "bot_require_code_grant": False,
            "owner": world.MODERATOR.payload(),
            "verify_key": "",
        }

    async def _register(self, request, body):
        _require(len(body) <= 100)
        for command in body:
            _check_command(command)
        self.commands = {each["name"]: each | {"id": world.snowflake(), "application_id": BOT.id} for each in body}
        return list(self.commands.values())

    async def _member(self, request, body):
        guild = self._guilds[request.match_info["guild"]]
        for user in guild.members:
            if user.id == request.match_info["user"]:
                return guild.member(user)
        raise Refusal(404, 10007, "Unknown Member")

    async def _typing(self, request, body):
        self._channel(request, needs=world.SEND_MESSAGES)

    async def _send(self, request, body):
        channel = self._channel(request, needs=world.SEND_MESSAGES | (world.ATTACH_FILES if "files" in body else 0))
        nonce = body.get("nonce", "")
        _require(len(nonce) <= 25)
        if body.get("enforce_nonce") and nonce in self._nonces:
            return self._nonces[nonce].payload()
        message = Message(channel, BOT)
        if reference := body.get("message_reference"):
            if channel.bot_lacks & world.READ_HISTORY:
                raise Refusal(400, 160002, "Cannot reply without permission to read message history")
            target = self.messages[str(reference["message_id"])]
            _require(not (target.deleted and reference.get("fail_if_not_exists", True)))
            message.reply_to = None if target.deleted else target
        self._limit_rate(request)
        payload = await self._write(message, body)
        self._nonces[nonce] = message
        return payload

    async def _fetch(self, request, body):
        return self._channel_message(request, needs=world.READ_HISTORY).payload()

    async def _history(self, request, body):
        before = int(request.query.get("before", 2**64))
        older = [each.payload() for each in self._newest_first(request) if int(each.id) < before]
        return older[: int(request.query["limit"])]

    async def _pins(self, request, body):
        pinned = [each.payload() for each in self._newest_first(request) if each.pinned]
        return {
            "items": [{"pinned_at": "2026-01-01T00:00:00+00:00", "message": each} for each in pinned],
            "has_more": False,
        }

    async def _open_thread(self, request, body):
        message = self._channel_message(request, needs=world.CREATE_THREADS)
        _require(1 <= len(body["name"]) <= 100 and message.channel.type == world.TEXT)
        if message.id in self._channels:
            raise Refusal(400, 160004, "A thread has already been created for this message")
        parent = message.channel
        thread = world.Channel(body["name"], parent.guild, world.PUBLIC_THREAD, message.id, parent, BOT)
        self._channels[thread.id] = thread
        await self._gateway.dispatch("THREAD_CREATE", thread.payload())
        return thread.payload()

    def _newest_first(self, request):
        channel = self._channel(request, needs=world.READ_HISTORY)
        here = [each for each in self.messages.values() if each.channel is channel]
        return [each for each in reversed(here) if not (each.deleted or each.ephemeral)]

    async def _edit(self, request, body):
        message = self._channel_message(request, needs=0)
        self._limit_rate(request)
        return await self._write(message, body)

    async def _acknowledge(self, request, body):
        interaction = self.interactions[request.match_info["token"]]
        if interaction.callback:
            raise Refusal(400, 40060, "Interaction has already been acknowledged")
        if interaction.age > _ACKNOWLEDGE_SECONDS:
            raise Refusal(404, 10062, "Unknown interaction")
        _require(body["type"] == 5 or (body["type"] == 6 and interaction.original))
        interaction.callback = body["type"]
        if body["type"] == 5:
            flags = body.get("data", {}).get("flags", 0) & EPHEMERAL
            interaction.original = Message(interaction.channel, BOT, flags=flags, loading=True)
            self.messages[interaction.original.id] = interaction.original
        return {"interaction": {"id": interaction.id, "type": body["type"]}}

    async def _follow_up(self, request, body):
        interaction = self._interaction(request)
        if interaction.original.loading and not interaction.original.deleted:
            return await self._write(interaction.original, body)
        return await self._write(Message(interaction.channel, BOT, flags=body.get("flags", 0) & EPHEMERAL), body)

    async def _edit_response(self, request, body):
        return await self._write(self._response(request), body)

    async def _delete_response(self, request, body):
        self._response(request).deleted = True

    async def _write(self, message, body):
        _check_message(body)
        message.content, message.loading = body.get("content") or "", False
        message.versions.append(message.content)
        message.flags |= body.get("flags", 0) & world.SUPPRESS_EMBEDS
        message.components = body.get("components", message.components)
        if "attachments" in body:
            message.files = body.get("files", {})
        event = "MESSAGE_UPDATE" if message.id in self.messages else "MESSAGE_CREATE"
        self.messages[message.id] = message
        await self._gateway.announce(event, message)
        return message.payload()

    def _channel(self, request, *, needs):
        channel = self._channels.get(request.match_info["channel"])
        if not channel:
            raise Refusal(404, 10003, "Unknown Channel")
        if channel.bot_lacks & world.VIEW_CHANNEL:
            raise Refusal(403, 50001, "Missing Access")
        if channel.bot_lacks & needs:
            raise Refusal(403, 50013, "Missing Permissions")
        return channel

    def _channel_message(self, request, *, needs):
        channel, message = self._channel(request, needs=needs), self.messages.get(request.match_info["message"])
        return _existing(message if message and message.channel is channel and not message.ephemeral else None)

    def _interaction(self, request):
        interaction = self.interactions[request.match_info["token"]]
        if not interaction.callback:
            raise Refusal(404, 10015, "Unknown Webhook")
        if interaction.age > _TOKEN_SECONDS:
            raise Refusal(401, 50027, "Invalid Webhook Token")
        return interaction

    def _response(self, request):
        interaction, key = self._interaction(request), request.match_info["message"]
        return _existing(interaction.original if key == "@original" else self.messages.get(key))

    def _limit_rate(self, request):
        writes, now = self._writes[request.method, request.match_info["channel"]], time.monotonic()
        while writes and writes[0] <= now - _WINDOW_SECONDS:
            writes.popleft()
        if len(writes) >= _WRITES:
            raise Refusal(429, 0, "You are being rate limited.", retry_after=writes[0] + _WINDOW_SECONDS - now)
        writes.append(now)


async def _body(request):
    if request.content_type != "multipart/form-data":
        return await request.json() if request.can_read_body else None
    form = await request.post()
    files = {}
    for part in form.values():
        if isinstance(part, web.FileField):
            with part.file:
                files[part.filename] = part.file.read()
    return json.loads(form["payload_json"]) | {"files": files}


def _existing(message):
    if not message or message.deleted:
        raise Refusal(404, 10008, "Unknown Message")
    return message


def _require(condition):
    if not condition:
        raise Refusal(400, 50035, "Invalid Form Body")


def _check_message(body):
    content, files, rows = body.get("content") or "", body.get("files", {}), body.get("components", [])
    buttons = [button for row in rows for button in row["components"]]
    if not (content.strip() or files):
        raise Refusal(400, 50006, "Cannot send an empty message")
    if any(len(file) > 10 * 2**20 for file in files.values()):
        raise Refusal(413, 40005, "Request entity too large")
    _require(len(content) <= 2000 and len(files) <= 10)
    _require(len(rows) <= 5 and all(len(row["components"]) <= 5 for row in rows))
    _require(all(len(button["label"]) <= 80 and 1 <= len(button["custom_id"]) <= 100 for button in buttons))
    _require(len({button["custom_id"] for button in buttons}) == len(buttons))


def _check_command(command):
    options = command.get("options", [])
    if command["type"] != 1:
        _require(1 <= len(command["name"]) <= 32 and not command.get("description") and not options)
        return
    for named in (command, *options):
        _require(re.fullmatch(r"[a-z0-9_-]{1,32}", named["name"]) and 1 <= len(named["description"]) <= 100)
    required = [option.get("required", False) for option in options]
    _require(len(options) <= 25 and required == sorted(required, reverse=True))
