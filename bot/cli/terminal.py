"""`quoth chat`: the same chat and commands, for the operator."""

import asyncio
import logging
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import TextIO
from uuid import uuid4

import regex

from bot.chat import phrases
from bot.chat.chat import Chat
from bot.chat.commands import COMMANDS
from bot.chat.events import Attachment, Invocation, Message, Person, Place, Press
from bot.cli.process import exit_soon, log_to_stderr, until_signalled
from bot.cli.screen import Screen, printable
from bot.cli.serving import in_service
from engine.dialogue import OPERATOR_SPACE
from engine.errors import QuothError
from engine.knowledge.limits import MAX_FILE_BYTES
from engine.settings import Settings

_COMMAND = regex.compile(r"/(?P<name>[A-Za-z]+)(?:\s+(?P<argument>.*))?")
_LEAVE = {"/quit", "/exit"}


async def _always(*_: str) -> bool:
    return True


_PLACE = Place(
    platform="terminal", space=OPERATOR_SPACE, conversation="terminal:operator", title="Terminal", direct=True
)
_OPERATOR = Person(id="terminal:operator", name="Operator", is_moderator=_always, belongs_to=_always)


async def converse(settings: Settings) -> None:
    log_to_stderr(settings, level=logging.WARNING)
    # Not sys.stdin itself: Python aborts at exit if a thread is still reading that.
    keyboard = open(sys.stdin.fileno(), encoding=sys.stdin.encoding, errors="replace", closefd=False)  # noqa: SIM115
    with until_signalled(then=exit_soon):
        async with in_service(settings) as service:
            await service.warm_up()
            await talk(service.chat, keyboard, sys.stdout)


async def talk(chat: Chat, keyboard: TextIO, output: TextIO) -> None:
    """Until the input ends. On a pipe, the output holds nothing but the replies."""
    screen = Screen(output)
    prompt = "> " if keyboard.isatty() else ""
    if prompt:
        screen.write(f"{phrases.TERMINAL_WELCOME}\n\n")
    while True:
        screen.write(prompt)
        typed = await _read_line(keyboard)
        line = printable(typed).strip().removeprefix("\ufeff")
        if not typed or line in _LEAVE:
            break
        await _submit(chat, line, screen)
        screen.end_post()
    if prompt:
        screen.write("\n")


async def _submit(chat: Chat, line: str, screen: Screen) -> None:
    if button := screen.chosen(line):
        await chat.press(Press(place=_PLACE, author=_OPERATOR, data=button.data, message_id=screen.message_id), screen)
    elif match := _COMMAND.fullmatch(line):
        name, argument = match["name"].lower(), match["argument"] or ""
        takes_file = "://" not in argument and any(command.attachment for command in COMMANDS if command.name == name)
        invocation = Invocation(
            id=uuid4().hex,
            place=_PLACE,
            author=_OPERATOR,
            command=name,
            time=time.time(),
            argument="" if takes_file else argument,
            attachment=_local_file(argument) if takes_file else None,
        )
        await chat.invoke(invocation, screen)
    else:
        message = Message(id=uuid4().hex, place=_PLACE, author=_OPERATOR, text=line, time=time.time(), addressed=True)
        await chat.hear(message, screen)


def _local_file(argument: str) -> Attachment:
    """A file dragged into a terminal arrives in quotes."""
    path = Path(argument.strip("'\""))

    def read() -> bytes:
        try:
            if path.expanduser().is_dir():
                raise QuothError(phrases.TERMINAL_NEEDS_FILE)
            with path.expanduser().open("rb") as file:
                return file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise QuothError(phrases.TERMINAL_UNREADABLE.format(path=path, reason=error.strerror)) from None

    return Attachment(name=path.name, size=None, read=lambda: asyncio.to_thread(read))


async def _read_line(keyboard: TextIO) -> str:
    """On a daemon thread, since Python waits at exit for a pool's threads, and this one waits for a person."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        try:
            line.set_result(keyboard.readline())
        except OSError:  # The terminal has gone.
            line.set_result("")

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)
