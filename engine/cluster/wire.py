"""Calls as JSON, derived from the facade's type hints. No call may change anything, since any may be made twice.

A request is the array of a method's arguments. Its response is one `Frame` a line, of which the last is not a value.
"""

import inspect
import json
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from functools import cache
from types import GenericAlias
from typing import Any, Literal, Protocol, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from engine.errors import QuothError
from engine.facade import Engine
from engine.knowledge.documents import Encoding, Wording
from engine.quotes.quote import Quote

MAX_BYTES = 32 * 2**20
"""Of a request, and of a frame."""
DATABASE_HEADER = "Quoth-Database"
OTHER_VERSION = "The engine and I do not understand each other. Both must run the same version of Quoth."

Kind = Literal["value", "end", "fault", "lost"]
"""A fault holds a message that is fit to show. After `lost`, another replica may do better."""
Frame = tuple[Kind, Any]

# A field that one side ignored could be one that restricts what a reply may read.
_CONFIG = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")


class Calls(Engine, Protocol):
    async def warm_up(self, *, quotes: bool = True) -> None: ...

    async def encode_passages(self, encoder: str, wordings: Sequence[Wording]) -> list[Encoding]: ...

    async def encode_quotes(self, encoder: str, quotes: Sequence[Quote]) -> list[bytes]: ...


METHODS = frozenset(name for name, _ in inspect.getmembers(Calls, inspect.isfunction) if not name.startswith("_"))


class _Codec:
    """For a row of values of the given types."""

    def __init__(self, *hints: Any) -> None:
        self._loose = [get_origin(hint) is Collection for hint in hints]  # pydantic has no schema for these.
        exact = [GenericAlias(list, get_args(hint)) if get_origin(hint) is Collection else hint for hint in hints]
        row: Any = GenericAlias(tuple, tuple(exact))
        self._adapter = TypeAdapter[tuple[Any, ...]](row, config=_CONFIG)

    def pack(self, *values: Any) -> Any:
        row = tuple(list(value) if loose else value for value, loose in zip(values, self._loose, strict=True))
        return self._adapter.dump_python(row, mode="json", warnings=False)

    def unpack(self, packed: Any) -> tuple[Any, ...]:
        try:
            return self._adapter.validate_python(packed)
        except ValueError:
            raise QuothError(OTHER_VERSION) from None  # The cause would repeat what someone wrote.


class Method:
    def __init__(self, function: Callable[..., Any]) -> None:
        hints = get_type_hints(function)
        self._signature = inspect.signature(function)
        self._names = list(self._signature.parameters)[1:]
        self._arguments = _Codec(*(hints[name] for name in self._names))
        self.streams = get_origin(hints["return"]) is AsyncGenerator
        self.result = _Codec(get_args(hints["return"])[0] if self.streams else hints["return"])

    def request(self, *arguments: Any, **options: Any) -> bytes:
        bound = self._signature.bind(None, *arguments, **options)
        bound.apply_defaults()
        return json.dumps(self._arguments.pack(*(bound.arguments[name] for name in self._names))).encode()

    def arguments(self, request: bytes) -> dict[str, Any]:
        return dict(zip(self._names, self._arguments.unpack(_parse(request)), strict=True))


@cache
def method(name: str) -> Method:
    if name not in METHODS:
        raise QuothError(OTHER_VERSION)
    return Method(getattr(Calls, name))


def write_frame(kind: Kind, content: Any = None) -> bytes:
    return json.dumps([kind, content]).encode() + b"\n"


def read_frame(line: bytes) -> Frame:
    match _parse(line):
        case ["value" | "end" | "fault" | "lost" as kind, content]:
            return kind, content
    raise QuothError(OTHER_VERSION)


def authorization(token: str | None) -> str:
    if token and not (token.isascii() and token.isprintable()):
        raise QuothError("QUOTH_ENGINE_TOKEN may hold only ASCII letters, digits and punctuation.")
    return f"Bearer {token or 'none'}"


def _parse(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise QuothError(OTHER_VERSION) from None
