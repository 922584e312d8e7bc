"""What the adapter itself says, to a chat or to the operator."""

FILE_TOO_BIG = "Telegram lets bots download files of up to 20 MB. Please send this one in smaller parts."
FILE_UNAVAILABLE = "I couldn't download that file from Telegram. Please send it again."
PRIVACY_MODE = (
    "Telegram's privacy mode hides most of this group's messages from me, even mentions: I see only commands and "
    "replies to me. To fix that, make me an admin. Or whoever runs me can send /setprivacy to @BotFather, choose "
    "Disable, then remove me from the group and add me again."
)

PRIVACY_MODE_LOG = (
    "Privacy mode hides the messages of Telegram group %d from the bot. Make the bot an admin there, or send "
    "/setprivacy to @BotFather, choose Disable, then remove the bot from the group and add it again."
)
BAD_TOKEN = "Telegram rejected TELEGRAM_TOKEN. Send /token to @BotFather and copy the whole token again."
NO_TOKEN = "Set TELEGRAM_TOKEN to the token that @BotFather gave you."
CONFLICT = "Another program is receiving this bot's updates. Stop it, or give Quoth a token of its own."
BAD_WEBHOOK_URL = (
    "QUOTH_TELEGRAM_WEBHOOK_URL must be the https:// address at which Telegram can reach your proxy. "
    "Unset it to fetch messages by polling."
)


def webhook_refused(reason: str) -> str:
    return f"Telegram refused the webhook ({reason[:200]}). Check QUOTH_TELEGRAM_WEBHOOK_URL."


def webhook_failing(reason: str) -> str:
    return (
        f"Telegram can't deliver to the webhook ({reason[:200]}). Check that Quoth runs, "
        "and that your proxy forwards to QUOTH_TELEGRAM_WEBHOOK_PORT on 127.0.0.1."
    )


def unreachable(reason: str) -> str:
    return f"I can't reach Telegram ({reason[:200]}). Check the network, and QUOTH_TELEGRAM_API_URL if you have set it."


def online(username: str, code: str | None) -> str:
    link = f"https://t.me/{username}"
    talk, add = (f"?start={code}", f"?startgroup={code}") if code else ("", "?startgroup")
    return f"Telegram: @{username} is online.\n  Talk to it:         {link}{talk}\n  Add it to a group:  {link}{add}"
