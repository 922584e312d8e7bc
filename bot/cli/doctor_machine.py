"""Checks the models' files, and whether this machine can hold them."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from huggingface_hub import constants

from bot.cli.doctor_data import GB, nearest
from bot.cli.doctor_finding import Finding
from bot.cli.doctor_platforms import PATIENCE
from engine.device import pick_device
from engine.errors import QuothError
from engine.generation.served import ServedWriter
from engine.generation.support import ENTAILMENT_MODEL
from engine.hub import local_folder
from engine.quotes.cagar import QUOTE_ENCODER
from engine.ranking.languages import MULTILINGUAL_ENCODER
from engine.ranking.ranker import CROSS_ENCODER
from engine.ranking.reader import READER
from engine.settings import DEFAULT_ENCODER, DEFAULT_MODEL, Settings

SMALL_MODELS = (DEFAULT_ENCODER, CROSS_ENCODER, READER, ENTAILMENT_MODEL, QUOTE_ENCODER)

_DEFAULT_MODEL_BYTES = 3.4 * GB
_SMALL_MODELS_BYTES = 1.3 * GB
_RUNTIME_BYTES = GB
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_SMALLER = "set QUOTH_MODEL to a smaller model, such as HuggingFaceTB/SmolLM2-360M-Instruct"


def check_machine(settings: Settings) -> Iterator[Finding]:
    folders: dict[str, Path | None] = {}
    if settings.model_is_served:
        yield asyncio.run(_served(settings))
    small = [*SMALL_MODELS, *[MULTILINGUAL_ENCODER] * settings.multilingual]
    for name in small if settings.model_is_served else (settings.model, *small):
        try:
            folders[name] = local_folder(name)
        except QuothError as error:
            yield Finding("fault", "Model", str(error))
        else:
            yield _presence(name, folders[name])
    if folder := folders.get(settings.model):
        weights: float = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    else:
        weights = _DEFAULT_MODEL_BYTES if settings.model == DEFAULT_MODEL else 0
    if missing := [name for name in folders if not folders[name]]:
        # The generator is downloaded, and kept again at half the size as int8.
        yield _room(1.5 * weights * (settings.model in missing) + _SMALL_MODELS_BYTES * (missing != [settings.model]))
    try:
        device = pick_device(settings.device)
    except QuothError as error:
        yield Finding("fault", "Device", str(error))
        return
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        yield Finding("ok", "Device", f"Models run on {card.name}.")
        yield _memory("The GPU", card.total_memory, weights + _SMALL_MODELS_BYTES, "Set QUOTH_DEVICE=cpu")
    else:
        yield Finding("ok", "Device", f"Models run on {device}, with {torch.get_num_threads()} threads.")
        # At best a 16-bit weight becomes one byte.
        yield _memory("This machine", installed_memory(), weights / 2 + _SMALL_MODELS_BYTES, "Add memory")


def installed_memory() -> int:
    with suppress(OSError, ValueError):  # Without a limit the file is absent, or says "max".
        return min(int(_CONTAINER_LIMIT.read_text()), psutil.virtual_memory().total)
    return psutil.virtual_memory().total


async def _served(settings: Settings) -> Finding:
    try:
        name = await asyncio.wait_for(ServedWriter(settings).model_name(), PATIENCE)
    except QuothError as error:
        return Finding("fault", "Model", str(error))
    except TimeoutError:
        return Finding("fault", "Model", f"The model server gave no answer in {PATIENCE:.0f} s. Check QUOTH_MODEL.")
    return Finding("ok", "Model", f"The model server answers, and Quoth will ask it for {name}.")


def _presence(name: str, folder: Path | None) -> Finding:
    if folder:
        return Finding("ok", "Model", f"{name} is on this machine.")
    if constants.HF_HUB_OFFLINE:
        return Finding("fault", "Model", f"{name} is not downloaded. Unset HF_HUB_OFFLINE for one start.")
    return Finding("warning", "Model", f"{name} is not downloaded. Start Quoth once where it can reach the hub.")


def _room(needed: float) -> Finding:
    free = shutil.disk_usage(nearest(Path(constants.HF_HUB_CACHE))).free
    text = f"{free / GB:.1f} GB is free for models in {constants.HF_HUB_CACHE}."
    if free < needed:
        fix = "Free some space, or set XDG_CACHE_HOME to a folder on a larger disk."
        return Finding("warning", "Disk", f"Only {text} They may take {needed / GB:.1f} GB. {fix}")
    return Finding("ok", "Disk", text)


def _memory(holder: str, total: int, weights: float, fix: str) -> Finding:
    needed = weights + _RUNTIME_BYTES
    text = f"{holder} has {total / GB:.1f} GB, and I estimate that Quoth needs at least {needed / GB:.1f} GB."
    if total < needed:
        return Finding("warning", "Memory", f"{text} {fix}, or {_SMALLER}.")
    return Finding("ok", "Memory", text)
