"""A Llama checkpoint's tensors: fused, and on the CPU quantized once and kept in the user's cache folder."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from engine.generation import int8

Linear = Callable[[Tensor, bool], Tensor]

_FORMAT = 1
_FUSED = (
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    ("self_attn.o_proj",),
    ("mlp.gate_proj", "mlp.up_proj"),
    ("mlp.down_proj",),
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layer:
    attention_norm: Tensor
    mlp_norm: Tensor
    qkv: Linear
    out: Linear
    gate_up: Linear
    down: Linear


class Checkpoint:
    """With `quantized`, activations are float32 and linear layers int8."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype, *, quantized: bool) -> None:
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self.device, self.dtype, self._quantized = device, dtype, quantized
        files = sorted(folder.glob("*.safetensors"))
        self._files = {name: file for file in files for name in safe_open(file, "pt").keys()}  # noqa: SIM118
        stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        key = repr((stamps, _FORMAT, quantized and int8.weight_limit()))
        self._cache = user_cache_path("quoth") / "int8" / hashlib.sha256(key.encode()).hexdigest()[:16]
        self._layouts = cache(int8.Layout)

    def embeddings(self) -> Tensor:
        """Left mapped on the CPU, where only the rows in use take memory."""
        return self._read("model.embed_tokens").to(self.device)

    def layers(self) -> Iterator[Layer]:
        if self._quantized and not self._cache.exists():
            log.info("Converting the model to int8. This happens once.")
        for number in range(self.config["num_hidden_layers"]):
            stem = f"model.layers.{number}"
            norms = self.norm(f"{stem}.input_layernorm"), self.norm(f"{stem}.post_attention_layernorm")
            yield Layer(*norms, *(self._linear(*(f"{stem}.{part}" for part in parts)) for parts in _FUSED))

    def head(self) -> Linear:
        return self._linear("lm_head" if "lm_head.weight" in self._files else "model.embed_tokens")

    def norm(self, name: str) -> Tensor:
        return self._read(name).to(self.device, self.dtype, copy=True)

    def recall(self, name: str) -> dict[str, Tensor]:
        """What an earlier start kept under this name, or nothing."""
        try:
            return load_file(self._cache / f"{name}.safetensors") if self._quantized else {}
        except (OSError, SafetensorError):
            return {}

    def keep(self, name: str, tensors: dict[str, Tensor]) -> None:
        if not self._quantized:
            return
        partial = self._cache / f"{name}.{os.getpid()}"
        try:
            self._cache.mkdir(parents=True, exist_ok=True)
            save_file(tensors, partial)
            partial.replace(self._cache / f"{name}.safetensors")
        except (OSError, SafetensorError) as error:
            log.debug("%s is not cached: %s", name, error)  # The next start is slower, and no more.

    def _read(self, name: str) -> Tensor:
        tensor: Tensor = safe_open(self._files[f"{name}.weight"], "pt").get_tensor(f"{name}.weight")
        return tensor

    def _linear(self, *names: str) -> Linear:
        if not self._quantized:
            weight = torch.cat([self._read(name) for name in names]).to(self.device, self.dtype)
            return lambda inputs, _precise: torch.nn.functional.linear(inputs, weight)
        parts = [self._read(name) for name in names]
        layout = self._layouts(sum(map(len, parts)), parts[0].shape[1])
        if layout.name in (kept := self.recall(names[0])):
            return int8.Int8Linear(layout.restore(kept[layout.name]), kept["scales"])
        packed, scales = int8.quantize(torch.cat(parts))
        self.keep(names[0], {layout.name: int8.memory_of(packed), "scales": scales})
        return int8.Int8Linear(packed, scales)
