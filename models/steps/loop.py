"""All four steps in one process, with no broker: for evaluation, the simulators and the library."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Protocol

import numpy as np
from msgspec import Struct

from ...schemas.amending import Stated, amended
from ...schemas.internal import CountDeltas, Model, Rewards, Snapshot
from ...schemas.listener_data import Merge
from ...schemas.settings import Batches, Settings
from ...schemas.wire import Event, Listener, Recommendation, Track
from ..candidates.buffers import CHUNK
from ..candidates.sets import CandidateSets, Targets
from ..catalogue.tracks import milliseconds
from ..clock import Clock, crossings, period_ms
from ..listeners.cache import MemoryTable
from ..listeners.preferences import NONE
from ..policies.base import BatchedPolicy
from ..ranking.answers import Answers
from ..rows import key_of
from ..shared import Shared, SharedMemory
from ..training.batch_run import train
from . import merging
from .actions import Actions
from .attention import Attention
from .batch import Batch, BatchMemory
from .fed import Fed
from .relevance import Relevance, RelevanceMemory
from .sessions import DROPS, Sessions

_Arrival = tuple[Event, int, int]  # with its place in the feed, and the size of the catalogue by then


class Table(Protocol):
    """Holds one partition's listeners as the pipeline's tables do."""

    def __call__(self, key: bytes, /) -> bytes | None: ...
    def apply(self, writes: Mapping[bytes, bytes | None], /) -> None: ...
    def in_order(self) -> Iterator[tuple[bytes, bytes]]: ...


class PartitionMemory(Struct):
    offset: int
    clock: Clock
    relevance: RelevanceMemory


class LoopMemory(Struct):
    """Working memory, as saving/working.py explains it."""

    latest: int
    last: int
    shared: SharedMemory
    batch: BatchMemory
    partitions: list[PartitionMemory]


class LocalPartition:
    def __init__(self, shared: Shared, number: int, table: Table) -> None:
        self.table = table
        self.sessions = Sessions(shared, number, table)
        self.relevance = Relevance(shared, number, table, unfiltered=True)
        self.attention = Attention(shared, number, table)
        self.offset = 0
        self.moved: list[Event] = []  # for other listeners, whom the loop has yet to give them to

    def act(self, events: Sequence[Event], sizes: Sequence[int] = ()) -> Actions:
        """The sessions step."""
        first, self.offset = self.offset, self.offset + len(events)
        actions = self.sessions.step(events, range(first, self.offset), sizes)
        self.moved += actions.moved
        return actions

    def take_offset(self) -> int:
        """For a request, which stands among the events."""
        self.offset += 1
        return self.offset - 1

    def answer(
        self, actions: Actions, candidates: np.ndarray | None = None
    ) -> tuple[Answers, Rewards, list[Snapshot | CountDeltas]]:
        """The relevance and attention steps. The last of what it returns goes on to the batch step."""
        answers, positives, snapshots = self.relevance.step(actions, candidates)
        rewards, deltas = self.attention.step(positives)
        self.relevance.reward(rewards)
        return answers, rewards, [*snapshots, deltas]

    def flush(self) -> None:
        """Brings the listeners' records in the table up to date."""
        for step in (self.sessions, self.relevance, self.attention):
            changes = step.changes().items()
            self.table.apply({key: value for listener, writes in changes if listener for key, value in writes.items()})


