"""The other tests mean something only if the stand-in refuses what Discord refuses."""

import aiohttp
import pytest

from tests.standins.discord_world import TOKEN


@pytest.fixture
async def post(offline):
    url = f"{offline.environment['QUOTH_DISCORD_API_URL']}/channels/{offline.general.id}/messages"
    async with aiohttp.ClientSession(headers={"Authorization": f"Bot {TOKEN}"}) as session:

        async def post(content, **fields):
            body = {"content": content, "allowed_mentions": {"parse": []}, **fields}
            async with session.post(url, json=body) as response:
                return response.status, (await response.json()).get("code")

        yield post


async def test_it_refuses_long_blank_and_orphaned_messages(offline, post):
    await offline.delete(gone := await offline.say("Gone"))
    assert await post("😀" * 2000) == (200, None)
    assert await post("a" * 2001) == (400, 50035)
    assert await post(" \n") == (400, 50006)
    assert await post("Reply", message_reference={"message_id": gone.id}) == (400, 50035)


async def test_it_limits_the_rate_of_a_channel(post):
    assert [(await post("Again"))[0] for _ in range(6)] == [200] * 5 + [429]
