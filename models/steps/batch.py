"""The batch step: gathers counts, sessions and snapshots, decides when a run is due, and makes the numbered model."""

from collections.abc import Collection

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from ...schemas.internal import Arrays, CountDeltas, Model, Snapshot
from ...schemas.settings import Settings
from ...schemas.wire import Track
from ..catalogue.tracks import Catalogue
from ..listeners.baskets import later_than
from ..pausing import Pausing, at_once
from ..rows import COUNT, PLAY, SKIP, key_of
from ..shared import apply_statistics
from ..training.batch_run import Job, Trained
from ..training.likeness import WaitingBaskets
from ..training.pending import PendingCounts, PendingMemory
from ..training.recent_sessions import RecentSessions

MAX_INBOX = 1_000_000  # counts; with this many waiting, a run starts without waiting for its boundary
MAX_SNAPSHOTS = 2048
WHOLE_BYTES_A_TRACK, LEAST_BYTES_BETWEEN_WHOLES = 1100, 16 * 2**20


class _Kept(Struct):
    """What the batch step keeps between runs, beside counts and sessions."""

    counted: dict[int, int] = {}  # these two are the latest model's
    merged: dict[str, dict[int, int]] = {}
    newest: dict[str, dict[int, int]] = {}  # as `merged`, of the snapshots received
    tracks: dict[str, Track] = {}  # these three wait for a model
    snapshots: list[Snapshot] = []
    baskets: WaitingBaskets = field(default_factory=WaitingBaskets)
    earlier: dict[str, list[Arrays]] = {}  # by policy, the parameters of the last models
    optimiser: Arrays = {}  # of the attention network
    since_whole: int = 0  # bytes of models


class BatchMemory(Struct):
    """It names no listener, so `Batch.sessions` are saved apart."""

    kept: _Kept
    pending: PendingMemory
    new_session_rows: int


