"""The guard of a worker's core, and the threads on which homes answer a backlog side by side."""

import asyncio
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from ...models.shared import Shared

MAX_THREADS = 4  # a quarter of the work holds the interpreter's lock

T = TypeVar("T")


class Guard:
    """`async with guard as shared` is the way to change the catalogue or the model, and to use a home's relevance.

    One task has it at a time, in the order of asking. Between two holders every home is between two steps, and so is
    fit to be saved or asked. The event loop goes on with Kafka and HTTP while a holder's threads work.
    """

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._lock = asyncio.Lock()
        self._holder: asyncio.Task[object] | None = None
        self._pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS), "relevance")

    async def __aenter__(self) -> Shared:
        await self._lock.acquire()
        self._holder = asyncio.current_task()
        return self._shared

    async def __aexit__(self, *_: object) -> None:
        self._holder = None
        self._lock.release()

    def check(self) -> None:
        if self._holder is not asyncio.current_task():
            raise RuntimeError("the core was used without its guard")

    async def side_by_side(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """However it ends, no thread is at work any more."""
        self.check()
        running = [self._pool.submit(task) for task in tasks]
        try:
            await asyncio.gather(*map(asyncio.wrap_future, running), return_exceptions=True)
        finally:
            wait(running)
        return [each.result() for each in running]
