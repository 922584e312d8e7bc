"""`/health` and `/metrics`. Every label comes from a fixed set, so no one's words or name can reach one."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from bot.cli.health import Health
from bot.loopback import listening
from engine.dialogue import Reply, ReplyEvent, Scope, Turn
from engine.facade import Engine
from engine.quotes.quote import Suggestions

_STATUSES = ("grounded", "unknown", "chat", "failed", "cancelled")
_SECONDS = (0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)
_PULSE_SECONDS = 0.25


class Metrics:
    def __init__(self, health: Health) -> None:
        self._health = health
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        gauge, counter, timer = (
            partial(Gauge, namespace="quoth", registry=registry),
            partial(Counter, namespace="quoth", registry=registry),
            partial(Histogram, namespace="quoth", registry=registry, buckets=_SECONDS),
        )
        self._platforms = gauge("platform_up", "Whether the platform is connected.", ["platform"])
        self._models = gauge("models_ready", "Whether the models are loaded.")
        self._problems = counter("logged_problems", "Lines of the log, from warnings up.", ["level"])
        self._lag = timer("event_loop_lag_seconds", "How late the event loop runs a timer.")
        self.replies = counter("replies", "Replies that the engine has ended.", ["status"])
        self.writing = gauge("replies_in_progress", "Replies that are being written or wait for the model.")
        self.first_text = timer("first_text_seconds", "From asking the engine to a reply's first text.")
        self.reply_time = timer("reply_seconds", "From asking the engine to a whole reply.")
        self.quote_time = timer("quote_seconds", "Time to rank quotes.")
        for status in _STATUSES:
            self.replies.labels(status)

    def measured(self, engine: Engine) -> Engine:
        return _MeasuredEngine(engine, self)

    @asynccontextmanager
    async def served(self, port: int) -> AsyncIterator[None]:
        routes = [web.get("/health", self._tell_health), web.get("/metrics", self._tell_metrics)]
        async with listening(routes, port, "QUOTH_METRICS_PORT"):
            logging.getLogger().addHandler(counting := _CountingHandler(self._problems))
            pulse = asyncio.create_task(self._take_pulse())
            try:
                yield
            finally:
                pulse.cancel()
                logging.getLogger().removeHandler(counting)

    async def _take_pulse(self) -> None:
        while True:
            due = time.monotonic() + _PULSE_SECONDS
            await asyncio.sleep(_PULSE_SECONDS)
            self._lag.observe(max(0, time.monotonic() - due))

    async def _tell_health(self, _request: web.Request) -> web.Response:
        return web.json_response(
            {"ok": self._health.ok, **asdict(self._health)}, status=200 if self._health.ok else 503
        )

    async def _tell_metrics(self, _request: web.Request) -> web.Response:
        self._models.set(self._health.models_ready)
        for platform, connected in self._health.platforms.items():
            self._platforms.labels(platform).set(connected)
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


class _CountingHandler(logging.Handler):
    def __init__(self, counter: Counter) -> None:
        super().__init__(logging.WARNING)
        self._warnings, self._errors = counter.labels("warning"), counter.labels("error")

    def emit(self, record: logging.LogRecord) -> None:
        (self._warnings if record.levelno < logging.ERROR else self._errors).inc()


class _MeasuredEngine:
    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._engine = engine
        self._metrics = metrics

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    async def reply(self, turns: Sequence[Turn], scope: Scope) -> AsyncGenerator[ReplyEvent, None]:
        metrics, began = self._metrics, time.monotonic()
        status, is_first = "cancelled", True
        metrics.writing.inc()
        try:
            async with aclosing(self._engine.reply(turns, scope)) as events:
                async for event in events:
                    if is_first:
                        metrics.first_text.observe(time.monotonic() - began)
                        is_first = False
                    if isinstance(event, Reply):
                        metrics.reply_time.observe(time.monotonic() - began)
                        status = event.status
                    yield event
        except Exception:
            status = "failed"
            raise
        finally:
            metrics.writing.dec()
            metrics.replies.labels(status).inc()

    async def quotes(self, turns: Sequence[Turn], scope: Scope | None, **options: Any) -> Suggestions:
        with self._metrics.quote_time.time():
            return await self._engine.quotes(turns, scope, **options)
