"""Feeds a log through the agents' own core."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...models.candidates.sets import COLUMNS, CandidateSets, Targets
from ...models.catalogue.tracks import Catalogue
from ...models.policies.base import BatchedPolicy
from ...models.saving.load import fill
from ...models.steps.loop import Loop
from ...schemas.internal import Model
from ...schemas.settings import Settings
from ...schemas.wire import Event
from ...streams.logs import Log
from ...streams.saved import StateFile
from .history import History
from .lists import Lists

FEED = 8192  # events at a time


class Predictions(NamedTuple):
    """For each event's own track, made before its type was seen."""

    attention: np.ndarray
    relevance: np.ndarray

    @property
    def skip(self) -> np.ndarray:
        return self.attention * (1 - self.relevance)


class Cost(NamedTuple):
    """µs of CPU an event."""

    mean: float
    by_tenth: list[float]  # empty for a log with less than one feed in a tenth


class Chunk(NamedTuple):
    """Some events of one partition, with their candidate sets. These are reused as soon as the observer returns."""

    events: np.ndarray
    sets: CandidateSets
    rows: np.ndarray  # of `sets`: what may follow each event
    tracks: np.ndarray  # those candidates by the history's numbers, padded with -1
    targets: Targets  # each event's own track, in the set before it

    def only(self, mask: np.ndarray) -> "Chunk":
        targets = Targets._make(column[mask] for column in self.targets)
        return Chunk(self.events[mask], self.sets, self.rows[mask], self.tracks[mask], targets)


Observer = Callable[[Chunk], None]  # called from the partitions' threads


def run_core(
    log: Log,
    history: History,
    settings: Settings,
    take: Callable[[Lists], None],
    watch: Callable[[float], None],
    policy: type[BatchedPolicy] | None = None,
    stop: int | None = None,
    on_model: Callable[[Model], None] = lambda _: None,
    observers: Sequence[Observer] = (),
    state: Path | None = None,
) -> tuple[Predictions, Cost]:
    """Hands `take` the answers to the first `stop` events. It starts from the saved `state`, if there is one."""
    # A `policy` given as a class has no parameters to merge, so one partition must see every event, and in order.
    loop = _FreezingLoop(settings, 1, policy) if policy else _FreezingLoop(settings)
    loop.on_model = on_model
    if state:
        with StateFile(state) as saved:
            fill(loop, saved.header, saved)
    loop.introduce(log.tracks, log.listeners, log.stated)
    numbers = _TrackNumbers(history, loop.catalogue, log.summary.tracks + len(loop.catalogue))
    predictions = Predictions(*np.full((2, len(history.at)), np.nan, np.float32))
    total = int(history.row[:stop][-1]) + 1
    frozen = int(history.row[history.frozen]) if history.frozen else total
    done, seconds = [0], [time.process_time()]

    def observe(first: int, places: np.ndarray, sets: CandidateSets, rows: np.ndarray, targets: Targets) -> None:
        tracks = numbers(np.where(np.arange(COLUMNS) < sets.size[rows, None], sets.tracks[rows], -1))
        chunk = Chunk(history.row.searchsorted((first + places).astype(np.int32)), sets, rows, tracks, targets)
        for observer in observers:
            observer(chunk)

    with ThreadPoolExecutor(os.cpu_count()) as loop.threads:
        for batch in _feeds(log, total, frozen):
            watch(done[-1] / total)
            if done[-1] == frozen:
                loop.freeze()
            loop.on_candidates = partial(observe, done[-1]) if observers else None
            fed = loop.feed(batch)
            events = np.arange(*history.row.searchsorted(np.array([done[-1], done[-1] + len(batch)], np.int32)))
            rows = history.row[events] - done[-1]
            predictions.attention[events], predictions.relevance[events] = fed.attention[rows], fed.relevance[rows]
            take(Lists(events, numbers(fed.tracks[rows]), numbers(fed.unfiltered[rows])))
            done.append(done[-1] + len(batch))
            seconds.append(time.process_time())
    watch(1.0)
    tenths = np.diff(np.interp(np.linspace(0, total, 11), done, seconds)) * 1e7 / total
    return predictions, Cost(float(tenths.mean()), tenths.tolist() if total >= 10 * FEED else [])


def _feeds(log: Log, total: int, cut: int) -> Iterator[list[Event]]:
    """The log's first `total` events. One feed starts exactly at `cut`."""
    for batch in log.batches(FEED, total):
        yield from (batch[:cut], batch[cut:]) if 0 < cut < len(batch) else (batch,)
        cut -= len(batch)


class _FreezingLoop(Loop):
    def freeze(self) -> None:
        """Publishes a last model, of every event so far. From then on only the listeners' own histories grow."""
        self.run_batch(self.batch.due(overdue=True))
        self.shared.pin(self.model)

    def run_batch(self, boundary: int | None) -> None:
        if not self.shared.pinned:
            super().run_batch(boundary)


class _TrackNumbers:
    """Turns the rows of a growing catalogue into the history's numbers."""

    def __init__(self, history: History, catalogue: Catalogue, most: int) -> None:
        self._numbers, self._catalogue = {name: number for number, name in enumerate(history.names)}, catalogue
        self._by_row = np.full(most + 1, -1, np.int32)  # the last entry takes the padding, -1, to itself
        self._known, self._lock = 0, threading.Lock()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        with self._lock:
            new = [self._numbers.get(name, -1) for name in self._catalogue.names[self._known :]]
            self._by_row[self._known : self._known + len(new)] = new
            self._known += len(new)
        return self._by_row[rows]
