"""A gateway with a session for each shard. Give it to the stand-in before entering it: `shard(Discord())`."""

from tests.standins.discord_gateway import Gateway
from tests.standins.discord_rest import Rest


def shard(discord):
    discord.gateway = ShardedGateway(discord.guilds, discord.channels)
    discord.rest = Rest(discord.gateway, discord.guilds, discord.channels)
    return discord


class ShardedGateway(Gateway):
    def __init__(self, guilds, channels):
        super().__init__(guilds, channels)
        self.sessions = {}

    @property
    def online(self):
        return any(session.online for session in self.sessions.values())

    async def connect(self, request):
        return await _Session(self).connect(request)

    async def close(self, code):
        for session in self.sessions.values():
            await session.close(code)

    async def dispatch(self, event, payload):
        guild = payload["id"] if event.startswith("GUILD_") else payload.get("guild_id", 0)
        for session in self.sessions.values():
            if session.has(guild):
                await session.dispatch(event, payload)


class _Session(Gateway):
    def __init__(self, whole):
        super().__init__({}, whole._channels)
        self.url, self._whole = whole.url, whole

    def has(self, guild_id):
        return (int(guild_id) >> 22) % self._count == self._id

    async def _identify(self, socket, identity):
        self._id, self._count = identity["shard"]
        self._guilds.update({key: guild for key, guild in self._whole._guilds.items() if self.has(key)})
        self._whole.sessions[self._id], self._whole._intents = self, identity["intents"]
        await super()._identify(socket, identity)
