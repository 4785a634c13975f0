"""Long work on the thread that answers, done in turns so that no event waits for all of it."""

import asyncio
import time
from typing import TypeVar

from ...models.pausing import Pausing

TURN_SECONDS, PAUSE_SECONDS = 0.001, 0.003

T = TypeVar("T")


async def in_turns(work: Pausing[T]) -> T:
    """A turn lasts as long as other work has just kept it waiting, so a backlog of events cannot starve it."""
    end = time.monotonic() + TURN_SECONDS
    while True:
        try:
            next(work)
        except StopIteration as finished:
            return finished.value
        if (paused := time.monotonic()) > end:
            await asyncio.sleep(PAUSE_SECONDS)
            end = (now := time.monotonic()) + max(now - paused - PAUSE_SECONDS, TURN_SECONDS)
