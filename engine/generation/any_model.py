"""Any other Hugging Face chat model, run by transformers one branch at a time."""

import copy
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

from engine.generation.backbone import Branch, Feed


class AnyModel:
    capacity = 2048
    cheap_rows = 0  # Recurrent and sliding-window caches cannot take a draft back.

    def __init__(self, folder: Path, prefix: Sequence[int], device: torch.device, dtype: torch.dtype) -> None:
        model: torch.nn.Module = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        self._model = model.to(device).eval().requires_grad_(False)
        self._device = device
        self._prefix = self._model(torch.tensor([prefix], device=device), use_cache=True).cache

    def forward(self, feeds: Sequence[Feed]) -> list[Tensor]:
        logits = []
        for feed in feeds:
            cache = copy.deepcopy(self._prefix) if feed.branch.cache is None else feed.branch.cache
            output = self._model(torch.tensor([feed.tokens], device=self._device), cache=cache, use_cache=True)
            feed.branch.cache = output.cache
            feed.branch.tokens += feed.tokens
            logits.append(output.logits[0, -feed.wanted :].float())
        return logits

    def rewind(self, branch: Branch, length: int) -> None:
        if length == 0:
            branch.tokens, branch.cache = [], None
