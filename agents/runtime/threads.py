"""The threads on which homes answer a backlog side by side, while the event loop goes on with Kafka."""

import asyncio
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

MAX_THREADS = 4  # a quarter of the work holds the interpreter's lock

T = TypeVar("T")


class Threads:
    """They read the catalogue and the model, and change their homes' relevance.

    They run only while the sessions agent waits for them, which keeps checkpoints out too. Anything else that would
    change the catalogue or the model, or use a home's relevance, calls `settle` first and awaits nothing in between.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS), "relevance")
        self._running: list[Future[Any]] = []

    async def run(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        running = self._running = [self._pool.submit(task) for task in tasks]
        await asyncio.gather(*map(asyncio.wrap_future, running), return_exceptions=True)
        self._running = []
        return [each.result() for each in running]

    def settle(self) -> None:
        """Blocks until none is at work, which takes as long as one fetch of events at most."""
        if self._running:
            wait(self._running)
