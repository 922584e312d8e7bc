"""A website on loopback, and a resolver that knows no other place."""

import socket
import time
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.abc import AbstractResolver
from aiohttp.test_utils import RawTestServer


class LoopbackResolver(AbstractResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self):
        pass


class Website:
    """`pages` maps a path to its body, to a status, or to ("redirect", location)."""

    def __init__(self):
        self.port = None
        self.pages = {}
        self.requests = []
        self.times = []

    def url(self, path, host="club.test"):
        return f"http://{host}:{self.port}{path}"

    def sitemap(self, *paths):
        urls = "".join(f"<url><loc>{self.url(path)}</loc></url>" for path in paths)
        return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>'

    async def handle(self, request):
        self.requests.append(request.path)
        self.times.append(time.monotonic())
        match self.pages.get(request.path, 404):
            case int(status):
                return web.Response(status=status)
            case ("redirect", location):
                return web.Response(status=302, headers={"Location": location})
            case bytes(body):
                return web.Response(body=body)
            case text:
                return web.Response(text=text, content_type="text/html")


@asynccontextmanager
async def serve():
    site = Website()
    async with RawTestServer(site.handle, host="127.0.0.1") as server:
        site.port = server.port
        yield site
