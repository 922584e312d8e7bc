"""The outlet of a request that an earlier run left unanswered."""

from typing import Any

import discord

from bot.chat.commands import is_private
from bot.chat.inbox import Request
from bot.discord.outlets import ChannelOutlet, InteractionOutlet


def outlet_for(client: discord.Client, request: Request) -> ChannelOutlet:
    channel = client.get_partial_messageable(int(request.place.conversation.removeprefix("discord:")))
    event_id = int(request.id)
    if request.command and request.token:
        payload: Any = {
            "id": event_id,
            "type": discord.InteractionType.application_command.value,
            "application_id": client.application_id,
            "token": request.token,
            "version": 1,
            "attachment_size_limit": 0,
            "channel": {"id": channel.id, "type": discord.ChannelType.private.value},
        }
        # discord.py has no public way to answer an interaction that it did not receive itself.
        interaction = discord.Interaction(data=payload, state=client._connection)
        return InteractionOutlet(channel, interaction, private=is_private(request.command), sent=request.sent)
    # A thread that was opened on the question has the question's id, and does not hold it.
    quoted = not request.place.direct and channel.id != event_id
    target = channel.get_partial_message(event_id).to_reference(fail_if_not_exists=False) if quoted else None
    return ChannelOutlet(channel, event_id, target, sent=request.sent)
