"""Continuous batching: replies join and leave the running batch between passes, first come, first served."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from engine.generation.decoder import Decoder, Job, Token
from engine.worker import Worker

_PROMPT_ROWS_A_STEP = 256  # Replies that are under way wait for the pass in which another's prompt is read.


@dataclass(eq=False)
class _Ticket:
    job: Job
    updates: asyncio.Queue[tuple[list[Token], bool] | Exception] = field(default_factory=asyncio.Queue)
    abandoned: bool = False


class Batcher:
    def __init__(self, decoder: Decoder, worker: Worker) -> None:
        self._decoder = decoder
        self._worker = worker
        self._waiting: deque[_Ticket] = deque()
        self._running: list[_Ticket] = []
        self._loop: asyncio.Task[None] | None = None

    async def stream(self, job: Job) -> AsyncGenerator[tuple[list[Token], bool], None]:
        """All tokens so far and whether they are the last, after each pass. Closing the generator cancels the job."""
        ticket = _Ticket(job)
        self._waiting.append(ticket)
        if self._loop is None or self._loop.done():
            self._loop = asyncio.create_task(self._run())
        try:
            finished = False
            while not finished:
                update = await ticket.updates.get()
                if isinstance(update, Exception):
                    raise update
                yield update
                finished = update[1]
        finally:
            ticket.abandoned = True

    async def _run(self) -> None:
        while self._admit():
            try:
                await self._worker(self._decoder.step, [ticket.job for ticket in self._running])
            except Exception as error:
                for ticket in self._running:
                    ticket.updates.put_nowait(error)
                    ticket.abandoned = True
                continue
            for ticket in self._running:
                ticket.updates.put_nowait((list(ticket.job.tokens), ticket.job.finished))
            await asyncio.sleep(0)  # A finished sentence is checked, or its reply closed, before the next pass.

    def _admit(self) -> bool:
        """Runs only between passes, when the worker is not using these jobs."""
        for ticket in [ticket for ticket in self._running if ticket.abandoned or ticket.job.finished]:
            self._decoder.release(ticket.job)
            self._running.remove(ticket)
        room = self._decoder.backbone.capacity - sum(ticket.job.room for ticket in self._running)
        rows = 0
        while self._waiting and rows < _PROMPT_ROWS_A_STEP and (self._waiting[0].job.room <= room or not self._running):
            ticket = self._waiting.popleft()
            if not ticket.abandoned:
                self._running.append(ticket)
                room -= ticket.job.room
                rows += sum(map(len, ticket.job.prompts))
        return bool(self._running)
