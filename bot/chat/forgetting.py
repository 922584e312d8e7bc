"""/reset, /forget and /privacy."""

from bot.chat import phrases
from bot.chat.call import Call, Services
from bot.chat.departures import GRACE_DAYS
from bot.chat.outlet import Upload
from engine.errors import QuothError


async def reset(services: Services, call: Call) -> None:
    await services.history.reset(call.invocation.place.conversation, call.mark)
    await services.shares.sweep()
    await call.say(phrases.RESET)


async def forget(services: Services, call: Call) -> None:
    await _erase(services, call.invocation.author.id, call.mark)
    await call.say(phrases.FORGOTTEN)


async def privacy(services: Services, call: Call) -> None:
    place, person = call.invocation.place, call.invocation.author.id
    match "".join(filter(str.isalpha, call.invocation.argument.lower())):
        case "export" | "exportmine":
            if place.platform == "telegram" and not place.direct:
                raise QuothError(phrases.EXPORT_IN_PRIVATE)
            upload = Upload("my-data.json", await services.privacy.export(person))
            await call.send_file(upload, phrases.OWN_DATA, too_large=phrases.OWN_DATA_TOO_LARGE)
        case "optout":
            await services.privacy.opt_out(person)
            await _erase(services, person, await services.history.mark())
            await call.say(phrases.OPTED_OUT)
        case "optin":
            await services.privacy.opt_in(person)
            await call.say(phrases.OPTED_IN)
        case _:
            stored = phrases.WHAT_IS_STORED.format(days=services.settings.history_days, grace=GRACE_DAYS)
            choices = phrases.OPTED_OUT if await services.privacy.has_opted_out(person) else phrases.PRIVACY_CHOICES
            await call.say(f"{stored}\n\n{choices}")


async def _erase(services: Services, person: str, mark: int) -> None:
    await services.access.forget(person)
    await services.rules.forget(person)
    await services.feedback.forget(person)
    await services.history.erase_quotes(await services.engine.quote_store.forget(person))
    await services.history.forget(person, mark)
    await services.shares.sweep()
