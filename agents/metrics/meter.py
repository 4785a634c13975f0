"""Counts what a worker does. The agents only hand over their batches; the sums are made once a second."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ...models.rows import PLAY, SKIP
from ...models.shared import Shared
from ...schemas.internal import Rewards, unpack
from ...schemas.web import Totals
from .arms import COLUMNS, GROUPS, HISTORY, MAX_NAMED, SKIPS, VERDICTS, WEIGHTED
from .latency import LATENCY_MS, refined

RECENT_LISTENERS = 20
_NO_SUMS = np.zeros((GROUPS, len(COLUMNS)))

# Why a record is not applied: the label in the metrics, and the words in the log.
DROPS = {
    "refused": "refused, and kept as dead letters",
    "expired": "removed by retention before any worker read them",
    "repeated": "repeats of events already applied",
    "erased": "from before their listener's erasure",
    "capped": "answered and kept, but not learnt from: they are part of one listener's flood",
    "superseded": "profiles older than one already applied",
}

log = logging.getLogger(__name__)


def read_totals(stored: bytes) -> Totals:
    totals: Totals = unpack(stored, Totals)
    if stored[0] <= 2:  # which counted only the records read
        totals.events, totals.latency = int(totals.latency.sum()), refined(totals.latency)
    return totals


def all_sums(totals: Totals) -> np.ndarray:
    """[column], over every experiment and none."""
    return totals.arms.sum(axis=(0, 1)) + sum(sums.sum(axis=0) for sums in totals.named.values()) + totals.earlier


class Meter:
    """The counts are this process's; `fold` adds them to those of each partition, which outlive it."""

    def __init__(self, shared: Shared) -> None:
        learning = shared.settings.learning
        self.policies = [learning.policy, *filter(None, [learning.challenger])]
        self.experiment = f"{self.policies} {learning.challenger_share} {learning.seed}"
        self.answers = self.forwarded = 0
        self.dropped: Counter[str] = Counter(dict.fromkeys(DROPS, 0))
        self.latency = np.zeros(len(LATENCY_MS) + 1, np.int64)
        self.latency_ms = 0.0
        self.arms = np.zeros((len(self.policies), len(COLUMNS)))
        self.others = np.zeros(len(COLUMNS))  # of history, and of the arms that events name
        self.listeners: dict[str, None] = {}  # heard from lately, oldest first
        self._shared = shared
        self._unreported: Counter[str] = Counter()
        self._applied: Counter[int] = Counter()
        self._examples: dict[str, str] = {}
        self._batches: dict[int, list[tuple[float, Sequence[int]]]] = defaultdict(list)
        self._rewards: dict[int, list[np.ndarray]] = defaultdict(list)
        self._named: dict[int, dict[int, str]] = defaultdict(dict)

    def answered(self, partition: int, sent_ms: Sequence[int], answers: int, listener: str | None) -> None:
        """A batch of events, sent at these times, has had its answers."""
        self.answers += answers
        self._batches[partition].append((time.time() * 1000, sent_ms))
        if listener is not None:
            self.listeners.pop(listener, None)
            self.listeners[listener] = None
            if len(self.listeners) > RECENT_LISTENERS:
                del self.listeners[next(iter(self.listeners))]

    def applied(self, partition: int, events: int) -> None:
        self._applied[partition] += events

    def drop(self, cause: str, count: int = 1, example: str = "") -> None:
        self.dropped[cause] += count
        self._unreported[cause] += count
        if example:
            self._examples.setdefault(cause, example)

    def report_drops(self) -> None:
        """One line for each cause since the last call, so that a flood of bad records is no flood of lines."""
        for cause, count in (+self._unreported).items():
            example = f"; the first: {self._examples[cause]!r:.400}" if cause in self._examples else ""
            level = logging.INFO if cause in ("repeated", "superseded") else logging.WARNING
            log.log(level, "records not applied: %d %s%s", count, DROPS.get(cause, cause), example)
        self._unreported.clear()
        self._examples.clear()

    def rewarded(self, rewards: Rewards, arms: Mapping[int, str]) -> None:
        """`arms` is as from `arms_of`."""
        self._rewards[rewards.partition].append(rewards.rows)
        self._named[rewards.partition].update(arms)

    def fold(self, known: Mapping[int, Totals]) -> dict[int, Totals]:
        """The new totals of each partition that has been busy since the last call."""
        totals = {}
        for partition in {*self._batches, *self._rewards, *self._applied}:
            latency = self._count_latency(self._batches.pop(partition, []))
            arms, named = self._count_arms(self._rewards.pop(partition, []), self._named.pop(partition, {}))
            old = known.get(partition) or Totals(0, "", np.zeros_like(latency), self._no_arms())
            events, history = old.events + self._applied.pop(partition, 0), named.pop(HISTORY, _NO_SUMS).sum(axis=0)
            earlier = history + old.earlier
            if old.experiment == self.experiment:
                arms += old.arms
            else:
                earlier += old.arms.sum(axis=(0, 1))
            # The arms stand in the order in which they were last heard from.
            kept = {name: sums for name, sums in old.named.items() if name not in named}
            kept |= {name: sums + old.named.get(name, 0) for name, sums in named.items()}
            if dropped := list(kept)[:-MAX_NAMED]:
                earlier += sum(kept.pop(name).sum(axis=0) for name in dropped)
                log.warning("events name over %d arms: the results of %.80r are given up", MAX_NAMED, dropped[0])
            counts = old.latency + latency, arms, events, tuple(earlier.tolist()), kept
            totals[partition] = Totals(old.number + 1, self.experiment, *counts, old.history + int(history[VERDICTS]))
        return totals

    def pooled(self, known: Mapping[int, Totals]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """For the arms that events name, and for each policy, the groups of all partitions: [group, column]."""
        current = [totals.arms for totals in known.values() if totals.experiment == self.experiment]
        policies = dict(zip(self.policies, np.concatenate([self._no_arms(), *current], axis=1), strict=True))
        parts: dict[str, list[np.ndarray]] = defaultdict(list)
        for name, sums in (each for totals in known.values() for each in totals.named.items()):
            parts[name].append(sums)
        largest = sorted(parts, key=lambda name: -sum(sums[:, VERDICTS].sum() for sums in parts[name]))[:MAX_NAMED]
        return {name: np.concatenate(parts[name]) for name in largest}, policies

    def _count_latency(self, batches: list[tuple[float, Sequence[int]]]) -> np.ndarray:
        sent = np.array([moment for _, moments in batches for moment in moments], float)
        waits = (
            np.repeat([now for now, _ in batches], [len(moments) for _, moments in batches]) - sent if batches else sent
        )
        counts = np.bincount(np.searchsorted(LATENCY_MS, waits), minlength=len(self.latency))
        self.latency += counts
        self.latency_ms += float(waits.clip(0).sum())  # the sender's clock may be ahead of ours
        return counts

    def _count_arms(self, batches: list[np.ndarray], named: dict[int, str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The sums of the policies, and those of each arm that was named."""
        if not batches:
            return self._no_arms(), {}
        # Joining the bytes is far quicker than concatenating hundreds of small structured arrays.
        rows = np.frombuffer(b"".join(batch.tobytes() for batch in batches), batches[0].dtype)
        policies, arms = len(self.policies), self._shared.arm(rows["listener"])
        numbers = {name: number for number, name in enumerate(dict.fromkeys(named.values()), policies)}
        if named:
            found = np.array([numbers[named[at]] if at in named else -1 for at in rows["offset"].tolist()], np.int64)
            arms = np.where(found < 0, arms, found)
        played, skipped = rows["kind"] == PLAY, rows["kind"] == SKIP
        cells, sums = (
            arms * GROUPS + (rows["listener"] >> 32) % GROUPS,
            np.zeros((policies + len(numbers), *_NO_SUMS.shape)),
        )
        values = {VERDICTS: played | skipped, SKIPS: skipped, WEIGHTED: np.where(played, rows["weight"], 0)}
        for column, value in values.items():
            sums[..., column] = np.bincount(cells, value, len(sums) * GROUPS).reshape(-1, GROUPS)
        self.arms += sums[:policies].sum(axis=1)
        self.others += sums[policies:].sum(axis=(0, 1))
        return sums[:policies], {name: sums[number] for name, number in numbers.items() if sums[number].any()}

    def _no_arms(self) -> np.ndarray:
        return np.zeros((len(self.policies), GROUPS, len(COLUMNS)))
