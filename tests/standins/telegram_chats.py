"""The people's side of the Telegram stand-in: what they send, and what they see."""

import asyncio
import time
from dataclasses import dataclass, field
from itertools import count

from tests.standins.telegram_rules import covered, detect, pings

ALICE = {"id": 7_000_000_001, "is_bot": False, "first_name": "Alice"}
BOB = {"id": 7_000_000_002, "is_bot": False, "first_name": "Bob"}
STRANGER = {"id": 7_000_000_003, "is_bot": False, "first_name": "Sam"}
ANONYMOUS = {"id": 1_087_968_824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}


@dataclass
class Posted:
    """A message of the bot's, as it stands after any edits."""

    payload: dict
    text: str = ""
    entities: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    photo: bytes | None = None
    document: bytes | None = None
    previews: bool = True
    versions: list = field(default_factory=list)

    @property
    def topic(self):
        return self.payload.get("message_thread_id")

    @property
    def reply_to(self):
        return self.payload.get("reply_to_message", {}).get("message_id")

    @property
    def pings(self):
        return pings(self.text, self.entities)

    def styled(self, kind):
        return [covered(self.text, entity) for entity in self.entities if entity["type"] == kind]


class Room:
    """A private chat or a group. Alice speaks unless someone else is named."""

    def __init__(self, server, chat, members):
        self.server = server
        self.chat = chat
        self.id = chat["id"]
        self.members = members
        """Each user id's `ChatMember` fields."""
        self.messages = {}
        self.posts = []
        self.topics = set()
        self.refusal = None
        """What every call on this chat gets, once the bot is blocked or the group has moved."""
        self._ids = count(1)
        self._read = 0

    def new_message(self, sender, topic=None, reply_to=None, **fields):
        message = {"message_id": next(self._ids), "date": int(time.time()), "chat": self.chat, "from": sender, **fields}
        if topic:
            message |= {"message_thread_id": topic, "is_topic_message": True}
            reply_to = reply_to or self.messages[topic]
        elif reply_to and self.chat["type"] == "supergroup":
            message["message_thread_id"] = reply_to["message_id"]
        if reply_to:
            message["reply_to_message"] = {key: value for key, value in reply_to.items() if key != "reply_to_message"}
        if sender is ANONYMOUS:
            message.setdefault("sender_chat", self.chat)
        self.messages[message["message_id"]] = message
        return message

    def say(self, text=None, *, by=None, reply_to=None, topic=None, document=None, **fields):
        """Send a message, or with `document=(name, content)` a file and its caption. Returns the payload."""
        if document:
            fields["document"] = self.server.store_file(*document)
        message = self.new_message(by or self._speaker, topic, getattr(reply_to, "payload", reply_to), **fields)
        if text is not None:
            self._write(message, text)
        self._deliver("message", message)
        return message

    def edit(self, message, text):
        message.pop("entities", None)
        message["edit_date"] = int(time.time())
        self._write(message, text)
        self._deliver("edited_message", message)

    def delete(self, message):
        """Telegram tells bots nothing of this."""
        del self.messages[getattr(message, "payload", message)["message_id"]]

    def add_bot(self):
        bot = self.server.bot
        change = {"old_chat_member": {"status": "left", "user": bot}, "new_chat_member": self.members[bot["id"]]}
        self.server.push("my_chat_member", {"chat": self.chat, "from": ALICE, "date": int(time.time()), **change})
        self.say(new_chat_members=[bot])

    def remove_bot(self):
        bot = self.server.bot
        change = {"old_chat_member": self.members[bot["id"]], "new_chat_member": {"status": "left", "user": bot}}
        self.server.push("my_chat_member", {"chat": self.chat, "from": ALICE, "date": int(time.time()), **change})

    def open_topic(self, name, *, by=None):
        topic = self.new_message(by or self._speaker, forum_topic_created={"name": name, "icon_color": 7322096})
        self.topics.add(topic["message_id"])
        return topic["message_id"]

    async def press(self, post, label=None, *, by=None, data=None, timeout=10):
        """Press the first button whose label contains `label`, or forge `data`. Returns the toast, or ""."""
        data = data or next(value for text, value in post.buttons.items() if label in text)
        message = post.payload
        if message["message_id"] not in self.messages:
            message = {"message_id": message["message_id"], "chat": self.chat, "date": 0}
        query = {"from": by or self._speaker, "message": message, "chat_instance": str(self.id), "data": data}
        return (await self.server.query("callback_query", query, timeout)).get("text", "")

    async def wait_for_reply(self, containing="", *, quiet=0, timeout=10):
        """The next unread post that holds this text, once the bot has left the chat alone for `quiet` seconds."""

        def unread():
            return [n for n, post in enumerate(self.posts) if n >= self._read and containing in post.text]

        try:
            index = (await self.server.until(unread, timeout))[0]
        except TimeoutError:
            raise AssertionError(f"No reply holds {containing!r}: {[post.text for post in self.posts]}") from None
        self._read = index + 1
        seen = None
        while quiet and seen != (seen := len(self.server.called(chat_id=self.id))):
            await asyncio.sleep(quiet)
        return self.posts[index]

    async def wait_for_edit(self, post, containing, *, timeout=10):
        await self.server.until(lambda: containing in post.text, timeout)

    @property
    def _speaker(self):
        return self.members[self.id]["user"] if self.id > 0 else ALICE

    def _write(self, message, text):
        body, marks = ("caption", "caption_entities") if "document" in message else ("text", "entities")
        message[body] = text
        given = message.get(marks, [])
        if (entities := given + detect(text, given)) and not self.server.minimal:
            message[marks] = entities

    def _deliver(self, kind, message):
        text = message.get("text") or message.get("caption")
        bot = self.server.bot
        hidden = self.id < 0 and self.server.privacy and self.members[bot["id"]]["status"] != "administrator"
        to_bot = message.get("reply_to_message", {}).get("from") == bot
        if not hidden or to_bot or (text.startswith("/") if text else "document" not in message):
            self.server.push(kind, message)
