"""The engine in other processes. A call travels remote → gateway → deployment → host."""

from importlib.util import find_spec

from engine.errors import QuothError


def require_extra(feature: str, *packages: str) -> None:
    if not all(map(find_spec, packages)):
        raise QuothError(f"{feature} needs the `ray` extra. In Quoth's folder, run: pip install '.[ray]'")
