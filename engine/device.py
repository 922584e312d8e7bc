"""Where models run, and in what precision."""

import torch

from engine.errors import QuothError


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise QuothError(f"QUOTH_DEVICE is {name!r}, which torch cannot use here. Try auto, cpu or cuda.") from error
    return device


def pick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32
