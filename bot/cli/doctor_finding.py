"""One line of `quoth doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "fault"]
    """With a warning Quoth still runs; with a fault it, or one platform, does not."""
    subject: str
    text: str
    """A warning's or a fault's says how to fix it."""
