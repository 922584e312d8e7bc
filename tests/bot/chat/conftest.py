import pytest

from tests.bot.chat.room import Room
from tests.engine.knowledge.website import serve


@pytest.fixture
def room(chat):
    return Room(chat)


@pytest.fixture
async def site(engine):
    """A website whose address counts as public."""
    engine.public.add("127.0.0.1")
    async with serve() as site:
        site.pages["/rules"] = "<title>Club rules</title><p>Boats are booked a day ahead of the trip.</p>"
        yield site
