"""All four steps in one process, with no broker: for evaluation, the simulators and the library."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ...schemas.internal import CountDeltas, Model, Snapshot
from ...schemas.settings import Settings
from ...schemas.wire import Event, Listener, Recommendation, Track
from ..candidates.sets import CandidateSets, Targets
from ..catalogue.tracks import milliseconds
from ..clock import crossings
from ..listeners.cache import MemoryTable
from ..policies.base import BatchedPolicy
from ..ranking.answers import Answers, answer_dtype
from ..rows import key_of, picked
from ..shared import Shared
from ..training.batch_run import train
from .attention import Attention
from .batch import Batch
from .relevance import CHUNK, Relevance
from .sessions import Sessions


@dataclass
class Fed:
    """One row for each event fed. An event with no answer (a like, a touch, a repeat) has -1 and NaN.

    `attention` and `relevance` are of the event's own track, and were predicted without its type.
    """

    events: Sequence[Event]
    rows: np.ndarray  # see Answers
    answered: np.ndarray
    attention: np.ndarray
    weight: np.ndarray
    shared: Shared

    @property
    def tracks(self) -> np.ndarray:
        return self.rows["tracks"]

    @property
    def unruled(self) -> np.ndarray:
        return self.rows["unruled"]

    @property
    def relevance(self) -> np.ndarray:
        return self.rows["relevance"]

    def recommendations(self) -> list[Recommendation]:
        events = [self.events[i] for i in np.flatnonzero(self.answered).tolist()]
        rows, shared = picked(self.rows, self.answered), self.shared
        return Answers(events, rows, shared.catalogue.names, shared.policy_names).recommendations()


class Table(Protocol):
    """Holds one partition's listeners as the pipeline's tables do."""

    def __call__(self, key: bytes, /) -> bytes | None: ...
    def apply(self, writes: Mapping[bytes, bytes | None], /) -> None: ...
    def in_order(self) -> Iterator[tuple[bytes, bytes]]: ...


class LocalPartition:
    def __init__(self, shared: Shared, number: int, table: Table) -> None:
        self.table = table
        self.sessions = Sessions(shared, number, table)
        self.relevance = Relevance(shared, number, table, unruled=True)
        self.attention = Attention(shared, number, table)
        self.offset = 0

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
        self.model: Model | None = None  # the latest
        self.on_model: Callable[[Model], None] = lambda _: None
        # Told the places in a feed of some events, with what `Relevance.on_candidates` is told of them.
        self.on_candidates: Callable[[np.ndarray, CandidateSets, np.ndarray, Targets], None] | None = None
        self.threads: ThreadPoolExecutor | None = None
        self.latest = 0  # the time of the latest event
        self._last = 0  # the time of the event that came last

    def partition_of(self, listener: str) -> LocalPartition:
        return self.partitions[key_of(listener) % len(self.partitions)]

    def set_profile(self, profile: Listener) -> None:
        part = self.partition_of(profile.listener)
        part.sessions.set_profile(profile)
        part.relevance.set_filters(profile)

    def introduce(self, tracks: Iterable[Track], profiles: Iterable[Listener]) -> None:
        """Takes what a log says before its events."""
        for track in tracks:
            self.catalogue.put(track)
        for profile in profiles:
            self.set_profile(profile)

    def forget(self, listener: str) -> None:
        part = self.partition_of(listener)
        part.attention.step(part.relevance.step(part.sessions.forget(listener, part.offset))[1])
        part.offset += 1
        self.batch.forget(key_of(listener))

    def resume_at(self, at: int) -> None:
        """Tells a loop that was filled from elsewhere of an event's time."""
        self.latest = self._last = max(self.latest, at)

    def feed(self, events: Sequence[Event], candidates: np.ndarray | None = None) -> Fed:
        """Predicts, then learns. `candidates`, if given, holds the catalogue rows to choose from after each event."""
        count, batches = len(events), self.shared.settings.batches
        unknown = np.full((2, count), np.nan, np.float32)
        fed = Fed(
            events,
            np.zeros(count, answer_dtype(self.shared.settings.rules.tracks)),
            np.zeros(count, bool),
            unknown[0],
            unknown[1],
            self.shared,
        )
        fed.rows["tracks"], fed.rows["unruled"], fed.rows["relevance"] = -1, -1, np.nan
        times = np.fromiter((milliseconds(event.at) for event in events), np.int64, count)
        start = 0
        for stop, clock in crossings(self._last, times, batches):
            if self.batch.waiting + stop - start >= batches.batch_events:
                self._serve(fed, start, stop, candidates)
                self.run_batch(self.batch.due(clock=clock))
                start = stop
        if count:
            self.latest, self._last = max(self.latest, int(times.max())), int(times[-1])
        self._serve(fed, start, count, candidates)
        return fed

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
        events, catalogue = fed.events[start:stop], self.catalogue
        before = len(catalogue)
        known = np.maximum.accumulate(np.array([before - 1, *map(catalogue.sight, events)]))[1:] + 1
        numbers = {name: key_of(name) % len(self.partitions) for name in {event.listener for event in events}}
        owners = np.array([numbers[event.listener] for event in events])

        def run(number: int) -> list[Snapshot | CountDeltas]:
            part, places, records = self.partitions[number], np.flatnonzero(owners == number), []
            for chunk in (places[at : at + CHUNK] for at in range(0, len(places), CHUNK)):
                first, part.offset = part.offset, part.offset + len(chunk)
                actions = part.sessions.step([events[i] for i in chunk.tolist()], range(first, part.offset))
                applied = chunk[actions.rows["offset"][: len(actions.events)] - first]
                actions.rows["catalogue_size"][: len(applied)] = known[applied]
                applied = applied + start
                part.relevance.on_candidates = self.on_candidates and partial(self._observe, chunk + start, first)
                answers, positives, snapshots = part.relevance.step(
                    actions, None if candidates is None else candidates[applied]
                )
                rewards, deltas = part.attention.step(positives)
                part.relevance.reward(rewards)
                records += [*snapshots, deltas]
                fed.rows.view(f"V{fed.rows.itemsize}")[applied] = answers.rows.view(f"V{fed.rows.itemsize}")
                fed.answered[applied] = True
                fed.attention[applied], fed.weight[applied] = rewards.rows["attention"], rewards.rows["weight"]
            return records

        longest_first = [number for number, _ in Counter(owners.tolist()).most_common()]
        side_by_side = all(kind.independent for kind in self.shared.policies)
        results = (self.threads.map if self.threads and side_by_side else map)(run, longest_first)
        for _, records in sorted(zip(longest_first, results, strict=True)):
            for record in records:
                self.batch.receive(record)
