"""What the Bot API refuses, and what it finds in a message's text."""

import re
import time
from collections import defaultdict
from math import ceil
from urllib.parse import urlsplit

DOWNLOAD_LIMIT = 20 * 2**20
DETECTED = {
    "bot_command": re.compile(r"(?<![\w/<>])/[A-Za-z0-9_]{1,64}(?:@[A-Za-z0-9_]{3,32})?(?![\w/<>])"),
    "mention": re.compile(r"(?<!\w)@[A-Za-z0-9_]{2,32}(?!\w)"),
}


class Refusal(Exception):
    def __init__(self, status, description, **parameters):
        prefix = {400: "Bad Request: ", 403: "Forbidden: ", 409: "Conflict: ", 429: "Too Many Requests: "}
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": prefix.get(status, "") + description}
        if parameters:
            self.body["parameters"] = parameters


def flood(seconds):
    return Refusal(429, f"retry after {seconds}", retry_after=seconds)


def require(condition, description):
    if not condition:
        raise Refusal(400, description)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def covered(text, entity):
    """Fails on an entity that cuts a surrogate pair in two."""
    start = 2 * entity["offset"]
    return text.encode("utf-16-le")[start : start + 2 * entity["length"]].decode("utf-16-le")


def overlap(one, other):
    return one["offset"] < other["offset"] + other["length"] and other["offset"] < one["offset"] + one["length"]


def detect(text, entities=()):
    """The mentions and commands that Telegram makes live: all those outside code. It reads only 100 entities."""
    taken = [entity for entity in entities[:100] if entity["type"] in ("code", "pre")]
    found = []
    for kind, pattern in DETECTED.items():
        for match in pattern.finditer(text):
            entity = {"type": kind, "offset": units(text[: match.start()]), "length": units(match[0])}
            if not any(overlap(entity, other) for other in taken + found):
                found.append(entity)
    return sorted(found, key=lambda entity: entity["offset"])


def pings(text, entities=()):
    """All in a bot's message that notifies someone, or runs a command when tapped."""
    linked = [e for e in entities if e["type"] == "text_mention" or e.get("url", "").lower().startswith("tg:")]
    return [covered(text, entity) for entity in detect(text, entities) + linked]


def check_text(text, entities=(), *, caption=False):
    require(caption or text.strip(), "message text is empty")
    require(len(text) <= (1024 if caption else 4096), f"message {'caption ' * caption}is too long")
    require(len(text) + sum(len(entity.get("url", "")) for entity in entities) <= 9500, "ENTITIES_TOO_LONG")
    for entity in entities:
        require(entity["length"] > 0 <= entity["offset"], "can't parse entities: entity is empty")
        require(entity["offset"] + entity["length"] <= units(text), "can't parse entities: entity ends after the text")
        try:
            covered(text, entity)
        except UnicodeError:
            raise Refusal(400, "can't parse entities: entity is in the middle of a UTF-16 symbol") from None
        if entity["type"] == "text_link" and not entity["url"].startswith("tg:"):
            require("." in urlsplit(entity["url"]).netloc, f"entity URL '{entity['url']}' is invalid: Wrong HTTP URL")


def check_buttons(markup):
    buttons = [button for row in (markup or {}).get("inline_keyboard", []) for button in row]
    for button in buttons:
        require(button["text"], "text buttons are unallowed in the inline keyboard")
        require(1 <= len(button["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")
    return {button["text"]: button["callback_data"] for button in buttons}


def check_commands(commands):
    require(len(commands) <= 100, "BOT_COMMANDS_TOO_MUCH")
    for command in commands:
        require(re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]), "BOT_COMMAND_INVALID")
        require(1 <= len(command["description"]) <= 256, "BOT_COMMAND_DESCRIPTION_INVALID")


def check_results(results):
    require(len(results) <= 50, "RESULTS_TOO_MUCH")
    require(len({result["id"] for result in results}) == len(results), "RESULT_ID_DUPLICATE")
    for result in results:
        require(1 <= len(result["id"].encode()) <= 64, "RESULT_ID_INVALID")
        require(result["title"], "ARTICLE_TITLE_EMPTY")
        content = result["input_message_content"]
        check_text(content["message_text"], content.get("entities", []))


class FloodControl:
    """Twenty posts a minute in a group and thirty a second overall. Edits count."""

    def __init__(self):
        self.skipped = 0.0
        self.early_calls = []
        """The methods called on a chat before its `retry_after` had passed."""
        self._posts = defaultdict(list)
        self._held_until = {}

    def now(self):
        return time.monotonic() + self.skipped

    def hold(self, chat_id, seconds):
        self._held_until[chat_id] = self.now() + seconds

    def check(self, method, chat_id):
        now = self.now()
        if now < self._held_until.get(chat_id, now):
            self.early_calls.append(method)
            raise flood(ceil(self._held_until[chat_id] - now))
        if method == "sendChatAction" or not method.startswith(("send", "edit")):
            return
        limits = [("all", 30, 1), (chat_id, 20, 60)] if chat_id < 0 else [("all", 30, 1)]
        for key, count, seconds in limits:
            recent = [moment for moment in self._posts[key] if moment > now - seconds]
            if len(recent) >= count:
                raise flood(ceil(recent[0] + seconds - now))
        for key, _, _ in limits:
            self._posts[key].append(now)
