"""The terminal as an outlet."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TextIO
from uuid import uuid4

import click
import regex

from bot.chat import phrases
from bot.chat.outlet import Button, Post, Span

_CONTROLS = regex.compile(
    r"""(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]
      | (?:\x1b\]|\x9d)[^\x07\x1b\x9c\n]*(?:\x07|\x1b\\|\x9c)
      | (?![\n\t])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]""",
    regex.VERBOSE,
)


def printable(text: str) -> str:
    """Without whatever a terminal would obey instead of showing."""
    return str(_CONTROLS.sub("", text))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


class Screen:
    """It can only append: an edit prints what was added, or else the whole post again."""

    edit_interval = 0.03

    def __init__(self, output: TextIO) -> None:
        self._output = output
        self._line = ""
        self._buttons: tuple[Button, ...] = ()
        self.message_id = ""
        """The newest post's."""

    def fits(self, spans: Sequence[Span]) -> bool:
        return True

    def typing(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def send(self, post: Post) -> str:
        self.end_post()
        await self.edit(uuid4().hex, post)
        return self.message_id

    async def edit(self, message_id: str, post: Post) -> None:
        text = render(post.spans)
        if post.buttons:
            choices = "  ".join(f"[{number}] {button.label}" for number, button in enumerate(post.buttons, 1))
            text += "\n\n" + phrases.TERMINAL_CHOICE.format(choices=choices)
        if message_id != self.message_id or not text.startswith(self._line):
            self.end_post()
        self.write(text.removeprefix(self._line))
        self._line, self._buttons, self.message_id = text, post.buttons, message_id

    def end_post(self) -> None:
        if self._line:
            self.write("\n\n")
            self._line = ""

    def chosen(self, line: str) -> Button | None:
        """The newest post's button with this number."""
        return {str(number): button for number, button in enumerate(self._buttons, 1)}.get(line)

    def write(self, text: str) -> None:
        click.echo(text, self._output, nl=False)


def render(spans: Sequence[Span]) -> str:
    """Bold is the only thing that the terminal is asked to obey. `click.echo` drops it from a pipe."""
    texts = ((printable(_render(span)), span.style) for span in spans)
    return "".join(click.style(text, bold=True) if style == "bold" else text for text, style in texts)


def _render(span: Span) -> str:
    """Code keeps its backticks and a block gets no closing mark, so that a growing reply only ever adds text."""
    if span.style == "code":
        return f"`{span.text}`"
    if span.style == "block":
        return "    " + span.text.replace("\n", "\n    ")
    return f"{span.text} <{span.link}>" if span.link else span.text
