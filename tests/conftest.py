import asyncio
from uuid import uuid4

import hypothesis
import pytest

from bot.chat.chat import open_chat
from engine.database import open_database
from engine.settings import Settings
from tests.scripted import ScriptedEngine

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", metavar="URL", help="Use this PostgreSQL database, with a new schema for each test.")


def pytest_collection_modifyitems(config, items):
    other = "sqlite" if config.getoption("postgres") else "postgres"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.fixture
def database_url(pytestconfig):
    if (server := pytestconfig.getoption("postgres")) is None:
        yield None
        return
    import asyncpg

    async def execute(statement):
        connection = await asyncpg.connect(server)
        await connection.execute(statement)
        await connection.close()

    schema = f"test_{uuid4().hex}"
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(execute(f"CREATE SCHEMA {schema}"))
        yield f"{server}{'&' if '?' in server else '?'}search_path={schema}"
        runner.run(execute(f"DROP SCHEMA {schema} CASCADE"))


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(home=tmp_path / "home", open_access=True, database_url=database_url)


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
