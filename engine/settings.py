"""An installation's settings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dotenv import dotenv_values
from platformdirs import user_data_path

from engine.errors import QuothError
from engine.selection.names import SELECTORS

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True, kw_only=True)
class Settings:
    home: Path
    model: str = DEFAULT_MODEL
    model_name: str | None = None
    model_key: str | None = field(default=None, repr=False)
    multilingual: bool = False
    selector: str | None = None
    device: str = "auto"
    weights: Path | None = None
    unsourced: bool = False
    open_access: bool = False
    history_days: int = 30
    history_messages: int = 500
    database_url: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    discord_token: str | None = field(default=None, repr=False)
    telegram_token: str | None = field(default=None, repr=False)
    discord_api_url: str | None = None
    discord_gateway_url: str | None = None
    telegram_api_url: str | None = None
    telegram_webhook_url: str | None = field(default=None, repr=False)
    telegram_webhook_port: int = 8443
    discord_shards: str | None = None
    metrics_port: int | None = None
    engine_url: str | None = None
    engine_token: str | None = field(default=None, repr=False)

    @property
    def model_is_served(self) -> bool:
        return self.model.lower().startswith(("http://", "https://"))

    @classmethod
    def load(cls) -> Self:
        """Read the environment, and under it `.env` in the working folder."""
        try:
            saved = dotenv_values(".env", encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise QuothError("I can't read .env. Save it as UTF-8 text that this user may read.") from error
        return cls.parse({**saved, **os.environ})

    @classmethod
    def parse(cls, variables: Mapping[str, str | None]) -> Self:
        values = {name: value.strip() for name, value in variables.items() if value and value.strip()}
        return cls(
            home=Path(values.get("QUOTH_HOME") or user_data_path("quoth")).expanduser(),
            model=values.get("QUOTH_MODEL", cls.model),
            model_name=values.get("QUOTH_MODEL_NAME"),
            model_key=values.get("QUOTH_MODEL_KEY"),
            multilingual=_switch(values, "QUOTH_MULTILINGUAL"),
            selector=_choice(values, "QUOTH_SELECTOR", SELECTORS) if "QUOTH_SELECTOR" in values else None,
            device=values.get("QUOTH_DEVICE", cls.device).lower(),
            weights=_folder(values, "QUOTH_WEIGHTS"),
            unsourced=_switch(values, "QUOTH_UNSOURCED"),
            open_access=_choice(values, "QUOTH_ACCESS", ["invite", "open"]) == "open",
            history_days=_count(values, "QUOTH_HISTORY_DAYS", cls.history_days),
            history_messages=_count(values, "QUOTH_HISTORY_MESSAGES", cls.history_messages),
            database_url=values.get("QUOTH_DATABASE_URL"),
            secret_key=values.get("QUOTH_SECRET_KEY"),
            discord_token=values.get("DISCORD_TOKEN"),
            telegram_token=values.get("TELEGRAM_TOKEN"),
            discord_api_url=values.get("QUOTH_DISCORD_API_URL"),
            discord_gateway_url=values.get("QUOTH_DISCORD_GATEWAY_URL"),
            telegram_api_url=values.get("QUOTH_TELEGRAM_API_URL"),
            telegram_webhook_url=values.get("QUOTH_TELEGRAM_WEBHOOK_URL"),
            telegram_webhook_port=_port(values, "QUOTH_TELEGRAM_WEBHOOK_PORT") or cls.telegram_webhook_port,
            discord_shards=values.get("QUOTH_DISCORD_SHARDS"),
            metrics_port=_port(values, "QUOTH_METRICS_PORT"),
            engine_url=values.get("QUOTH_ENGINE_URL"),
            engine_token=values.get("QUOTH_ENGINE_TOKEN"),
        )


def _choice(values: Mapping[str, str], name: str, choices: Sequence[str]) -> str:
    """The first choice is the default."""
    value = values.get(name, choices[0])
    if value.lower() not in choices:
        raise QuothError(f"{name} is {value!r}. Set it to one of: {', '.join(choices)}.")
    return value.lower()


def _switch(values: Mapping[str, str], name: str) -> bool:
    off, on = ["off", "false", "no", "0"], ["on", "true", "yes", "1"]
    return _choice(values, name, off + on) in on


def _count(values: Mapping[str, str], name: str, default: int) -> int:
    value = values.get(name, str(default))
    if not value.isdecimal() or int(value) < 1:
        raise QuothError(f"{name} is {value!r}. Set it to a whole number above zero.")
    return int(value)


def _port(values: Mapping[str, str], name: str) -> int | None:
    if name not in values:
        return None
    if not values[name].isdecimal() or not 0 < int(values[name]) < 65536:
        raise QuothError(f"{name} is {values[name]!r}. Set it to a port, from 1 to 65535.")
    return int(values[name])


def _folder(values: Mapping[str, str], name: str) -> Path | None:
    if name not in values:
        return None
    if not (folder := Path(values[name]).expanduser()).is_dir():
        raise QuothError(f"{name} is {values[name]!r}, which is not a folder.")
    return folder
