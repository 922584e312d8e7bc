"""How the library reaches the web."""

from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp.abc import AbstractResolver

_GLOBAL_UNICAST = IPv6Network("2000::/3")


def is_public(address: str) -> bool:
    """IPv6 forms that wrap an IPv4 address are refused, whatever they wrap."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address) and (ip not in _GLOBAL_UNICAST or ip.sixtofour or ip.teredo):
        return False
    return ip.is_global and not ip.is_multicast


@dataclass(frozen=True)
class Network:
    resolver: "AbstractResolver | None" = None
    is_public: Callable[[str], bool] = is_public
    pause: float = 0.5
    """The least time between two pages of a site, in seconds."""
