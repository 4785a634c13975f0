"""How much work HTTP may give a worker. More is refused at once, since in a queue it would time out."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from .guards import Refused

SLICE_SECONDS = 0.02  # of computing, after which the agents, Kafka and new requests have their turn
QUEUE_SECONDS = 1.0  # of computing that may be waiting
_SMOOTHING = 0.05

T = TypeVar("T")


class Load:
    """Bounds the requests and routed questions in progress, and the computing that they wait for."""

    def __init__(
        self,
        limit: int,
        clock: Callable[[], float] = time.monotonic,
        guard: AbstractAsyncContextManager[object] | None = None,
    ) -> None:
        """`guard` is held for each slice of computing."""
        self._guard = guard or nullcontext()
        self._working: asyncio.Task[None] | None = None
        self._limit, self._count, self._clock = limit, 0, clock
        self._queue: deque[tuple[Callable[[], Any], asyncio.Future[Any]]] = deque()
        self._usual_seconds = 0.0  # that a piece of work has lately taken

    @contextmanager
    def admit(self) -> Iterator[None]:
        if self._count >= self._limit:
            raise Refused(429, f"the worker has {self._limit} requests in progress: try again, or add workers")
        self._count += 1
        try:
            yield
        finally:
            self._count -= 1

    async def compute(self, work: Callable[[], T]) -> T:
        """Done on the spot, work would hold up the reading of requests, and their backlog would grow unseen."""
        if len(self._queue) * self._usual_seconds > QUEUE_SECONDS:
            raise Refused(429, "the worker is behind with its requests: try again, or add workers")
        self._queue.append((work, result := asyncio.get_running_loop().create_future()))
        self._working = self._working or asyncio.create_task(self._work())
        return await result

    async def _work(self) -> None:
        while self._queue:
            async with self._guard:
                self._work_a_slice()
            await asyncio.sleep(0)
        self._working = None

    def _work_a_slice(self) -> None:
        end = self._clock() + SLICE_SECONDS
        while self._queue and (start := self._clock()) < end:
            work, result = self._queue.popleft()
            if result.cancelled():
                continue
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)
            self._usual_seconds += _SMOOTHING * (self._clock() - start - self._usual_seconds)
