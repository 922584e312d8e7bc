"""A Discord on loopback, and the hands of its users.

async with Discord() as discord:
    ...  # Start the bot with `discord.environment`, in this process or another.
    await discord.wait_until_online()
    reply = await discord.wait_for_reply(await discord.ask("Hello"))
"""

import asyncio
import time

from aiohttp import web

from tests.standins import discord_world as world
from tests.standins.discord_gateway import Gateway
from tests.standins.discord_rest import PREFIX, Rest
from tests.standins.discord_world import BOT, MEMBER, Channel, Guild, Interaction, Message, snowflake

_STRING, _ATTACHMENT = 3, 11


class Discord:
    """It begins with one server and one channel, `general`, where everything happens unless told otherwise."""

    def __init__(self, *, patience=10):
        self.patience = patience
        self.guilds, self.channels, self.uploads = {}, {}, {}
        self.gateway = Gateway(self.guilds, self.channels)
        self.rest = Rest(self.gateway, self.guilds, self.channels)

    async def __aenter__(self):
        self.general = await self.add_server("Reading Room")
        app = web.Application()
        app.add_routes([web.get("/gateway", self.gateway.connect), web.get("/files/{id}", self._download)])
        app.add_subapp(PREFIX, self.rest.application())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.gateway.url = f"ws://{self._address}/gateway"
        return self

    async def __aexit__(self, *_):
        await self.gateway.close(1001)
        await self._runner.cleanup()

    @property
    def environment(self):
        return {
            "DISCORD_TOKEN": world.TOKEN,
            "QUOTH_DISCORD_API_URL": f"http://{self._address}{PREFIX}",
            "QUOTH_DISCORD_GATEWAY_URL": self.gateway.url,
        }

    async def add_server(self, name):
        """Returns its first channel."""
        guild = Guild(name)
        await self.add_bot(guild)
        return await self.add_channel("general", guild=guild)

    async def add_channel(self, name, *, guild=None, **fields):
        channel = Channel(name, guild or self.general.guild, **fields)
        self.channels[channel.id] = channel
        await self.gateway.dispatch("THREAD_CREATE" if channel.parent else "CHANNEL_CREATE", channel.payload())
        return channel

    async def add_thread(self, *, on=None, parent=None, private=False, owner=MEMBER):
        kind = world.PRIVATE_THREAD if private else world.PUBLIC_THREAD
        parent = parent or self.general
        return await self.add_channel("thread", id=on.id if on else snowflake(), type=kind, parent=parent, owner=owner)

    async def post(self, forum, title, content):
        """Open a forum post. Returns its first message, which has the post's id."""
        thread = await self.add_channel(title, type=world.PUBLIC_THREAD, parent=forum)
        return await self.say(content, channel=thread, id=thread.id)

    async def remove_bot(self, guild):
        del self.guilds[guild.id]
        await self.gateway.dispatch("GUILD_DELETE", {"id": guild.id})

    async def add_bot(self, guild):
        self.guilds[guild.id] = guild
        await self.gateway.dispatch("GUILD_CREATE", guild.payload(self.channels.values()))

    def open_direct(self):
        channel = Channel("direct", None, type=world.DIRECT)
        self.channels[channel.id] = channel
        return channel

    async def say(self, content, *, channel=None, author=MEMBER, mentions=(), reply_to=None, file=None, **fields):
        """`fields` are laid over the event's payload."""
        mentions = (*mentions, BOT) if BOT.mention in content else mentions
        message = Message(channel or self.general, author, content, mentions=mentions, reply_to=reply_to)
        message.attachments = [self._upload(*file)] if file else []
        message.id = fields.get("id", message.id)
        self.rest.messages[message.id] = message
        await self.gateway.announce("MESSAGE_CREATE", message, **fields)
        return message

    async def ask(self, text, **options):
        return await self.say(f"{BOT.mention} {text}", **options)

    async def edit(self, message, content):
        message.content = content
        await self.gateway.announce("MESSAGE_UPDATE", message, edited_timestamp="2026-01-01T00:00:00+00:00")

    async def delete(self, *messages):
        for message in messages:
            message.deleted = True
        location, ids = messages[0].channel.location(), [message.id for message in messages]
        if len(ids) == 1:
            await self.gateway.dispatch("MESSAGE_DELETE", location | {"id": ids[0]})
        else:
            await self.gateway.dispatch("MESSAGE_DELETE_BULK", location | {"ids": ids})

    async def slash(self, name, argument=None, *, file=None, channel=None, author=MEMBER, age=0):
        """Use a registered command. `file` is a name and its bytes; `age` is how late the event arrives."""
        command = self.rest.commands[name]
        names = {option["type"]: option["name"] for option in command.get("options", [])}
        data = {"id": command["id"], "name": name, "type": 1, "options": []}
        if argument is not None:
            data["options"].append({"type": _STRING, "name": names[_STRING], "value": argument})
        if file:
            attachment = self._upload(*file)
            key = attachment["id"]
            data["options"].append({"type": _ATTACHMENT, "name": names[_ATTACHMENT], "value": key})
            data["resolved"] = {"attachments": {key: attachment}}
        interaction = Interaction(channel or self.general)
        interaction.grow_older(age)
        return await self._interact(interaction, author, type=2, data=data)

    async def use_menu(self, message, label="Find a quote", *, author=MEMBER):
        """Use one of the bot's entries in a message's context menu."""
        command = self.rest.commands[label]
        assert command["type"] == 3
        data = {"id": command["id"], "name": command["name"], "type": 3, "target_id": message.id}
        data["resolved"] = {"messages": {message.id: message.payload()}}
        return await self._interact(Interaction(message.channel), author, type=2, data=data)

    async def press(self, message, label, *, author=MEMBER):
        data = {"custom_id": message.buttons[label], "component_type": 2}
        interaction = Interaction(message.channel, original=message)
        return await self._interact(interaction, author, type=3, data=data, message=message.payload())

    def replies(self, event):
        """What the bot has posted in the channel of a message or an interaction since then."""
        return [
            message
            for message in self.rest.messages.values()
            if message.author == BOT and message.channel is event.channel and int(message.id) > int(event.id)
            if not (message.deleted or message.loading)
        ]

    async def wait_for_reply(self, event, containing="", *, quiet=0):
        """The first reply that shows `containing`, once the bot has made no call for `quiet` seconds."""
        found = await self.wait_until(lambda: [reply for reply in self.replies(event) if containing in reply.text])
        calls = None
        while calls != len(self.rest.calls):
            calls = len(self.rest.calls)
            await asyncio.sleep(quiet)
        return found[0]

    async def wait_until_online(self):
        await self.wait_until(lambda: self.gateway.online)

    async def wait_until(self, condition):
        deadline = time.monotonic() + self.patience
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Gave up waiting. The last calls were {self.rest.calls[-3:]}"
            await asyncio.sleep(0.01)
        return result

    async def _interact(self, interaction, author, **fields):
        self.rest.interactions[interaction.token] = interaction
        guild = interaction.channel.guild
        payload = {
            "id": interaction.id,
            "application_id": BOT.id,
            "token": interaction.token,
            "version": 1,
            "channel": interaction.channel.payload(),
            "attachment_size_limit": 10 * 2**20,
            "authorizing_integration_owners": {},
            **({"guild_id": guild.id, "member": guild.member(author)} if guild else {"user": author.payload()}),
        }
        await self.gateway.dispatch("INTERACTION_CREATE", payload | fields)
        return interaction

    def _upload(self, name, content):
        key = snowflake()
        self.uploads[key], url = content, f"http://{self._address}/files/{key}"
        return {"id": key, "filename": name, "size": len(content), "url": url, "proxy_url": url}

    async def _download(self, request):
        content = self.uploads.get(request.match_info["id"])
        return web.Response(status=404) if content is None else web.Response(body=content)
