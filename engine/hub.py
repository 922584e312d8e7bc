"""Model files: from a folder, from the cache, or else from the Hugging Face hub."""

import logging
from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import enable_progress_bars

from engine.errors import QuothError

_WANTED = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]

log = logging.getLogger(__name__)


def local_folder(name: str) -> Path | None:
    """None for a hub model that has yet to be downloaded."""
    if ((folder := Path(name).expanduser()) / "config.json").is_file():
        if not _is_whole(folder):
            raise QuothError(f"{name} lacks its safetensors weights or its tokenizer. Copy the whole model there.")
        return folder
    try:
        cached = try_to_load_from_cache(name, "config.json")
    except ValueError:
        raise QuothError(f"QUOTH_MODEL is {name!r}. Name a folder that holds config.json, or a hub model.") from None
    return Path(cached).parent if isinstance(cached, str) and _is_whole(Path(cached).parent) else None


def model_folder(name: str) -> Path:
    """A cached model is used without asking the hub, so that a start needs no network."""
    if folder := local_folder(name):
        return folder
    try:
        enable_progress_bars()  # Silencing transformers' own bars silences these too.
        log.info("Downloading %s. This happens once.", name)
        return Path(snapshot_download(name, allow_patterns=_WANTED, ignore_patterns=["*/*"]))
    except Exception as error:  # The hub's client raises its own errors, httpx's and the file system's.
        raise QuothError(
            f"I can't get the model {name!r} ({type(error).__name__}). It must be a folder that holds config.json, "
            "or a model on huggingface.co that this machine can reach."
        ) from error


def _is_whole(folder: Path) -> bool:
    """False after an interrupted download. Shards are named `model-00001-of-00003.safetensors`."""
    weights = [file.stem for file in folder.glob("*.safetensors")]
    shards = max((int(stem.rpartition("-of-")[2]) for stem in weights if "-of-" in stem), default=1)
    return len(weights) >= shards and (folder / "tokenizer_config.json").is_file()