class Loop:
    """As in the pipeline, an answer never waits for its reward: rewards come back after each `CHUNK` events of a
    partition, or at the end of a `feed`. Shared statistics come with the models, at the same boundaries.

    With `threads`, the partitions of an `independent` policy run side by side, and give the same results.
    """

    def __init__(
        self,
        settings: Settings,
        partitions: int = 8,
        policy: type[BatchedPolicy] | None = None,
        challenger: type[BatchedPolicy] | None = None,
        new_table: Callable[[], Table] = MemoryTable,
    ) -> None:
        self.shared = Shared(settings, policy, challenger)
        self.catalogue = self.shared.catalogue
        self.batch = Batch(settings, partitions, self.catalogue)
        self.partitions = [LocalPartition(self.shared, number, new_table()) for number in range(partitions)]
        self.profiles: dict[str, Listener] = {}  # as the listeners topic has them
        self.model: Model | None = None  # the latest
        self.on_model: Callable[[Model], None] = lambda _: None
        # Told the places in a feed of some events, with what `Relevance.on_candidates` is told of them.
        self.on_candidates: Callable[[np.ndarray, CandidateSets, np.ndarray, Targets], None] | None = None
        self.threads: ThreadPoolExecutor | None = None
        self.latest = 0  # the time of the latest event
        self._last = 0  # the time of the event that came last
        self._period_ms = period_ms(settings.batches)

    def partition_of(self, listener: str) -> LocalPartition:
        return self.partitions[key_of(listener) % len(self.partitions)]

    def set_profile(self, profile: Listener) -> None:
        part = self.partition_of(profile.listener)
        part.sessions.set_profile(profile)
        part.relevance.set_filters(profile)
        self.profiles[profile.listener] = profile

    def amend_profile(self, stated: Listener) -> None:
        """Changes only what a file states. A file has no date, so it may be older than any erasure."""
        name, part = stated.listener, self.partition_of(stated.listener)
        if part.sessions.erased_at(name):
            return
        if self.has_unreadable_profile(name):
            part.sessions.set_profile(stated, amend=True)
        else:
            self.set_profile(amended(self.profiles.get(name, stated), stated))

    def has_unreadable_profile(self, listener: str) -> bool:
        """A state saved by release 0.2 has only hashes of a profile."""
        part = self.partition_of(listener)
        filters = part.relevance.ranker.preferences.get(key_of(listener)).filters
        return listener not in self.profiles and (filters != NONE.filters or part.sessions.has_profile(listener))

    def dropped(self) -> Counter[str]:
        """How many events were not applied, by cause, and how many were `capped`: see recording.py."""
        counts = sum((part.sessions.counters + part.relevance.counters for part in self.partitions), Counter[str]())
        return Counter({cause: counts[cause] for cause in (*DROPS, "capped") if counts[cause]})

    def introduce(self, tracks: Iterable[Track], profiles: Iterable[Listener], stated: Stated | None = None) -> None:
        """Takes what a log says before its events. A track among the `stated` changes only in those fields."""
        for track in tracks:
            if stated and track.track in stated:
                self.catalogue.amend(track, stated[track.track])
            else:
                self.catalogue.put(track)
        for profile in profiles:
            self.amend_profile(profile)

    def forget(self, listener: str) -> None:
        """Erases them, and all who have been merged into them."""
        for name in [listener, *self.partition_of(listener).sessions.merged(listener)]:
            part = self.partition_of(name)
            self.shared.erasures.add(key_of(name), part.sessions.erasure_time(name, int(time.time() * 1000)))
            self._clear(name, part.sessions.forget(name, part.take_offset()))

    def merge(self, listener: str, into: str) -> None:
        """Moves their history and ratings, and drops their profile. Neither may have been merged before."""
        own, account = self.partition_of(listener), self.partition_of(into)
        at = max(int(time.time() * 1000), own.sessions.erased_at(listener) + 1, account.sessions.erased_at(into) + 1)
        actions, parts = merging.leave(own.sessions, own.relevance, Merge(listener, into, at), own.take_offset())
        self._clear(listener, actions)
        for part in parts:
            account.relevance.step(merging.arrive(account.sessions, account.relevance, part, account.take_offset()))

    def _clear(self, listener: str, notice: Actions) -> None:
        part = self.partition_of(listener)
        self.profiles.pop(listener, None)
        part.attention.step(part.relevance.step(notice)[1])
        self.batch.forget(key_of(listener))

    @contextmanager
    def scheduled(self, batches: Batches) -> Iterator[None]:
        """Makes models on another schedule for a while. The settings, which a saved state keeps, stay as they are."""
        usual, self.batch.schedule = self.batch.schedule, batches
        try:
            yield
        finally:
            self.batch.schedule = usual

    def memory(self) -> LoopMemory:
        parts = [PartitionMemory(part.offset, part.sessions.clock, part.relevance.memory()) for part in self.partitions]
        return LoopMemory(self.latest, self._last, self.shared.memory(), self.batch.memory(), parts)

    def take_memory(self, memory: LoopMemory) -> None:
        """Comes after the model and the listeners."""
        self.latest, self._last = memory.latest, memory.last
        self.shared.take_memory(memory.shared)
        self.batch.take_memory(memory.batch)
        for part, own in zip(self.partitions, memory.partitions, strict=True):
            part.offset, part.sessions.clock = own.offset, own.clock
            part.relevance.take_memory(own.relevance)

    def resume_at(self, at: int) -> None:
        """Tells a loop that was filled from elsewhere of an event's time."""
        self.latest = self._last = max(self.latest, at)

    def feed(self, events: Sequence[Event], candidates: np.ndarray | None = None) -> Fed:
        """Predicts, then learns. `candidates`, if given, holds the catalogue rows to choose from after each event."""
        batches, fed = self.batch.schedule, Fed(events, self.shared.settings.rules.tracks)
        times, start = [milliseconds(event.at) for event in events], 0
        for stop, clock in crossings(self._last, times, batches):
            if self.batch.waiting + stop - start >= batches.batch_events:
                self._serve(fed, start, stop, candidates)
                self.run_batch(self.batch.due(clock=clock))
                start = stop
        if times:
            self.latest, self._last = max(self.latest, *times), times[-1]
        self._serve(fed, start, len(events), candidates)
        return fed

    def hear(self, event: Event) -> Recommendation | None:
        """`feed` for one event, without the work of dividing many among partitions and models."""
        at, part = milliseconds(event.at), self.partition_of(event.listener)
        if part.sessions.merged_into(event.listener):
            part.act([event])
            return self.hear(part.moved.pop()) if part.moved else None
        if at // self._period_ms != self._last // self._period_ms:
            return next(iter(self.feed([event]).recommendations()), None)
        self.latest, self._last = max(self.latest, at), at
        answers, _, records = part.answer(part.act([event]))
        for record in records:
            self.batch.receive(record)
        return answers.recommendations()[0] if answers.events else None

    def run_batch(self, boundary: int | None) -> None:
        if boundary is None:
            return
        for part in self.partitions:
            for snapshot in part.relevance.snapshots():
                self.batch.receive(snapshot)
        job = self.batch.plan(boundary)
        model = self.model = self.batch.publish(job, train(job, *self.shared.policies))
        self.shared.take_up(model)
        for part in self.partitions:
            part.relevance.ranker.follow()
        self.on_model(model)

    def _observe(
        self,
        places: np.ndarray,
        first: int,
        offsets: np.ndarray,
        sets: CandidateSets,
        rows: np.ndarray,
        targets: Targets,
    ) -> None:
        if self.on_candidates:
            self.on_candidates(places[offsets - first], sets, rows, targets)

    def _serve(self, fed: Fed, start: int, stop: int, candidates: np.ndarray | None) -> None:
        """Between two models partitions share only the catalogue, so each can run through its events on its own.
        An event is told how far the catalogue had grown by its time, so that it cannot draw on later ones."""
        events, catalogue, count = fed.events, self.catalogue, len(self.partitions)
        arrivals: dict[int, list[_Arrival]] = {}
        size = len(catalogue)
        for place in range(start, stop):
            event = events[place]
            size = max(size, catalogue.sight(event) + 1)
            arrivals.setdefault(key_of(event.listener) % count, []).append((event, place, size))
        if self.threads and self.shared.independent:
            longest_first = sorted(arrivals, key=lambda number: -len(arrivals[number]))
            running = {n: self.threads.submit(self._run, n, arrivals[n], fed, candidates) for n in longest_first}
            results = [running[number].result() for number in sorted(running)]
        else:
            results = [self._run(number, arrivals[number], fed, candidates) for number in sorted(arrivals)]
        for records in results:
            for record in records:
                self.batch.receive(record)
        if moved := [event for part in self.partitions for event in part.moved]:
            for part in self.partitions:
                part.moved = []
            observer, self.on_candidates = self.on_candidates, None  # they have no place in the feed
            self._serve(Fed(moved, self.shared.settings.rules.tracks), 0, len(moved), None)
            self.on_candidates = observer

    def _run(
        self, number: int, arrivals: list[_Arrival], fed: Fed, candidates: np.ndarray | None
    ) -> list[Snapshot | CountDeltas]:
        """Takes one partition's events through its three steps, and returns what goes on to the batch step."""
        part, records = self.partitions[number], []
        for at in range(0, len(arrivals), CHUNK):
            events, places, sizes = zip(*arrivals[at : at + CHUNK], strict=True)
            first, actions = part.offset, part.act(events, sizes)
            applied = [places[offset - first] for offset in actions.rows["offset"].tolist()[: len(actions.events)]]
            part.relevance.on_candidates = self.on_candidates and partial(self._observe, np.array(places), first)
            answers, rewards, passed_on = part.answer(actions, None if candidates is None else candidates[applied])
            records += passed_on
            fed.add(applied, answers, rewards.rows)
        return records