class Batch:
    """`plan`, then `train` elsewhere, then `publish`; `receive` may go on in between.

    `content` is the process's catalogue, whose tags and vectors the principal components are fitted to.
    """

    def __init__(self, settings: Settings, partitions: int, content: Catalogue | None = None) -> None:
        self.settings = settings
        self.schedule = settings.batches  # of the runs; a short log may have its own
        self.number = 0
        self.boundary = 0
        self._catalogue = Catalogue(indexed=False)  # of the tracks that were played
        self._content = self._catalogue if content is None else content
        self._pending = PendingCounts(partitions)
        self.sessions = RecentSessions()
        self._kept = _Kept()
        self._attention: Arrays = {}
        self._planned: tuple[np.ndarray, dict[int, int]] = np.zeros(0, COUNT), {}

    @property
    def waiting(self) -> int:
        """How many counts no model holds yet."""
        return self._pending.size

    def memory(self) -> BatchMemory:
        return BatchMemory(self._kept, self._pending.memory(), self.sessions.new_rows)

    def take_memory(self, memory: BatchMemory) -> None:
        """Comes after `restore`, and after the sessions have been added."""
        self._kept, self.sessions.new_rows = memory.kept, memory.new_session_rows
        self._pending.take_memory(memory.pending)

    def restore(self, model: Model) -> None:
        """Carries on from a published model."""
        if model.number > self.number:
            at_once(apply_statistics(self._catalogue, model, self.number))
            received = self._pending.received
            received |= {part: max(offset, received[part]) for part, offset in model.counted.items()}
            self._kept.newest = {name: dict(numbers) for name, numbers in model.merged.items()}
            self._remember(model)

    def receive(self, record: CountDeltas | Snapshot) -> None:
        if isinstance(record, Snapshot):
            newest = self._kept.newest.setdefault(record.policy, {})
            if record.number > newest.get(record.partition, -1):
                newest[record.partition] = record.number
                self._kept.snapshots.append(record)
            return
        for track in record.tracks:
            if track.track not in self._catalogue.rows:
                self._kept.tracks[track.track] = track
        self._kept.baskets.add(later_than(record.baskets, self._pending.received[record.partition]))
        self._pending.add(record.partition, record.rows)
        self.sessions.add(record.sessions)

    def due(self, idle: Collection[int] = (), overdue: bool = False, clock: int | None = None) -> int | None:
        """The boundary of the run that should start now, if one should.

        The event clock is the earliest time among the partitions that are not `idle`, unless `clock` gives it.
        `overdue` says that T hours of wall time have passed without a run, so that any new event will do.
        """
        batches, pending = self.schedule, self._pending
        if pending.size >= MAX_INBOX or (pending.size and (overdue or len(self._kept.snapshots) >= MAX_SNAPSHOTS)):
            return pending.end()
        if pending.size < batches.batch_events:
            return None
        return pending.boundary_by(pending.clock(idle) if clock is None else clock, batches)

    def plan(self, boundary: int) -> Job:
        """Sets aside what lies behind the boundary, and returns the work for `train`."""
        counts, offsets = self._pending.take(boundary)
        self._planned = counts, self._kept.counted | offsets
        snapshots, self._kept.snapshots = self._kept.snapshots, []
        sessions, new_rows = self.sessions.take(keep=bool(self._kept.optimiser))
        likeness = self._catalogue.likeness.fitted
        baskets = self._kept.baskets.take(likeness, self.number + 1)
        return Job(
            self.settings,
            self.number + 1,
            boundary,
            snapshots,
            self._kept.earlier,
            self._attention,
            self._kept.optimiser,
            sessions,
            new_rows,
            likeness if len(baskets) else {},
            baskets,
        )

    def publish(self, job: Job, trained: Trained) -> Model:
        return at_once(self.publishing(job, trained))

    def publishing(self, job: Job, trained: Trained) -> Pausing[Model]:
        (counts, counted), self._planned = self._planned, (np.zeros(0, COUNT), {})
        merged = {name: dict(numbers) for name, numbers in self._kept.merged.items()}
        for snapshot in job.snapshots:
            merged.setdefault(snapshot.policy, {})[snapshot.partition] = snapshot.number
        keys = set(counts["track"].tolist())
        new = [track for name, track in self._kept.tracks.items() if key_of(name) in keys]
        between = max(2 * WHOLE_BYTES_A_TRACK * len(self._catalogue), LEAST_BYTES_BETWEEN_WHOLES)
        model = Model(
            number=job.number,
            boundary=job.boundary,
            whole=job.number == 1 or self._kept.since_whole >= between,
            policies=trained.policies,
            attention=trained.attention,
            counts=counts,
            statistics=self._catalogue.components.fit(self._content.tags, self._content.vectors) | trained.likeness,
            tracks=new,
            new_tracks=len(new),
            merged=merged,
            counted=counted,
            figures={"events": len(counts), "snapshots": len(job.snapshots)} | trained.figures,
            refused="; ".join(trained.refused),
        )
        yield from apply_statistics(self._catalogue, model, self.number)
        for track in new:
            del self._kept.tracks[track.track]
        if model.whole:
            model = self.whole(model)
        self._kept.optimiser = trained.optimiser
        self._remember(model)
        return model

    def whole(self, model: Model) -> Model:
        """The latest model, made to stand alone."""
        catalogue, new = self._catalogue, model.tracks[: model.new_tracks]
        names = {track.track for track in new}
        tracks = new + [track for track in catalogue.details(np.arange(len(catalogue))) if track.track not in names]
        statistics = catalogue.statistics.export(catalogue) | catalogue.components.fitted | catalogue.likeness.fitted
        return replace(model, whole=True, statistics=statistics, tracks=tracks)

    def unmodelled(self) -> tuple[list[np.ndarray], list[Track]]:
        """The counts and the tracks that no model holds yet."""
        return self._pending.arrays(), list(self._kept.tracks.values())

    def describe(self, name: str) -> Track | None:
        """What models tell of a track, or will."""
        if track := self._kept.tracks.get(name):
            return replace(track, released=None)
        return self._catalogue.describe(name) if name in self._catalogue.rows else None

    def forget(self, listener: int) -> None:
        """Counts name no listener, but the sessions that wait for training do."""
        self.sessions.forget(listener)

    def track_counts(self) -> dict[str, tuple[int, int]]:
        """Each track's raw plays and skips, in the models and still waiting."""
        catalogue = self._catalogue
        names = {key_of(name): name for name in [*catalogue.rows, *self._kept.tracks]}
        totals = {name: catalogue.statistics.counts[row].tolist() for name, row in catalogue.rows.items()}
        for rows in [self._planned[0], *self._pending.arrays()]:
            for key, kind in rows[["track", "kind"]].tolist():
                if kind in (PLAY, SKIP):
                    totals.setdefault(names[key], [0, 0])[kind] += 1
        return {name: (total[PLAY], total[SKIP]) for name, total in totals.items() if any(total)}

    def _remember(self, model: Model) -> None:
        self.number, self.boundary, self._attention = model.number, model.boundary, model.attention
        self._kept.counted, self._kept.merged = model.counted, model.merged
        runs = self.settings.batches.smoothing_runs
        self._kept.earlier = {
            name: [*self._kept.earlier.get(name, []), now][-runs:] for name, now in model.policies.items()
        }
        size = model.counts.nbytes + sum(array.nbytes for now in model.policies.values() for array in now.values())
        size += sum(array.nbytes for array in model.statistics.values())
        self._kept.since_whole = 0 if model.whole else self._kept.since_whole + size
