"""The batch step: gathers counts, sessions and snapshots, decides when a run is due, and makes the numbered model."""

from collections import deque
from collections.abc import Collection

import numpy as np

from ...schemas.internal import Arrays, CountDeltas, Model, Snapshot
from ...schemas.settings import Settings
from ...schemas.wire import Track
from ..attention.network import first_parameters
from ..catalogue.tracks import Catalogue
from ..clock import Clock, floor_boundary
from ..rows import COUNT, PLAY, POSITIVE, SKIP, joined, key_of, picked
from ..shared import apply_statistics
from ..training.batch_run import Job, Trained

MAX_INBOX = 1_000_000  # counts; with this many waiting, a run starts without waiting for its boundary
MAX_SNAPSHOTS = 2048
SESSION_ROWS = 40_000  # the most recent tracks of finished sessions, from which the attention network is trained
ROWS_A_STEP = 2500
WHOLE_BYTES_A_TRACK, LEAST_BYTES_BETWEEN_WHOLES = 650, 16 * 2**20


class Batch:
    """`plan`, then `train` elsewhere, then `publish`; `receive` may go on in between."""

    def __init__(self, settings: Settings, partitions: int) -> None:
        self.settings = settings
        self.number = 0
        self.boundary = 0
        self.waiting = 0  # counts that no model holds yet
        self._earliest = 0  # of their times
        self._catalogue = Catalogue()
        self._clocks = [Clock() for _ in range(partitions)]
        self._counts: list[list[np.ndarray]] = [[] for _ in range(partitions)]
        self._received = dict.fromkeys(range(partitions), -1)
        self._counted: dict[int, int] = {}
        self._tracks: dict[str, Track] = {}
        self._snapshots: list[Snapshot] = []
        self._newest: dict[str, dict[int, int]] = {}
        self._merged: dict[str, dict[int, int]] = {}
        self._sessions: deque[np.ndarray] = deque()
        self._session_rows = self._new_session_rows = 0
        self._earlier: dict[str, list[Arrays]] = {}
        self._attention, self._optimiser = first_parameters(settings.learning.seed), {}
        self._since_whole = 0
        self._planned: tuple[np.ndarray, dict[int, int]] = np.zeros(0, COUNT), {}

    def restore(self, model: Model) -> None:
        """Carries on from a published model."""
        if model.number > self.number:
            apply_statistics(self._catalogue, model, self.number)
            self._received |= {part: max(offset, self._received[part]) for part, offset in model.counted.items()}
            self._newest = {name: dict(numbers) for name, numbers in model.merged.items()}
            self._remember(model)

    def receive(self, record: CountDeltas | Snapshot) -> None:
        if isinstance(record, Snapshot):
            newest = self._newest.setdefault(record.policy, {})
            if record.number > newest.get(record.partition, -1):
                newest[record.partition] = record.number
                self._snapshots.append(record)
            return
        self._tracks.update((track.track, track) for track in record.tracks if track.track not in self._catalogue.rows)
        rows = picked(record.rows, record.rows["offset"] > self._received[record.partition])
        if len(rows):
            self._received[record.partition] = int(rows["offset"][-1])
            self._clocks[record.partition].advance(rows["at"][-9:].tolist())
            self._counts[record.partition].append(rows)
            self._earliest = min(self._earliest, int(rows["at"].min())) if self.waiting else int(rows["at"].min())
            self.waiting += len(rows)
        if len(record.sessions):
            self._sessions.append(record.sessions)
            self._session_rows += len(record.sessions)
            self._new_session_rows += len(record.sessions)
            while self._session_rows - len(self._sessions[0]) >= SESSION_ROWS:
                self._session_rows -= len(self._sessions.popleft())

    def due(self, idle: Collection[int] = (), overdue: bool = False, clock: int | None = None) -> int | None:
        """The boundary of the run that should start now, if one should.

        The event clock is the earliest time among the partitions that are not `idle`, unless `clock` gives it.
        `overdue` says that T hours of wall time have passed without a run, so that any new event will do.
        """
        batches = self.settings.batches
        latest = max(part.latest for part in self._clocks)
        if self.waiting >= MAX_INBOX or (self.waiting and (overdue or len(self._snapshots) >= MAX_SNAPSHOTS)):
            return max(latest + 1, *(int(rows["at"].max()) + 1 for part in self._counts for rows in part))
        if self.waiting < batches.batch_events:
            return None
        if clock is None:
            clock = min((part.now for number, part in enumerate(self._clocks) if number not in idle), default=latest)
        boundary = floor_boundary(clock, batches)
        if boundary <= self._earliest:
            return None
        return boundary if sum(self._behind(boundary)) >= batches.batch_events else None

    def plan(self, boundary: int) -> Job:
        """Sets aside what lies behind the boundary, and returns the work for `train`."""
        taken, counted = [], dict(self._counted)
        for partition, count in enumerate(self._behind(boundary)):
            if count:
                rows = self._counts[partition][0]
                taken.append(rows[:count])
                counted[partition] = int(rows["offset"][count - 1])
                self._counts[partition] = [rows[count:]] if count < len(rows) else []
                self.waiting -= count
        self._earliest = min((int(part[0]["at"].min()) for part in self._counts if part), default=0)
        counts = joined(taken) if taken else np.zeros(0, COUNT)
        self._planned = picked(counts, np.argsort(counts["at"], kind="stable")), counted
        snapshots, self._snapshots = self._snapshots, []
        steps = self._attention_steps()
        sessions = joined(self._sessions)[-max(steps, 2) * ROWS_A_STEP :] if steps else np.zeros(0, POSITIVE)
        return Job(
            self.settings,
            self.number + 1,
            boundary,
            snapshots,
            self._earlier,
            self._attention,
            self._optimiser,
            sessions,
            steps,
        )

    def publish(self, job: Job, trained: Trained) -> Model:
        (counts, counted), self._planned = self._planned, (np.zeros(0, COUNT), {})
        merged = {name: dict(numbers) for name, numbers in self._merged.items()}
        for snapshot in job.snapshots:
            merged.setdefault(snapshot.policy, {})[snapshot.partition] = snapshot.number
        keys = set(counts["track"].tolist())
        new = [self._tracks.pop(name) for name in list(self._tracks) if key_of(name) in keys]
        between = max(2 * WHOLE_BYTES_A_TRACK * len(self._catalogue), LEAST_BYTES_BETWEEN_WHOLES)
        model = Model(
            number=job.number,
            boundary=job.boundary,
            whole=job.number == 1 or self._since_whole >= between,
            policies=trained.policies,
            attention=trained.attention,
            counts=counts,
            statistics={},
            tracks=new,
            new_tracks=len(new),
            merged=merged,
            counted=counted,
            figures={"events": len(counts), "snapshots": len(job.snapshots)} | trained.figures,
            refused="; ".join(trained.refused),
        )
        catalogue = self._catalogue
        apply_statistics(catalogue, model, self.number)
        if model.whole:
            names = {track.track for track in new}
            model.statistics = catalogue.statistics.export(catalogue)
            model.tracks = new + [t for t in catalogue.details(np.arange(len(catalogue))) if t.track not in names]
        self._optimiser = trained.optimiser
        self._remember(model)
        return model

    def track_counts(self) -> dict[str, tuple[int, int]]:
        """Each track's raw plays and skips, in the models and still waiting."""
        catalogue = self._catalogue
        names = {key_of(name): name for name in [*catalogue.rows, *self._tracks]}
        totals = {name: catalogue.statistics.counts[row].tolist() for name, row in catalogue.rows.items()}
        for rows in [self._planned[0], *(rows for part in self._counts for rows in part)]:
            for key, kind in rows[["track", "kind"]].tolist():
                if kind in (PLAY, SKIP):
                    totals.setdefault(names[key], [0, 0])[kind] += 1
        return {name: (total[PLAY], total[SKIP]) for name, total in totals.items() if any(total)}

    def _behind(self, boundary: int) -> list[int]:
        """For each partition, how many waiting counts lead up to its last one before the boundary.

        A model holds a prefix of each partition, so that one offset says what it has counted.
        """
        for part in self._counts:
            if len(part) > 1:
                part[:] = [joined(part)]
        before = (np.flatnonzero(part[0]["at"] < boundary) if part else np.zeros(0) for part in self._counts)
        return [int(places[-1]) + 1 if len(places) else 0 for places in before]

    def _attention_steps(self) -> int:
        """In proportion to the new sessions, and more while the network is young."""
        rows, self._new_session_rows = self._new_session_rows, 0
        if not rows:
            return 0
        taken = int(self._optimiser["0.step"]) if self._optimiser else 0
        return min(max(round(rows / ROWS_A_STEP), 1), 16) + min(max(16 - taken // 24, 0), rows // 100)

    def _remember(self, model: Model) -> None:
        self.number, self.boundary, self._attention = model.number, model.boundary, model.attention
        self._counted, self._merged = model.counted, model.merged
        runs = self.settings.batches.smoothing_runs
        self._earlier = {name: [*self._earlier.get(name, []), now][-runs:] for name, now in model.policies.items()}
        size = model.counts.nbytes + sum(array.nbytes for now in model.policies.values() for array in now.values())
        self._since_whole = 0 if model.whole else self._since_whole + size
