"""Event time: a partition's clock, and the boundaries at which batch runs start."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from ..schemas.settings import Batches

SESSION_GAP_MS = 3_600_000  # a longer silence ends a session
# The silence counts from a track's start, which every log gives, unless the track played for longer than this.
LONG_TRACK_MS = 1_200_000


class Clock(Struct):
    """A partition's event time: the median of its last nine events, which a few stray dates cannot move."""

    times: list[int] = []

    def advance(self, times: list[int]) -> None:
        self.times = (self.times + times[-9:])[-9:]

    @property
    def now(self) -> int:
        return sorted(self.times)[(len(self.times) - 1) // 2] if self.times else 0

    @property
    def latest(self) -> int:
        return max(self.times, default=0)


def period_ms(batches: Batches) -> int:
    return round(batches.batch_hours * 3_600_000)


def floor_boundary(at: int, batches: Batches) -> int:
    return at - at % period_ms(batches)


def crossings(last: int, times: Iterable[int], batches: Batches) -> list[tuple[int, int]]:
    """Where events that arrive in this order, after one at the time `last`, cross a boundary in either direction.

    Each is given as how many events lead up to it, and the clock there. That is the clock of a pipeline that keeps up:
    all its partitions are idle, so it goes by the latest of its last few events, and a stray date is soon forgotten.
    """
    period, found = period_ms(batches), []
    for place, at in enumerate(times):
        if at // period != last // period:
            found.append((place + (last > at), max(last, at)))
        last = at
    return found


def next_boundary(times: np.ndarray, after: int, batches: Batches) -> int | None:
    """The boundary of the run that follows the one at `after`, given all event times, sorted, in milliseconds.

    That is the first with N new events behind it, if some event lies beyond it to move the clock there.
    """
    last_needed = int(np.searchsorted(times, after)) + batches.batch_events - 1
    if last_needed >= len(times):
        return None
    boundary = floor_boundary(int(times[last_needed]), batches) + period_ms(batches)
    return boundary if times[-1] >= boundary else None


def boundaries(times: np.ndarray, batches: Batches) -> list[int]:
    """The boundaries of all runs over a log. The model of each has seen the events before it."""
    found = [0]
    while (boundary := next_boundary(times, found[-1], batches)) is not None:
        found.append(boundary)
    return found[1:]
