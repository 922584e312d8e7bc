"""What the decoder needs of a language model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor


@dataclass(eq=False)
class Branch:
    """One sequence after the shared prefix."""

    tokens: list[int] = field(default_factory=list)
    cache: Any = None
    """The backbone's own record of those tokens."""


@dataclass(frozen=True)
class Feed:
    branch: Branch
    tokens: list[int]
    wanted: int
    """How many of the last tokens need logits."""


class Backbone(Protocol):
    """Implemented by our own Llama, and by a wrapper around any other transformers model."""

    @property
    def capacity(self) -> int:
        """How many tokens all branches may hold at once."""

    @property
    def cheap_rows(self) -> int:
        """How many rows of drafts a pass may take before arithmetic binds it. Zero if no branch can be cut short."""

    def forward(self, feeds: Sequence[Feed]) -> list[Tensor]:
        """Appends each feed's tokens to its branch. Returns logits, [wanted, vocabulary], for each."""

    def rewind(self, branch: Branch, length: int) -> None:
        """Keep only the first `length` tokens. Zero frees the branch."""
