"""Feeds a log through the agents' own core."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ...models.policies.base import BatchedPolicy
from ...models.steps.loop import Loop
from ...schemas.internal import Model
from ...schemas.settings import Settings
from ...streams.logs import Log
from .history import History
from .lists import Lists

FEED = 8192  # events at a time


class Predictions(NamedTuple):
    """For each event's own track, made before its type was seen."""

    attention: np.ndarray
    relevance: np.ndarray


def run_core(
    log: Log,
    history: History,
    settings: Settings,
    take: Callable[[Lists], None],
    watch: Callable[[float], None],
    policy: type[BatchedPolicy] | None = None,
    stop: int | None = None,
    on_model: Callable[[Model], None] = lambda _: None,
) -> tuple[Predictions, list[float]]:
    """Hands `take` the answers to the first `stop` events. Also returns µs of CPU an event, by tenth of them."""
    # An outside policy has no parameters to merge, so one partition must see every event, and in order.
    loop = Loop(settings, 1, policy) if policy else Loop(settings)
    loop.on_model = on_model
    for track in log.tracks:
        loop.catalogue.put(track)
    for profile in log.listeners:
        loop.set_profile(profile)
    numbers = {name: number for number, name in enumerate(history.names)}
    # The last entry takes the padding, -1, to itself.
    by_row = np.full(log.summary.tracks + len(log.tracks) + 1, -1, np.int32)
    predictions = Predictions(*np.full((2, len(history.at)), np.nan, np.float32))
    total, known = int(history.row[:stop][-1]) + 1, 0
    done, seconds = [0], [time.process_time()]
    with ThreadPoolExecutor(os.cpu_count()) as loop.threads:
        for batch in log.batches(FEED, total):
            watch(done[-1] / total)
            fed, names = loop.feed(batch), loop.catalogue.names
            by_row[known : len(names)], known = [numbers.get(name, -1) for name in names[known:]], len(names)
            events = np.arange(*history.row.searchsorted(np.array([done[-1], done[-1] + len(batch)], np.int32)))
            rows = history.row[events] - done[-1]
            predictions.attention[events], predictions.relevance[events] = fed.attention[rows], fed.relevance[rows]
            take(Lists(events, by_row[fed.tracks[rows]], by_row[fed.unruled[rows]]))
            done.append(done[-1] + len(batch))
            seconds.append(time.process_time())
    watch(1.0)
    tenths = np.diff(np.interp(np.linspace(0, total, 11), done, seconds)) * 1e7 / total
    return predictions, tenths.tolist()
