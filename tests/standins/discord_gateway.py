"""The stand-in's gateway: one session, with heartbeats, resuming and the privileged intent."""

from aiohttp import web

from tests.standins.discord_world import BOT, TOKEN, snowflake

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, _HELLO, _HEARTBEAT_ACK = 0, 1, 2, 6, 10, 11
_INVALID_SESSION = 9
_MESSAGE_CONTENT = 1 << 15


class Gateway:
    def __init__(self, guilds, channels):
        self.url = None
        self.heartbeat_ms = 41_250
        self.content_intent_allowed = True
        self.token = TOKEN
        self.heartbeats = 0
        self.resumable = True
        self._guilds, self._channels = guilds, channels
        self._socket = None
        self._intents = 0
        self._frames = []

    @property
    def online(self):
        return self._socket is not None and not self._socket.closed

    async def connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": _HELLO, "d": {"heartbeat_interval": self.heartbeat_ms}})
        async for received in socket:
            frame = received.json()
            if frame["op"] == _HEARTBEAT:
                self.heartbeats += 1
                await socket.send_json({"op": _HEARTBEAT_ACK, "d": None})
            elif frame["op"] == _IDENTIFY:
                await self._identify(socket, frame["d"])
            elif frame["op"] == _RESUME and not self.resumable:
                await socket.send_json({"op": _INVALID_SESSION, "d": False})
            elif frame["op"] == _RESUME:
                self._socket = socket
                for missed in self._frames[frame["d"]["seq"] :]:
                    await socket.send_json(missed)
                await self.dispatch("RESUMED", {})
        return socket

    async def close(self, code):
        if self.online:
            await self._socket.close(code=code)

    async def dispatch(self, event, payload):
        self._frames.append(frame := {"op": _DISPATCH, "t": event, "s": len(self._frames) + 1, "d": payload})
        if self.online:
            await self._socket.send_json(frame)

    async def announce(self, event, message, **fields):
        if message.ephemeral:
            return
        if event == "MESSAGE_CREATE":
            message.channel.last_message_id = message.id
        payload = message.payload() | message.channel.location() | fields
        if guild := message.channel.guild:
            payload["member"] = guild.member(message.author)
            if not (self._intents & _MESSAGE_CONTENT or BOT in (message.author, *message.mentions)):
                payload["content"] = ""
        await self.dispatch(event, payload)

    async def _identify(self, socket, identity):
        if identity["token"] != self.token:
            await socket.close(code=4004)
        elif identity["intents"] & _MESSAGE_CONTENT and not self.content_intent_allowed:
            await socket.close(code=4014)
        else:
            self._socket, self._intents, self._frames = socket, identity["intents"], []
            guilds = [{"id": guild.id, "unavailable": True} for guild in self._guilds.values()]
            ready = {"user": BOT.payload(), "session_id": snowflake(), "resume_gateway_url": self.url, "guilds": guilds}
            await self.dispatch("READY", ready)
            for guild in self._guilds.values():
                await self.dispatch("GUILD_CREATE", guild.payload(self._channels.values()))
