"""Loads the language model in the fastest form that this machine can run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError

from engine.device import pick_dtype
from engine.errors import QuothError
from engine.generation import int8, prompts
from engine.generation.backbone import Backbone
from engine.generation.decoder import Decoder
from engine.generation.llama import Llama, is_plain_llama
from engine.generation.llama_weights import Checkpoint
from engine.generation.template import Template
from engine.hub import model_folder

_LARGE_CARD_BYTES = 10**10


@dataclass(frozen=True)
class Generator:
    template: Template
    decoder: Decoder


def load_generator(name: str, device: torch.device) -> Generator:
    folder = model_folder(name)
    try:
        template = Template(folder, prompts.INSTRUCTION, prompts.EXAMPLES)
        return Generator(template, Decoder(load_backbone(folder, template.prefix, device), template.stops))
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise QuothError(
            f"I can't load {name!r}. QUOTH_MODEL must be a chat model with safetensors weights."
        ) from error


def load_backbone(folder: Path, prefix: Sequence[int], device: torch.device) -> Backbone:
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    dtype = pick_dtype(device)
    if not is_plain_llama(config):
        from engine.generation.any_model import AnyModel

        return AnyModel(folder, prefix, device, dtype)
    rotatable = config["hidden_size"] % int8.BLOCK == config["intermediate_size"] % int8.BLOCK == 0
    quantized = device.type == "cpu" and int8.is_available() and rotatable
    checkpoint = Checkpoint(folder, device, torch.float32 if quantized else dtype, quantized=quantized)
    is_roomy = device.type == "cuda" and torch.cuda.get_device_properties(device).total_memory > _LARGE_CARD_BYTES
    return Llama(checkpoint, prefix, capacity=8192 if is_roomy else 2048, cache=dtype)
