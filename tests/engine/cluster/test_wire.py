import inspect
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import get_args, get_type_hints

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("pydantic")

from engine.cluster import wire
from engine.dialogue import Scope, Turn
from engine.errors import QuothError
from engine.facade import Engine


def carried(method, value):
    kind, content = wire.read_frame(wire.write_frame("value", method.result.pack(value)))
    assert kind == "value"
    return method.result.unpack(content)[0]


def test_every_method_of_the_facade_is_on_the_wire():
    own = {name for name, member in vars(Engine).items() if inspect.isfunction(member) and name[0] != "_"}
    assert {"reply", "search"} <= own <= wire.METHODS
    assert all(wire.method(name) for name in wire.METHODS)


@pytest.mark.parametrize("name", sorted(wire.METHODS))
@settings(max_examples=15)
@given(data=st.data())
def test_any_result_comes_back_the_same(name, data):
    method, hint = wire.method(name), get_type_hints(getattr(wire.Calls, name))["return"]
    value = data.draw(
        st.from_type(get_args(hint)[0] if method.streams else hint).filter(lambda it: "nan" not in repr(it))
    )
    received = carried(method, value)
    assert (received, type(received)) == (value, type(value))


def test_arguments_keep_their_types_and_gain_their_defaults():
    turns = (Turn("bot", "Nine.\n\u2028\x00", quoted=("At nine.",)), Turn("user", "Ещё? 🙂", "Ann", 1.5, 0))
    scope, method = Scope("club", frozenset({"a", "b"})), wire.method("quotes")
    received = method.arguments(method.request(turns, scope=scope, exclude={"q1": 1}.keys()))
    assert received == {"turns": list(turns), "scope": scope, "count": 3, "exclude": ["q1"]}


def test_half_a_surrogate_pair_is_carried():
    method, turns = wire.method("search"), [Turn("user", "Cut \ud83d")]
    assert method.arguments(method.request(turns, Scope()))["turns"] == turns


@dataclass(frozen=True)
class Novel:
    data: bytes
    parts: Mapping[str, tuple[int, ...]]


def test_a_new_method_needs_only_its_hints():
    async def novel(self, items: Collection[Novel], *, scope: Scope | None = None) -> tuple[Novel, ...]: ...

    method, item = wire.Method(novel), Novel(bytes(range(256)), {"a": (1, 2)})
    assert method.arguments(method.request([item])) == {"items": [item], "scope": None}
    assert carried(method, (item,)) == (item,)


@pytest.mark.parametrize(
    "request_",
    [b"", b"\xff", b"{}", b"[" * 100_000, b"[[], {}]", json.dumps([[], {"only_for": "private words"}, 1]).encode()],
    ids=["empty", "binary", "object", "deep", "short", "unknown field"],
)
def test_a_request_of_another_shape_is_refused_and_not_repeated(request_):
    with pytest.raises(QuothError, match="same version") as refusal:
        wire.method("search").arguments(request_)
    assert refusal.value.__cause__ is None
