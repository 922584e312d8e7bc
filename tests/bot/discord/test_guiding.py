from bot.chat import phrases
from engine.knowledge.documents import Shelf
from tests.standins.discord_world import MODERATOR


async def test_a_newcomer_is_guided_and_gets_an_approved_answer_on_the_way(discord, engine):
    engine.consults_approvals = True
    await engine.library.learn_upload("handbook.md", b"The hall opens at nine.", Shelf("default"))
    answer = await discord.wait_for_reply(await discord.ask("When does the hall open?"), "nine", quiet=0.05)
    approving = await discord.use_menu(answer, "Approve this answer", author=MODERATOR)
    await discord.wait_for_reply(approving, "Approved as number 1")
    await discord.wait_for_reply(await discord.slash("goals", "set Rules > Roles > Events", author=MODERATOR), "Step 3")

    first = await discord.wait_for_reply(await discord.slash("guide"), "Step 1")
    await discord.wait_for_reply(await discord.press(first, "Next"), "Step 2")
    asked = await discord.ask("When does the hall open?")
    await discord.wait_for_reply(asked, phrases.GUIDE_OVER)
    approved, last = discord.replies(asked)
    assert approved.text.startswith(f"It opens at nine.\n\n{phrases.APPROVED_MARK}")
    assert "Events matter." in last.text and not last.buttons
    await discord.wait_for_reply(await discord.press(first, "Stop"), "isn't your current step")
