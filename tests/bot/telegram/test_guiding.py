import pytest

from bot.chat import phrases
from tests.standins.telegram_chats import ALICE, ANONYMOUS, BOB


async def test_a_newcomer_is_guided_and_gets_an_approved_answer_on_the_way(bot, telegram, engine):
    engine.consults_approvals = True
    room = telegram.group()
    room.say("/approve", reply_to=room.say("Behind the hall.", reply_to=room.say("Is there parking?", by=BOB)))
    await room.wait_for_reply("Approved as number 1")
    room.say("/goals set Rules > Roles > Events")
    await room.wait_for_reply("Step 3")

    room.say("/guide", by=BOB)
    first = await room.wait_for_reply("Step 1")
    assert await room.press(first, "Next") == phrases.NOT_YOUR_STEP
    await room.press(first, "Next", by=BOB)
    await room.wait_for_reply("Step 2")
    room.say("/ask Is there parking?", by=BOB)
    assert (await room.wait_for_reply()).text == f"Behind the hall.\n\n{phrases.APPROVED_MARK}"
    assert (await room.wait_for_reply("Step 3")).text.endswith(phrases.GUIDE_OVER)


@pytest.mark.parametrize("in_topic", [False, True])
async def test_an_anonymous_admin_can_press_next_at_every_step(bot, telegram, in_topic):
    room = telegram.group()
    room.members[ALICE["id"]]["is_anonymous"] = True
    room.say("/goals set Rules > Roles > Events", by=ANONYMOUS)
    await room.wait_for_reply("Step 3")
    room.say("/guide", by=ANONYMOUS, topic=room.open_topic("Welcome", by=BOB) if in_topic else None)
    for number in (1, 2):
        step = await room.wait_for_reply(f"Step {number}")
        assert await room.press(step, "Next", by=BOB) == phrases.NOT_YOUR_STEP
        assert await room.press(step, "Next", by=ALICE) == ""
    await room.wait_for_reply("Step 3")
