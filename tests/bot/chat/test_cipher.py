import asyncio
import stat
from dataclasses import replace

import pytest

from bot.chat import tables
from bot.chat.cipher import unlock
from engine.errors import QuothError
from tests.bot.chat.room import rows


async def test_two_first_starts_share_one_private_key_file(settings, database):
    first, second = await asyncio.gather(unlock(settings, database), unlock(settings, database))
    assert second.unseal(first.seal("words")) == "words"
    assert stat.S_IMODE((settings.home / "secret.key").stat().st_mode) == 0o600


async def test_the_key_can_move_from_the_file_to_the_setting(settings, database):
    sealed = (await unlock(settings, database)).seal("words")
    path = settings.home / "secret.key"
    moved = replace(settings, secret_key=path.read_text().strip())
    path.unlink()
    assert (await unlock(moved, database)).unseal(sealed) == "words"
    assert not path.exists()


@pytest.mark.parametrize(
    ("setting", "file", "cause"),
    [("wrong", None, "QUOTH_SECRET_KEY is not"), (None, "wrong", "secret.key is not"), (None, None, "holds no key")],
)
async def test_a_wrong_or_missing_key_is_refused_and_overwrites_nothing(settings, database, setting, file, cause):
    right = replace(settings, secret_key="the right key")
    sealed = (await unlock(right, database)).seal("words")
    before = await rows(database, tables.secrets)
    path = settings.home / "secret.key"
    if file:
        path.write_text(file)
    with pytest.raises(QuothError, match=cause):
        await unlock(replace(settings, secret_key=setting), database)
    assert (path.read_text() if path.exists() else None) == file
    assert await rows(database, tables.secrets) == before
    assert (await unlock(right, database)).unseal(sealed) == "words"
