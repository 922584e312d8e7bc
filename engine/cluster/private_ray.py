"""Ray, kept to itself. Two of these measures have no switch and reach into Ray, which is why its version is pinned."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from secrets import token_hex
from unittest.mock import patch

from engine.errors import QuothError

_OBJECT_STORE_BYTES = 256 * 2**20
_ALWAYS = {"RAY_AUTH_MODE": "token", "RAY_USAGE_STATS_ENABLED": "0", "RAY_SERVE_USE_GRPC_BY_DEFAULT": "0"}
_ON_THIS_MACHINE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this binds Ray to loopback on Linux too.
    "RAY_SERVE_ENABLE_DIRECT_INGRESS": "0",  # These three would open ways around the gateway.
    "RAY_SERVE_ENABLE_HA_PROXY": "0",
    "RAY_SERVE_THROUGHPUT_OPTIMIZED": "0",
}


@contextmanager
def running_ray(address: str | None) -> Iterator[None]:
    """Join the cluster at `address`, or start one. Ray reads its switches on import, so nothing may import it first."""
    if address and "://" in address:
        raise QuothError("Give the Ray cluster's address as HOST:PORT, and run this on one of its machines.")
    os.environ.update(_ALWAYS if address else _ALWAYS | _ON_THIS_MACHINE | {"RAY_AUTH_TOKEN": token_hex(32)})
    import ray

    try:
        if address:
            _join(address)
        else:
            _start()
        yield
    finally:
        ray.shutdown()


def keep_replica_on_loopback() -> None:
    """Serve gives each replica a gRPC port on every interface. Quoth has no use for it."""
    from ray.serve._private import replica

    bind = vars(replica)["add_port_to_grpc_server"]
    vars(replica)["add_port_to_grpc_server"] = lambda server, _address: bind(server, "127.0.0.1:0")


def _start() -> None:
    import ray

    # Even with the dashboard and usage statistics off, the API server asks three clouds' metadata services where it is.
    with patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local",
            include_dashboard=False,
            resources={"TPU": 0},  # Finding a TPU would also query a metadata service.
            object_store_memory=_OBJECT_STORE_BYTES,
            logging_level=logging.WARNING,
        )


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, logging_level=logging.WARNING)
    except (ray.exceptions.AuthenticationError, ConnectionError, ValueError) as error:
        raise QuothError(
            f"I can't join the Ray cluster at {address}. It must be running with RAY_AUTH_MODE=token, "
            "on this machine too, and RAY_AUTH_TOKEN must hold its token."
        ) from error
