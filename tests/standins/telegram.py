"""A Telegram Bot API server on loopback.

async with TelegramStandIn() as telegram:
    ...  # Start the bot, here or in a subprocess, with `telegram.environment`.
    chat = telegram.direct()
    chat.say("/help")
    print((await chat.wait_for_reply()).text)
"""

import asyncio
import copy
import json
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count

from aiohttp import ClientSession, web

from tests.standins import telegram_rules as rules
from tests.standins.telegram_chats import ALICE, BOB, Posted, Room
from tests.standins.telegram_rules import Refusal, require

TOKEN = "4242424242:stand-in-token_for-loopback-tests00"
ESSENTIAL = {"getMe", "getUpdates", "sendMessage", "editMessageText"}
VERBATIM = {"text", "caption", "action", "file_id", "callback_query_id", "inline_query_id", "parse_mode"}
DROP = object()
"""A fault: the connection is cut with no answer."""


class TelegramStandIn:
    def __init__(self, *, privacy=False, minimal=False):
        """A `minimal` server sends only the fields that it must, and knows only the essential methods."""
        self.token = TOKEN
        self.privacy = privacy
        self.minimal = minimal
        self.bot = {"id": 4242424242, "is_bot": True, "first_name": "Quoth", "username": "quoth_test_bot"}
        self.webhook = False
        self.webhook_secret = self.webhook_error = None
        self.flood = rules.FloodControl()
        self.rooms = {}
        self.commands = []
        self._calls = []
        self._faults = defaultdict(list)
        self._updates = []
        self._allowed = None
        self._files = {}
        self._answers = {}
        self._ids = count(1)
        self._polls = 0
        self._changed = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=50 * 10**6)
        app.router.add_post("/bot{token}/{method}", self._handle)
        app.router.add_get("/file/bot{token}/documents/{file}", self._download)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.environment = {"TELEGRAM_TOKEN": self.token, "QUOTH_TELEGRAM_API_URL": self.url, "no_proxy": "127.0.0.1"}
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def direct(self, user=ALICE):
        chat = {"id": user["id"], "type": "private", "first_name": user["first_name"]}
        return self.rooms.setdefault(user["id"], Room(self, chat, {user["id"]: {"status": "member", "user": user}}))

    def group(self, title="Book club", *, kind="supergroup"):
        """Alice owns it; Bob and the bot are members."""
        chat = {"id": -next(self._ids) - (10**12 if kind == "supergroup" else 0), "type": kind, "title": title}
        members = {user["id"]: {"status": "member", "user": user} for user in (BOB, self.bot)}
        members[ALICE["id"]] = {"status": "creator", "user": ALICE, "is_anonymous": False}
        return self.rooms.setdefault(chat["id"], Room(self, chat, members))

    def upgrade(self, old, *, announce=True):
        """Turn a group into a supergroup, which has a new id."""
        new = self.group(old.chat["title"])
        old.refusal = Refusal(400, "group chat was upgraded to a supergroup chat", migrate_to_chat_id=new.id)
        if announce:
            old.say(migrate_to_chat_id=new.id)
            new.say(migrate_from_chat_id=old.id)
        return new

    async def inline(self, text, *, by=ALICE, timeout=10):
        """Type an inline query. Returns the parameters of the bot's answer."""
        return await self.query("inline_query", {"from": by, "query": text[:256], "offset": ""}, timeout)

    def fail(self, method, *faults):
        """The next calls of `method` meet these in turn: a `Refusal`, a raw response, `DROP`, or None for no fault."""
        self._faults[method] += faults

    def called(self, method=None, chat_id=None):
        """The parameters of each matching call so far, refused or not."""
        return [p for name, p in self._calls if method in (None, name) and chat_id in (None, p.get("chat_id"))]

    async def until(self, condition, timeout=10):
        """Wait for a condition on this server's state, and return its value."""
        async with asyncio.timeout(timeout):
            while not (value := condition()):
                await self._changed.wait()
        return value

    async def wait_until_polled(self, timeout=10):
        await self.until(lambda: self.called("getUpdates"), timeout)

    async def post_updates(self):
        """Post the waiting updates to the webhook, as far as it takes them. Returns the statuses."""
        assert self.webhook.startswith("http://127.0.0.1:")
        statuses, headers = [], {"X-Telegram-Bot-Api-Secret-Token": self.webhook_secret}
        async with ClientSession() as session:
            while self._updates and statuses[-1:] in ([], [200]):
                async with session.post(self.webhook, json=self._updates[0], headers=headers) as response:
                    statuses.append(response.status)
                if response.status == 200:
                    del self._updates[0]
        return statuses

    def push(self, kind, payload):
        if not self._allowed or kind in self._allowed:
            self._updates.append({"update_id": next(self._ids), kind: copy.deepcopy(payload)})
            self._notify()

    async def query(self, kind, payload, timeout):
        query_id = str(next(self._ids))
        self._answers[query_id] = None
        self.push(kind, {"id": query_id, **payload})
        return await self.until(lambda: self._answers[query_id], timeout)

    def store_file(self, name, content):
        file_id = f"file{next(self._ids)}"
        self._files[file_id] = content
        details = {"file_name": name, "file_size": len(content)} if name else {}
        return {"file_id": file_id, "file_unique_id": file_id, **details}

    def _notify(self):
        self._changed.set()
        self._changed = asyncio.Event()

    async def _handle(self, request):
        method = request.match_info["method"]
        parameters = {name: _decode(name, value) for name, value in (await request.post()).items()}
        self._calls.append((method, parameters))
        self._notify()
        try:
            if request.match_info["token"] != self.token:
                raise Refusal(401, "Unauthorized")
            if not hasattr(self, f"_api_{method}") or (self.minimal and method not in ESSENTIAL):
                raise Refusal(404, "Not Found")
            if "chat_id" in parameters:
                require(parameters["chat_id"] in self.rooms, "chat not found")
                self.flood.check(method, parameters["chat_id"])
            fault = self._faults[method].pop(0) if self._faults[method] else None
            if fault is DROP:
                request.transport.abort()
                return web.Response()
            if isinstance(fault, web.Response):
                return fault
            if refusal := fault or ("chat_id" in parameters and self.rooms[parameters["chat_id"]].refusal):
                raise refusal
            return web.json_response({"ok": True, "result": await getattr(self, f"_api_{method}")(**parameters)})
        except Refusal as refusal:
            if refusal.status == 429:
                self.flood.hold(parameters.get("chat_id"), refusal.body["parameters"]["retry_after"])
            return web.json_response(refusal.body, status=refusal.status)
        finally:
            self._notify()

    async def _download(self, request):
        if request.match_info["token"] != self.token or request.match_info["file"] not in self._files:
            return web.json_response(Refusal(404, "Not Found").body, status=404)
        return web.Response(body=self._files[request.match_info["file"]])

    async def _api_getMe(self):
        return self.bot if self.minimal else {**self.bot, "can_read_all_group_messages": not self.privacy}

    async def _api_deleteWebhook(self, drop_pending_updates=False):
        self.webhook = False
        if drop_pending_updates:
            self._updates.clear()
        return True

    async def _api_setWebhook(self, url, secret_token=None, allowed_updates=None):
        self.webhook, self.webhook_secret, self._allowed = url, secret_token, allowed_updates
        return True

    async def _api_getWebhookInfo(self):
        info = {"url": self.webhook or "", "has_custom_certificate": False, "pending_update_count": len(self._updates)}
        error = {"last_error_date": int(time.time()), "last_error_message": self.webhook_error}
        return info | error if self.webhook_error else info

    async def _api_setMyCommands(self, commands):
        rules.check_commands(commands)
        self.commands = commands
        return True

    async def _api_getUpdates(self, offset=0, timeout=0, limit=100, allowed_updates=None):
        if self.webhook:
            raise Refusal(409, "can't use getUpdates method while webhook is active")
        self._allowed = self._allowed if allowed_updates is None else allowed_updates
        self._updates = [update for update in self._updates if update["update_id"] >= offset]
        self._polls = poll = self._polls + 1
        with suppress(TimeoutError):
            await self.until(lambda: self._updates or self._polls != poll, timeout)
        if self._polls != poll:
            raise Refusal(409, "terminated by other getUpdates request")
        return self._updates[: min(limit, 100)]

    async def _api_getChatMember(self, chat_id, user_id):
        absent = {"status": "left", "user": {"id": user_id, "is_bot": False, "first_name": "Someone"}}
        return self.rooms[chat_id].members.get(user_id, absent)

    async def _api_getFile(self, file_id):
        require(file_id in self._files, "invalid file_id")
        require(len(self._files[file_id]) <= rules.DOWNLOAD_LIMIT, "file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"}

    async def _api_sendChatAction(self, chat_id, action, message_thread_id=None):
        require(message_thread_id in {None, *self.rooms[chat_id].topics}, "message thread not found")
        return True

    async def _api_sendMessage(self, chat_id, text="", **options):
        return self._post(self.rooms[chat_id], text, **options)

    async def _api_sendPhoto(self, chat_id, photo, caption="", caption_entities=(), **options):
        require(photo.startswith(b"\x89PNG"), "IMAGE_PROCESS_FAILED")
        return self._post(self.rooms[chat_id], caption, entities=caption_entities, photo=photo, **options)

    async def _api_sendDocument(self, chat_id, document, caption="", caption_entities=(), **options):
        rules.check_text(caption, caption_entities, caption=True)
        payload = self._post(self.rooms[chat_id], caption, entities=caption_entities, **options)
        self.rooms[chat_id].posts[-1].document = document
        return payload

    async def _api_editMessageText(self, chat_id, message_id, text="", **options):
        post = self._editable(chat_id, message_id)
        require(not post.photo, "there is no text in the message to edit")
        return _write(post, text, **options)

    async def _api_editMessageMedia(self, chat_id, message_id, media, reply_markup=None, **files):
        photo = files[media["media"].removeprefix("attach://")]
        post = self._editable(chat_id, message_id)
        return _write(post, media.get("caption", ""), media.get("caption_entities", ()), reply_markup, photo=photo)

    async def _api_answerCallbackQuery(self, callback_query_id, **answer):
        require(len(answer.get("text", "")) <= 200, "MESSAGE_TOO_LONG")
        return self._answer(callback_query_id, answer)

    async def _api_answerInlineQuery(self, inline_query_id, **answer):
        rules.check_results(answer["results"])
        return self._answer(inline_query_id, answer)

    def _answer(self, query_id, answer):
        require(self._answers.get(query_id, "unknown") is None, "query is too old or query ID is invalid")
        self._answers[query_id] = {"id": query_id, **answer}
        return True

    def _post(self, room, text, message_thread_id=None, reply_parameters=None, **content):
        require(message_thread_id in {None, *room.topics}, "message thread not found")
        target = reply_parameters and room.messages.get(reply_parameters["message_id"])
        if reply_parameters and not reply_parameters.get("allow_sending_without_reply"):
            require(target, "message to be replied not found")
        post = Posted({})
        written = _write(post, text, **content)
        post.payload = room.new_message(self.bot, message_thread_id, target, **written)
        room.posts.append(post)
        return post.payload

    def _editable(self, chat_id, message_id):
        room = self.rooms[chat_id]
        require(message_id in room.messages, "message to edit not found")
        post = next((post for post in room.posts if post.payload["message_id"] == message_id), None)
        require(post, "message can't be edited")
        return post


def _write(post, text, entities=(), reply_markup=None, link_preview_options=None, photo=None, parse_mode=None):
    require(not parse_mode, "can't parse entities: this server takes entities, not markup")
    rules.check_text(text, entities, caption=bool(photo))
    content = text, list(entities[:100]), rules.check_buttons(reply_markup), photo
    require(content != (post.text, post.entities, post.buttons, post.photo), "message is not modified")
    post.text, post.entities, post.buttons, post.photo = content
    post.previews = not (photo or (link_preview_options or {}).get("is_disabled"))
    post.versions.append(text)
    post.payload["caption" if photo else "text"] = text
    return post.payload


def _decode(name, value):
    """Requests are forms, with numbers and nested values as JSON."""
    if isinstance(value, web.FileField):
        with value.file:
            return value.file.read()
    return value if name in VERBATIM or name in ("url", "secret_token") else json.loads(value)
