import pytest

from engine.cluster.placement import Placement, place
from engine.errors import QuothError

SMALL, LARGE, GPUS, HEAD = {"CPU": 2.0}, {"CPU": 16.0}, {"CPU": 16.0, "GPU": 4.0}, {"memory": 1.0}


@pytest.mark.parametrize(
    ("machines", "replicas", "device", "expected"),
    [
        ([LARGE], None, "auto", Placement(1, 16, 0)),
        ([LARGE], 3, "auto", Placement(3, 5, 0)),
        ([SMALL], 3, "auto", Placement(3, 0.66, 0)),
        ([HEAD, SMALL, LARGE], None, "auto", Placement(2, 2, 0)),
        ([LARGE, LARGE], 3, "auto", Placement(3, 8, 0)),
        ([SMALL, GPUS, GPUS], None, "auto", Placement(8, 4, 1)),
        ([GPUS], 2, "cuda", Placement(2, 4, 1)),
        ([GPUS], 8, "cpu", Placement(8, 2, 0)),
    ],
)
def test_every_replica_fits(machines, replicas, device, expected):
    assert place(machines, replicas, device) == expected


@pytest.mark.parametrize(("machines", "reason"), [([GPUS], "5 replicas need a GPU each"), ([HEAD], "no machine")])
def test_replicas_that_could_never_start_are_refused(machines, reason):
    with pytest.raises(QuothError, match=reason):
        place(machines, 5, "auto")
