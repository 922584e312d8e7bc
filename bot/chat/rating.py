"""The buttons under an answer, and /gaps."""

from bot.chat import phrases
from bot.chat.call import Call, Services
from bot.chat.events import Press
from bot.chat.outlet import Button, Span
from engine.errors import QuothError

VOTE_BUTTONS = (Button("👍", "vote:up"), Button("👎", "vote:down"))

_LISTED_GROUPS = 15
_EXAMPLES = 3
_QUESTION_CHARACTERS = 150


def is_vote(press: Press) -> bool:
    return any(press.data == button.data for button in VOTE_BUTTONS)


async def vote(services: Services, press: Press) -> str:
    """Returns what to tell the voter."""
    if await services.privacy.has_opted_out(press.author.id):
        return phrases.VOTE_OPTED_OUT
    helpful = press.data == VOTE_BUTTONS[0].data
    if not await services.feedback.vote(press, helpful=helpful):
        return phrases.VOTE_EXPIRED
    return phrases.VOTED_UP if helpful else phrases.VOTED_DOWN


async def show_gaps(services: Services, call: Call) -> None:
    place = call.invocation.place
    gaps = await services.feedback.gaps(place.space, place.channels)
    if not gaps:
        raise QuothError(phrases.NO_GAPS)
    questions = [phrases.clip(gap.question, _QUESTION_CHARACTERS) for gap in gaps]
    async with call.outlet.typing():
        groups = await services.engine.group(questions)
    spans = [Span(phrases.GAPS)]
    for group in groups[:_LISTED_GROUPS]:
        disliked = sum(gaps[index].disliked for index in group)
        examples = list(dict.fromkeys(questions[index] for index in group))[:_EXAMPLES]
        tally = f"{len(group)}×" + (f" ({disliked} 👎)" if disliked else "")
        spans += [Span("\n"), Span(tally, "bold"), Span(" " + " · ".join(f"“{each}”" for each in examples))]
    await call.show((*spans, Span(phrases.more(len(groups) - _LISTED_GROUPS))))
