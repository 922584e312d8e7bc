"""The servers, channels, people and messages of the stand-in Discord, and their payloads."""

import itertools
import time
from dataclasses import dataclass, field

from tests.standins.discord_markdown import displayed

TOKEN = "stand-in.discord-token.0123456789"
VIEW_CHANNEL, MANAGE_GUILD, SEND_MESSAGES = 1 << 10, 1 << 5, 1 << 11
ATTACH_FILES, READ_HISTORY, CREATE_THREADS = 1 << 15, 1 << 16, 1 << 35
EVERYDAY = VIEW_CHANNEL | SEND_MESSAGES | ATTACH_FILES | READ_HISTORY
SUPPRESS_EMBEDS, EPHEMERAL = 1 << 2, 1 << 6
TEXT, DIRECT, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 11, 12, 15

_EPOCH_MS = 1_420_070_400_000
_increments = itertools.count()


def snowflake():
    return str((int(time.time() * 1000) - _EPOCH_MS << 22) + next(_increments))


@dataclass(frozen=True)
class User:
    name: str
    id: str = field(default_factory=snowflake)
    bot: bool = False
    moderator: bool = False

    @property
    def mention(self):
        return f"<@{self.id}>"

    def payload(self):
        return {"id": self.id, "username": self.name, "discriminator": "0", "avatar": None, "bot": self.bot}


BOT = User("Quoth", bot=True)
MEMBER = User("member")
MODERATOR = User("moderator", moderator=True)


@dataclass(eq=False)
class Guild:
    name: str
    id: str = field(default_factory=snowflake)
    bot_role: str = field(default_factory=snowflake)
    moderator_role: str = field(default_factory=snowflake)
    members: tuple = (MEMBER, MODERATOR)

    def member(self, user):
        roles = [self.bot_role] if user == BOT else [self.moderator_role] if user.moderator else []
        permissions = EVERYDAY | (MANAGE_GUILD if user.moderator else 0)
        return {"user": user.payload(), "roles": roles, "flags": 0, "permissions": str(permissions)}

    def payload(self, channels):
        channels = [channel for channel in channels if channel.guild is self]
        return {
            "id": self.id,
            "name": self.name,
            "unavailable": False,
            "member_count": len(self.members) + 1,
            "channels": [channel.payload() for channel in channels if not channel.parent],
            "threads": [channel.payload() for channel in channels if channel.parent],
            "roles": [
                {"id": self.id, "name": "@everyone", "permissions": str(EVERYDAY)},
                {"id": self.moderator_role, "name": "Moderators", "permissions": str(MANAGE_GUILD)},
                {"id": self.bot_role, "name": BOT.name, "permissions": "0", "tags": {"bot_id": BOT.id}},
            ],
            "members": [self.member(BOT)],
        }


@dataclass(eq=False)
class Channel:
    name: str
    guild: Guild | None
    type: int = TEXT
    id: str = field(default_factory=snowflake)
    parent: "Channel | None" = None
    owner: User = MEMBER
    hidden_from: str | None = None
    """A role that may not view it."""
    bot_lacks: int = 0
    """Permission bits."""
    last_message_id: str | None = None

    def location(self):
        return {"channel_id": self.id} | ({"guild_id": self.guild.id} if self.guild else {})

    def payload(self):
        if not self.guild:
            return {"id": self.id, "type": self.type}
        payload = {"id": self.id, "guild_id": self.guild.id, "type": self.type, "name": self.name, "position": 0}
        payload["last_message_id"] = self.last_message_id
        if self.hidden_from:
            overwrite = {"id": self.hidden_from, "type": 0, "allow": "0", "deny": str(VIEW_CHANNEL)}
            payload["permission_overwrites"] = [overwrite]
        if self.parent:
            payload |= {"parent_id": self.parent.id, "owner_id": self.owner.id, "message_count": 0, "member_count": 1}
            payload["thread_metadata"] = {
                "archived": False,
                "auto_archive_duration": 1440,
                "archive_timestamp": "2026-01-01T00:00:00+00:00",
            }
        return payload


@dataclass(eq=False)
class Message:
    channel: Channel
    author: User
    content: str = ""
    id: str = field(default_factory=snowflake)
    mentions: tuple = ()
    reply_to: "Message | None" = None
    flags: int = 0
    components: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    versions: list = field(default_factory=list)
    """Each content that the bot gave it, in order."""
    attachments: list = field(default_factory=list)
    pinned: bool = False
    deleted: bool = False
    loading: bool = False
    """The placeholder of a deferred command."""

    @property
    def text(self):
        """What a reader sees."""
        return displayed(self.content)

    @property
    def ephemeral(self):
        return bool(self.flags & EPHEMERAL)

    @property
    def buttons(self):
        return {button["label"]: button["custom_id"] for row in self.components for button in row["components"]}

    def payload(self):
        payload = {
            "id": self.id,
            "channel_id": self.channel.id,
            "type": 19 if self.reply_to else 0,
            "content": self.content,
            "author": self.author.payload(),
            "attachments": self.attachments,
            "embeds": [],
            "mentions": [user.payload() for user in self.mentions],
            "mention_roles": [],
            "mention_everyone": "@everyone" in self.content and not self.author.bot,
            "pinned": self.pinned,
            "tts": False,
            "edited_timestamp": None,
        }
        if target := self.reply_to:
            payload["message_reference"] = {"message_id": target.id, **self.channel.location()}
            payload["referenced_message"] = None if target.deleted else target.payload()
        return payload


@dataclass(eq=False)
class Interaction:
    channel: Channel
    original: Message | None = None
    """The pressed message, or a command's first response."""
    id: str = field(default_factory=snowflake)
    token: str = field(default_factory=lambda: f"interaction-token-{snowflake()}")
    began: float = field(default_factory=time.monotonic)
    callback: int | None = None

    @property
    def age(self):
        return time.monotonic() - self.began

    def grow_older(self, seconds):
        self.began -= seconds
