import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import discord as library
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from huggingface_hub import constants

from bot.chat.cipher import unlock
from bot.cli import doctor_machine, doctor_platforms
from bot.cli.doctor import doctor
from engine.database import open_database
from engine.settings import DEFAULT_MODEL
from tests.standins import discord_world as world
from tests.standins.discord import Discord
from tests.standins.discord_rest import Rest
from tests.standins.telegram import TelegramStandIn

ADMINISTRATOR, SEND_IN_THREADS, LIMITED_CONTENT = 1 << 3, 1 << 38, 1 << 19
INVITED = world.EVERYDAY | world.CREATE_THREADS | SEND_IN_THREADS


class Portal(Rest):
    """Also tells the application's flags and the bot's permissions in each server."""

    flags = LIMITED_CONTENT
    permissions = (INVITED,)

    async def _application(self, request, body):
        return await super()._application(request, body) | {"flags": self.flags}

    async def _servers(self, request, body):
        servers = [
            {"id": n, "name": f"Club {n}", "permissions": str(held)} for n, held in enumerate(self.permissions, 1)
        ]
        return servers[int(request.query.get("after", 0)) :][: int(request.query["limit"])]


@pytest.fixture
async def discord(monkeypatch):
    monkeypatch.setattr(library.http.Route, "BASE", library.http.Route.BASE)
    discord = Discord()
    discord.rest = Portal(discord.gateway, discord.guilds, discord.channels)
    async with discord:
        yield discord


@pytest.fixture
async def telegram():
    async with TelegramStandIn() as telegram:
        yield telegram


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    for name in (DEFAULT_MODEL, *doctor_machine.SMALL_MODELS):
        model = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        for file in (
            "refs/main",
            *(f"snapshots/abc/{n}" for n in ("config.json", "tokenizer_config.json", "m.safetensors")),
        ):
            (model / file).parent.mkdir(parents=True, exist_ok=True)
            (model / file).write_text("abc")
    return tmp_path / "hub"


@pytest.fixture
def machine(monkeypatch):
    machine = SimpleNamespace(free=10**11, memory=10**10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: machine)
    monkeypatch.setattr(doctor_machine, "installed_memory", lambda: machine.memory)
    return machine


@pytest.fixture
def examine(quoth, cache, machine):
    """Returns the lines that are not ok, once it has checked the exit status and that no secret shows."""

    async def examine(environment=None, **variables):
        variables = (
            {"DISCORD_TOKEN": None, "TELEGRAM_TOKEN": None, "QUOTH_DEVICE": "cpu"} | (environment or {}) | variables
        )
        result = await quoth(doctor, **variables)
        lines = result.output.splitlines()
        assert result.exception is None or isinstance(result.exception, SystemExit)
        assert result.exit_code == any(line.startswith("fault") for line in lines)
        secrets = [variables.get(name) for name in ("DISCORD_TOKEN", "TELEGRAM_TOKEN", "QUOTH_SECRET_KEY")]
        assert not any(secret[-12:] in result.output for secret in secrets if secret)
        return "\n".join(
            " ".join(line.split()) for line in lines if not line.startswith("ok") and "No token" not in line
        )

    return examine


@pytest.fixture
async def file(settings):
    async with open_database(settings) as database:
        await unlock(settings, database)
    return settings.home / "quoth.db"


async def test_a_healthy_running_bot_is_left_alone(examine, discord, telegram, chat):
    assert await examine(discord.environment | telegram.environment) == ""
    assert {call.method for call in discord.rest.calls} == {"GET"} and not discord.gateway.online
    assert len(telegram.called()) == len(telegram.called("getMe") + telegram.called("getWebhookInfo")) == 2


async def test_a_new_installation_is_told_of_tokens_and_gets_no_home(quoth, settings, cache, machine):
    result = await quoth(doctor, DISCORD_TOKEN=None, TELEGRAM_TOKEN=None)
    assert result.exit_code == 0 and "Put DISCORD_TOKEN" in result.output and not settings.home.exists()


async def test_bad_tokens(examine, discord, telegram):
    both = discord.environment | telegram.environment
    found = await examine(both, DISCORD_TOKEN="mistaken.discord.token", TELEGRAM_TOKEN="1:mistaken-telegram-token")
    assert "fault Discord Discord rejected" in found and "fault Telegram Telegram rejected" in found


async def test_an_error_page_that_repeats_the_token(examine, telegram):
    telegram.fail("getMe", web.Response(status=502, text=f"No route to /bot{telegram.token.replace(':', '%3A')}"))
    assert "QUOTH_TELEGRAM_API_URL" in await examine(telegram.environment)


async def test_a_platform_that_keeps_us_waiting(examine, discord, monkeypatch):
    monkeypatch.setattr(doctor_platforms, "PATIENCE", 0.1)
    discord.rest.fail("GET /users/@me", 502, times=9)
    assert "QUOTH_DISCORD_API_URL" in await examine(discord.environment)


