"""Long work on the thread that answers, done in turns so that no event waits for all of it."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TypeVar

from ...models.pausing import Pausing

TURN_SECONDS, PAUSE_SECONDS = 0.001, 0.001

T = TypeVar("T")


async def in_turns(work: Pausing[T], guard: AbstractAsyncContextManager[object] | None = None) -> T:
    """A turn is longer after other work has kept it waiting for long, so a backlog of events cannot starve it."""
    due = time.monotonic()
    while True:
        async with guard or nullcontext():
            end = (now := time.monotonic()) + max(now - due - PAUSE_SECONDS, TURN_SECONDS)
            try:
                while time.monotonic() < end:
                    next(work)
            except StopIteration as finished:
                return finished.value
        due = time.monotonic() + PAUSE_SECONDS
        await asyncio.sleep(PAUSE_SECONDS)
