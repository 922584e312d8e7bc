"""What adapters tell the chat. Platform payloads stop at the adapter."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

Platform = Literal["discord", "telegram", "terminal"]


@dataclass(frozen=True, kw_only=True)
class Place:
    """Keys begin with the platform's name, so that no two platforms share one."""

    platform: Platform
    space: str
    """`discord:GUILD`, `discord:dm:USER`, `telegram:CHAT`, or `default` in the terminal."""
    conversation: str
    """`discord:CHANNEL` (a thread is a channel), `telegram:CHAT` or `telegram:CHAT:TOPIC`."""
    title: str
    """The server's or chat's name, for `quoth spaces`."""
    parent: str | None = None
    """The conversation key of a thread's channel."""
    direct: bool = False
    restricted: bool = False
    """Some members of the space cannot read this conversation."""
    private_thread: bool = False

    @property
    def audience(self) -> str:
        """Who may see what was said here: the whole space (empty), or the readers of one channel or thread."""
        if not self.restricted:
            return ""
        return self.parent if self.parent and not self.private_thread else self.conversation

    @property
    def channels(self) -> tuple[str, ...]:
        """This conversation, and then the channel that it is a thread of."""
        return (self.conversation, self.parent) if self.parent else (self.conversation,)


@dataclass(frozen=True, kw_only=True)
class Person:
    id: str
    """`discord:USER`, `telegram:USER` or `terminal:operator`."""
    name: str
    is_moderator: Callable[[], Awaitable[bool]]
    """Manage Server, a chat's admin, or anyone in their own direct messages. It may cost a request."""
    belongs_to: Callable[[str], Awaitable[bool]]
    """Whether they are a member of the space with this key. Asked only to admit a direct message."""
    roles: frozenset[str] = frozenset()
    is_bot: bool = False


@dataclass(frozen=True)
class Subject:
    """Someone or somewhere that a command names."""

    kind: Literal["user", "role", "channel"]
    key: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Attachment:
    name: str
    size: int | None
    read: Callable[[], Awaitable[bytes]]
    """Raises `QuothError`, stating the platform's limit, when the file cannot be had."""


@dataclass(frozen=True, kw_only=True)
class Message:
    id: str
    """Unique within its conversation."""
    place: Place
    author: Person
    text: str
    """Without the bot's own mention; other mentions are plain names."""
    time: float
    reply_to: str | None = None
    addressed: bool = False
    """A mention, a reply to the bot, a direct message, or anything in a thread that the bot started."""
    attachments: tuple[Attachment, ...] = ()
    paste: Attachment | None = None
    """More of the text, which the platform turned into a file."""
    opens_post: bool = False
    """It is the first message of a forum post."""
    link: str | None = None

    @property
    def words(self) -> str:
        """What is stored of it. A file that comes with no text is known by its name."""
        return self.text or ", ".join(attachment.name for attachment in self.attachments)


@dataclass(frozen=True)
class Transcript:
    """Messages that a moderator asked for, oldest first."""

    title: str
    """Empty if there is no telling whose words it is."""
    messages: tuple[Message, ...]
    titled_by: tuple[str, ...] = ()
    """The people whose words the title may be."""


@dataclass(frozen=True, kw_only=True)
class Invocation:
    id: str
    place: Place
    author: Person
    command: str
    time: float
    argument: str = ""
    attachment: Attachment | None = None
    target: Message | None = None
    """The message that the command was used on, by a reply or a context menu."""
    subjects: tuple[Subject, ...] = ()
    """Those that the argument mentions."""
    read_pins: Callable[[], Awaitable[Transcript]] | None = None
    read_thread: Callable[[], Awaitable[Transcript]] | None = None
    token: str | None = None
    """What Discord wants with the answer to a slash command."""

    def as_message(self) -> Message:
        return Message(
            id=self.id,
            place=self.place,
            author=self.author,
            text=self.argument,
            time=self.time,
            reply_to=self.target.id if self.target else None,
            addressed=True,
            attachments=(self.attachment,) if self.attachment else (),
        )


@dataclass(frozen=True, kw_only=True)
class Press:
    place: Place
    author: Person
    data: str
    """A button's `data`, as the client sent it: untrusted."""
    message_id: str
