import pytest

from tests.standins.telegram_chats import BOB


@pytest.fixture
def telegram(telegram):
    telegram.privacy = True
    return telegram


async def notices_after_two_commands(room):
    for _ in range(2):
        room.say("/help")
        await room.wait_for_reply("/ask", quiet=0.1)
    return [post for post in room.posts if "privacy mode" in post.text]


async def test_the_group_and_the_operator_are_told_once(bot, telegram, caplog):
    (notice,) = await notices_after_two_commands(telegram.group())
    assert "/setprivacy" in notice.text
    assert caplog.text.count("/setprivacy") == 1


async def test_a_group_is_told_on_adding_the_bot(bot, telegram):
    room = telegram.group()
    room.add_bot()
    await room.wait_for_reply("privacy mode")
    assert len(await notices_after_two_commands(room)) == 1


async def test_nothing_is_said_where_nothing_is_hidden(bot, telegram):
    promoted = telegram.group()
    promoted.members[telegram.bot["id"]]["status"] = "administrator"
    assert await notices_after_two_commands(promoted) == []
    assert await notices_after_two_commands(telegram.direct(BOB)) == []
    telegram.privacy = False
    assert await notices_after_two_commands(telegram.group()) == []
