"""How a cluster's machines are shared among replicas."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.errors import QuothError


@dataclass(frozen=True)
class Placement:
    replicas: int
    cpus: float
    """For each replica. Ray gives torch that many threads, and at least one."""
    gpus: int


def place(machines: Sequence[Mapping[str, float]], replicas: int | None, device: str) -> Placement:
    """`machines` are as Ray lists their resources. By default there is a replica for each GPU, or else each machine."""
    machines = [machine for machine in machines if machine.get("CPU")]
    if not machines:
        raise QuothError("The Ray cluster has no machine with a CPU to offer.")
    with_gpus = [machine for machine in machines if machine.get("GPU") and device != "cpu"]
    if not with_gpus:
        replicas = replicas or len(machines)
        cpus = min(machine["CPU"] for machine in machines) / math.ceil(replicas / len(machines))
        return Placement(replicas, _round_down(cpus), 0)
    gpus = int(sum(machine["GPU"] for machine in with_gpus))
    if replicas and replicas > gpus:
        raise QuothError(
            f"{replicas} replicas need a GPU each, and I found {gpus}. Ask for fewer, or set QUOTH_DEVICE=cpu."
        )
    return Placement(replicas or gpus, _round_down(min(each["CPU"] / each["GPU"] for each in with_gpus)), 1)


def _round_down(cpus: float) -> float:
    return math.floor(cpus) or math.floor(cpus * 100) / 100
