import hypothesis
import pytest

from bot.chat.chat import open_chat
from engine.database import open_database
from engine.settings import Settings
from tests.scripted import ScriptedEngine

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", open_access=True)


@pytest.fixture
async def database(settings):
    async with open_database(settings) as database:
        yield database


@pytest.fixture
def engine(database):
    return ScriptedEngine(database)


@pytest.fixture
async def chat(settings, database, engine):
    async with open_chat(settings, database, engine) as chat:
        yield chat
