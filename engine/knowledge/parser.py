"""Reads files in a child process, where a parser that hangs or crashes costs only its file."""

import asyncio
import os
import pickle
import struct
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Sequence
from contextlib import suppress

from engine.errors import QuothError
from engine.knowledge import limits
from engine.knowledge.drafts import Reading, draft
from engine.knowledge.readers.file import File

_LENGTH = struct.Struct("!Q")
# -P keeps the working folder, which may be the one being learned, off the import path.
_COMMAND = (sys.executable, "-P", "-m", __name__)


class Parser:
    """Starts its child when first needed, and again after a failure. Reads one file at a time."""

    def __init__(self, command: Sequence[str] = _COMMAND) -> None:
        self._command = command
        self._child: Process | None = None

    async def read(self, file: File) -> Reading:
        seconds = limits.PARSE_SECONDS + limits.PARSE_SECONDS_A_MEGABYTE * len(file.data) / limits.MEGABYTE
        try:
            async with asyncio.timeout(seconds):
                answer = await self._ask(pickle.dumps(file))
        except (OSError, EOFError) as error:
            await self.close()
            fault = f"took more than {seconds:.0f} seconds" if isinstance(error, TimeoutError) else "crashed the parser"
            raise QuothError(f"Reading it {fault}. Save a fresh copy, or split it into smaller files.") from error
        result: Reading | QuothError = await asyncio.to_thread(pickle.loads, answer)
        if isinstance(result, QuothError):
            raise result
        return result

    async def close(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate()

    async def _ask(self, request: bytes) -> bytes:
        if self._child is None:
            path = os.pathsep.join(filter(None, sys.path))
            environment = {**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
            self._child = await asyncio.create_subprocess_exec(
                *self._command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment
            )
        assert self._child.stdin and self._child.stdout
        self._child.stdin.write(request)
        await self._child.stdin.drain()
        (length,) = _LENGTH.unpack(await self._child.stdout.readexactly(_LENGTH.size))
        return await self._child.stdout.readexactly(length)


def _serve() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # A lower limit is already in force.
            resource.setrlimit(resource.RLIMIT_AS, (limits.MAX_PARSER_BYTES, limits.MAX_PARSER_BYTES))
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    requests = os.fdopen(0, "rb")
    while requests.peek():
        try:
            answer = pickle.dumps(draft(pickle.load(requests)))
        except QuothError as error:
            answer = pickle.dumps(error)
        answers.write(_LENGTH.pack(len(answer)) + answer)
        answers.flush()


if __name__ == "__main__":
    _serve()
