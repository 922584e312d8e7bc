"""The weights that Quoth trained."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from torch import nn

WEIGHTS = Path(__file__).parent / "weights"

Module = TypeVar("Module", bound="nn.Module")


def weights_file(name: str, folder: Path | None) -> Path:
    """From `folder` if a training run left that file there, and otherwise as shipped."""
    file = f"{name}.safetensors"
    return folder / file if folder and (folder / file).is_file() else WEIGHTS / file


def fingerprint(name: str, folder: Path | None) -> str:
    return hashlib.sha256(weights_file(name, folder).read_bytes()).hexdigest()[:16]


def load_weights(module: Module, name: str, folder: Path | None) -> Module:
    from safetensors.torch import load_file

    module.load_state_dict(load_file(weights_file(name, folder)))
    return module.eval().requires_grad_(False)
