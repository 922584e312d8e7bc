import pytest

from tests.bot.chat.room import Room


@pytest.fixture
def room(chat):
    return Room(chat)
