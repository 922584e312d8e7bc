"""What a request is given when the bot was stopped before it had its answer."""

from bot.chat import phrases
from bot.chat.answering import answer
from bot.chat.call import Question, Services
from bot.chat.delivery import tell
from bot.chat.inbox import Request
from bot.chat.outlet import Outlet
from bot.chat.standing import is_listening


async def resume(services: Services, request: Request, private: bool, outlet: Outlet) -> None:
    """No command is run again: it may have taken effect already, and its arguments and files were not kept."""
    if not await is_listening(services, request.place):
        return
    if request.turn is not None and request.answer_from is not None:
        question = Question(place=request.place, mark=request.turn)
        begun = request.sent[request.answer_from :]
        await answer(services, question, outlet, repeat=bool(request.token), begun=begun)
    elif request.turn is not None or not request.sent:
        what = f"`/{request.command}`" if request.command else "that"
        await tell(outlet, phrases.INTERRUPTED.format(what=what), private=private)
