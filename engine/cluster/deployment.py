"""The engine's replicas, on Ray Serve. Import this inside `running_ray`."""

import logging
import re
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, contextmanager
from functools import partial
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from engine.cluster import wire
from engine.cluster.gateway import Call
from engine.cluster.host import Host
from engine.cluster.placement import place
from engine.cluster.private_ray import keep_replica_on_loopback
from engine.errors import QuothError
from engine.local import MAX_WAITING_REPLIES, LocalEngine

log = logging.getLogger(__name__)

Opener = Callable[[], AbstractAsyncContextManager[LocalEngine]]

_APPLICATION = "quoth"
_LOGGING = {"log_level": "WARNING", "enable_access_log": False}


class Replica:
    # Serve awaits the constructor, and sends no call here until it has returned.
    async def __init__(self, opener: Opener) -> None:  # type: ignore[misc]
        keep_replica_on_loopback()
        self._stack = AsyncExitStack()
        engine = await self._stack.enter_async_context(opener())
        await engine.warm_up()
        self._host = Host(engine)

    async def call(self, name: str, request: bytes) -> AsyncGenerator[bytes, None]:
        async with aclosing(self._host.call(name, request)) as frames:
            async for frame in frames:
                yield frame


@contextmanager
def deployed(opener: Opener, replicas: int | None, device: str) -> Iterator[Call]:
    """Entered when every replica has loaded its models. Serve replaces any that dies."""
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    placement = place([node["Resources"] for node in nodes if node["Alive"]], replicas, device)
    log.info("Starting replicas: %d, each with CPUs: %g, GPUs: %d.", placement.replicas, placement.cpus, placement.gpus)
    deployment = serve.deployment(
        num_replicas=placement.replicas,
        ray_actor_options={"num_cpus": placement.cpus, "num_gpus": placement.gpus},
        max_ongoing_requests=2 * MAX_WAITING_REPLIES,  # So that the engine, and not a silent queue, says it is busy.
        max_constructor_retry_count=1,
        logging_config=_LOGGING,
    )(Replica)
    logging.getLogger("ray.serve").setLevel(logging.ERROR)  # Its router warns of every busy replica.
    serve.start(proxy_location="Disabled", logging_config=_LOGGING)
    try:
        yield partial(_call, _run(deployment.bind(opener)).options(stream=True))
    finally:
        serve.delete(_APPLICATION)


def _run(application: Any) -> Any:
    try:
        return serve.run(application, name=_APPLICATION, route_prefix=None)
    except RuntimeError as error:
        status = serve.status().applications.get(_APPLICATION)
        tracebacks = "\n".join(each.message for each in status.deployments.values()) if status else ""
        reasons = re.findall(r"QuothError: (.+)", tracebacks)
        raise QuothError(reasons[-1] if reasons else "The replicas did not start. The lines above say why.") from error


async def _call(handle: Any, name: str, request: bytes) -> AsyncGenerator[bytes, None]:
    frames = handle.call.remote(name, request)
    try:
        async for frame in frames:
            yield frame
    except (RayError, RayServeException) as error:
        log.warning("A replica was lost during a call (%s).", type(error).__name__)
        yield wire.write_frame("lost")
    finally:
        frames.cancel()
