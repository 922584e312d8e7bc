"""Groups texts that ask the same thing."""

from torch import Tensor

_ALIKE = 0.6


def group_by_meaning(vectors: Tensor) -> list[list[int]]:
    """The text with the most neighbours leads a group, and comes first in it; and so on among the rest."""
    alike = (vectors @ vectors.T >= _ALIKE).fill_diagonal_(True)
    groups = []
    while alike.any():
        leader = int(alike.sum(1).argmax())
        members = alike[leader].nonzero()[:, 0].tolist()
        groups.append(sorted(members, key=lambda member: member != leader))
        alike[members] = alike[:, members] = False
    return groups
