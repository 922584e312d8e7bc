"""The one thread that runs models. Work comes in short pieces, taken in turn, so nothing waits behind a long job."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from engine.errors import QuothError
from engine.memory import Housekeeper

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "models")
        self._housekeeper = Housekeeper()

    async def __call__(
        self, work: Callable[Arguments, Result], *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> Result:
        return await asyncio.wrap_future(self._thread.submit(self._infer, partial(work, *arguments, **options)))

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _infer(self, work: Callable[[], Result]) -> Result:
        import torch

        try:
            with torch.inference_mode():
                return work()
        except (torch.OutOfMemoryError, MemoryError) as error:
            raise QuothError(
                "I ran out of memory. Try again, or ask the operator for a smaller QUOTH_MODEL."
            ) from error
        finally:
            self._housekeeper.tidy()