async def test_the_intent_and_privacy_mode(examine, discord, telegram):
    discord.rest.flags, telegram.privacy = 0, True
    intent, privacy = (await examine(discord.environment | telegram.environment)).splitlines()
    assert intent.startswith("warning Discord The Message Content Intent is off") and "/setprivacy" in privacy


async def test_webhooks(examine, telegram):
    url = "https://bot.example.org/hook"
    hooked = telegram.environment | {"QUOTH_TELEGRAM_WEBHOOK_URL": url}
    assert await examine(hooked) == ""
    telegram.webhook = url
    assert await examine(hooked) == ""
    assert "will remove it" in await examine(telegram.environment)
    assert "will replace it" in await examine(hooked, QUOTH_TELEGRAM_WEBHOOK_URL=f"{url}2")
    assert "fault Telegram QUOTH_TELEGRAM_WEBHOOK_URL" in await examine(hooked, QUOTH_TELEGRAM_WEBHOOK_URL="hook")
    telegram.direct().say("Anyone there?")
    telegram.webhook_error = "Connection refused"
    assert "can't deliver to the webhook (Connection refused)" in await examine(hooked)


async def test_shards(examine, discord):
    assert await examine(discord.environment, QUOTH_DISCORD_SHARDS="0-1/4") == ""
    assert "fault Discord QUOTH_DISCORD_SHARDS" in await examine(discord.environment, QUOTH_DISCORD_SHARDS="4")


async def test_a_served_model_is_asked_for_and_not_looked_for(examine, cache):
    shutil.rmtree(next(cache.glob("*SmolLM2*")))

    async def models(_request):
        return web.json_response({"data": [{"id": "small"}]})

    app = web.Application()
    app.router.add_get("/v1/models", models)
    async with TestServer(app) as server:
        assert await examine(QUOTH_MODEL=str(server.make_url("/v1"))) == ""
        assert "fault Model The model server answered 404" in await examine(QUOTH_MODEL=str(server.make_url("/")))


async def test_a_remote_engine_needs_no_models_here(examine, cache, machine):
    shutil.rmtree(cache)
    machine.memory = 10**9
    assert "Model" in await examine()
    async with TestServer(web.Application()) as server:
        found = await examine(QUOTH_ENGINE_URL=str(server.make_url("/")))
    assert "Model" not in found and "Memory" not in found


async def test_permissions_in_every_server(examine, discord):
    discord.rest.permissions = [ADMINISTRATOR, *[INVITED] * 200, INVITED & ~world.VIEW_CHANNEL & ~world.ATTACH_FILES]
    (line,) = (await examine(discord.environment)).splitlines()
    assert "In Club 202 it lacks View Channels, Attach Files." in line and f"permissions={INVITED}" in line
    discord.rest.permissions = []
    assert "in no server" in await examine(discord.environment)
    discord.rest.fail("/guilds", 403)
    assert "could not list" in await examine(discord.environment)


async def test_an_interrupted_download(examine, cache, monkeypatch, machine):
    next(cache.glob("*SmolLM2*/snapshots/*/m.safetensors")).unlink()
    assert (await examine()).startswith(f"warning Model {DEFAULT_MODEL} is not downloaded")
    machine.free = 2 * 10**9
    assert "may take 5.1 GB" in await examine()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert (await examine()).startswith("fault Model")


async def test_a_model_in_a_folder(examine, cache, tmp_path):
    folder = next(cache.glob("*SmolLM2*/snapshots/*"))
    assert await examine(QUOTH_MODEL=str(folder)) == ""
    (folder / "m.safetensors").unlink()
    assert "Copy the whole model" in await examine(QUOTH_MODEL=str(folder))
    assert "fault Model QUOTH_MODEL" in await examine(QUOTH_MODEL=str(tmp_path / "absent"))


async def test_the_device_the_memory_and_the_disk(examine, machine):
    assert "fault Device QUOTH_DEVICE" in await examine(QUOTH_DEVICE="abacus")
    machine.memory, machine.free = 10**9, 10**6
    found = await examine()
    assert "fault Disk" in found and "warning Memory" in found and "smaller model" in found


@pytest.mark.parametrize("start", [0, 4096])
async def test_a_damaged_database(examine, file, start):
    with file.open("rb+") as opened:
        opened.seek(start)
        opened.write(b"\xff" * 4096)
    assert "quoth restore" in await examine()


async def test_a_newer_database_and_misnamed_places(examine, file):
    with closing(sqlite3.connect(file)) as database:
        database.executescript("UPDATE alembic_version SET version_num = '9999'")
    assert "newer Quoth" in await examine()
    assert "is not a folder" in await examine(QUOTH_HOME=str(file))
    assert "no folder" in await examine(QUOTH_DATABASE_URL=f"sqlite:///{file.parent}/absent/quoth.db")


async def test_the_key(examine, file):
    assert "fault Key QUOTH_SECRET_KEY is not" in await examine(QUOTH_SECRET_KEY="a mistaken passphrase")
    (key := file.with_name("secret.key")).chmod(0o644)
    assert "chmod 600" in await examine()
    key.unlink()
    assert "holds no key" in await examine() and not key.exists()
