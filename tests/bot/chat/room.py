"""A platform reduced to a list of messages."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager

from bot.chat.events import Attachment, Invocation, Message, Person, Place, Press
from bot.chat.splitting import text_of

_ids = itertools.count(1)


def person(name="Ada", *, moderator=False, member_of=(), platform="discord"):
    async def is_moderator():
        return moderator

    async def belongs_to(space):
        return space in member_of

    return Person(id=f"{platform}:{sum(name.encode())}", name=name, is_moderator=is_moderator, belongs_to=belongs_to)


def place(space="1", conversation="10", *, platform="discord", title="Chess club", **more):
    keys = {"space": f"{platform}:{space}", "conversation": f"{platform}:{conversation}"}
    return Place(platform=platform, title=title, **keys, **more)


ADA, BOB = person(), person("Bob")
MODERATOR = person("Mo", moderator=True)
HALL = place()


def message(text, *, at=HALL, author=ADA, **more):
    return Message(**{"id": str(next(_ids)), "time": time.time(), **more}, place=at, author=author, text=text)


def attachment(content=b"The hall opens at nine.", *, name="hours.txt", size=None):
    async def read():
        if isinstance(content, Exception):
            raise content
        return content

    return Attachment(name=name, size=size, read=read)


async def rows(database, table):
    async with database.read() as connection:
        return (await connection.execute(table.select().order_by(*table.primary_key))).all()


async def until_rows(database, table, count):
    async with asyncio.timeout(10):
        while len(await rows(database, table)) != count:
            await asyncio.sleep(0.01)


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.002)


class Room:
    """An outlet, with shorthand for what people do in its conversation."""

    def __init__(self, chat, at=HALL):
        self.chat = chat
        self.place = at
        self.edit_interval = 0.0
        self.limit = 2000
        self.refusal = None
        self.posts = {}
        self.writes = []
        self.typed = 0

    def fits(self, spans):
        return len(text_of(spans)) <= self.limit

    @asynccontextmanager
    async def typing(self):
        self.typed += 1
        yield

    async def send(self, post):
        message_id = str(next(_ids))
        await self.edit(message_id, post)
        return message_id

    async def edit(self, message_id, post):
        if self.refusal:
            raise self.refusal
        assert self.fits(post.spans) and text_of(post.spans).strip()
        self.posts[message_id] = post
        self.writes.append((time.monotonic(), text_of(post.spans)))

    @property
    def texts(self):
        return [text_of(post.spans) for post in self.posts.values()]

    @property
    def last_id(self):
        return list(self.posts)[-1]

    @property
    def last(self):
        return self.posts[self.last_id]

    async def say(self, text, **more):
        said = message(text, at=self.place, **more)
        await self.chat.hear(said, self)
        return said

    async def ask(self, text, **more):
        return await self.say(text, addressed=True, **more)

    async def command(self, name, argument="", *, author=ADA, **more):
        """Returns the text of the newest message."""
        fields = {"id": str(next(_ids)), "time": time.time(), **more}
        invocation = Invocation(place=self.place, author=author, command=name, argument=argument, **fields)
        await self.chat.invoke(invocation, self)
        return self.texts[-1]

    async def moderate(self, name, argument="", **more):
        return await self.command(name, argument, author=MODERATOR, **more)

    async def press(self, message_id, data, *, author=ADA):
        await self.chat.press(Press(place=self.place, author=author, data=data, message_id=message_id), self)
