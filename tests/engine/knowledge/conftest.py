import pytest

from engine.knowledge.network import Network
from tests.engine.knowledge.shelf import Shelved
from tests.engine.knowledge.website import LoopbackResolver, serve


@pytest.fixture
def shelved(database):
    return Shelved(database, Network(LoopbackResolver(), pause=0))


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


@pytest.fixture
async def site():
    async with serve() as site:
        yield site
