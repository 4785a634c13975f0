"""How far a consumer group is behind, in records and in seconds, and whether that is cause for alarm."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Literal, Self, TypeVar

from kafka import KafkaConsumer
from kafka.errors import CoordinatorLoadInProgressError, CoordinatorNotAvailableError, NotCoordinatorError
from kafka.protocol.consumer import IsolationLevel, OffsetSpec
from kafka.structs import TopicPartition
from msgspec import Struct

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from .connection import Admin, admin, consumer, explained
from .records import Spans, read_spans
from .topics import CHANGELOGS, EVENTS, partition_counts

Status = Literal["ok", "behind", "stalled", "stopped"]
STATUSES: tuple[Status, ...] = ("ok", "behind", "stalled", "stopped")
MAX_SECONDS = 10.0
COORDINATOR_SECONDS = 30
PATIENCE_AT_WORK = 6  # times as long for the next commit

T = TypeVar("T")


class UnknownGroup(SkipwiseError):
    """The cluster knows neither members nor offsets of the group."""


class PartitionLag(Struct):
    """`lag` counts what can still be read: from the earliest offset if there is no commit, or retention passed it."""

    topic: str
    partition: int
    committed: int | None
    end: int
    lag: int
    seconds: float  # the age of the oldest unread record
    status: Status
    expired: int = 0  # records that retention deleted unread
    consumer: str | None = None
    host: str | None = None
    client: str | None = None


class Lag(Struct):
    """`seconds` and `status` are those of the worst partition."""

    group: str
    state: str
    members: int
    total: int
    seconds: float
    status: Status
    partitions: list[PartitionLag]
    expired: int = 0  # records that retention deleted unread, in all partitions
    ingest: list["Lag"] = []  # beside the workers' group, `skipwise lag` shows those of `ingest`


class LagMonitor:
    """Reads a group's lag again and again: a stall shows only over time. The default group is the workers'."""

    def __init__(
        self,
        cluster: Cluster,
        group: str | None = None,
        max_seconds: float = MAX_SECONDS,
        at_work: Callable[[PartitionLag], bool] = lambda _: False,
    ) -> None:
        """`at_work` tells, from elsewhere, that a partition's consumer is getting on between two commits."""
        self.cluster = cluster
        self.group = group or cluster.group
        self.max_seconds = max_seconds
        self._at_work = at_work
        self._clients = ExitStack()
        self._oldest: dict[TopicPartition, tuple[int, float]] = {}  # an offset, and its record's timestamp
        self._empty: Spans = {}  # stretches with nothing to read: aborted records and transaction markers
        self._still: dict[TopicPartition, tuple[int | None, float]] = {}  # a commit, and since when records wait on it
        self._moved: dict[TopicPartition, float] = {}

    def __enter__(self) -> Self:
        with ExitStack() as clients:
            self._admin = clients.enter_context(admin(self.cluster))
            # Only one record of each fetch is wanted, and checksums are slow in pure Python.
            options = {"max_partition_fetch_bytes": 16_384, "fetch_max_wait_ms": 10, "check_crcs": False}
            self._committed = clients.enter_context(consumer(self.cluster, isolation_level="read_committed", **options))
            self._uncommitted = clients.enter_context(consumer(self.cluster, **options))
            self._clients = clients.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._clients.close()

    def read(self) -> Lag:
        with explained(self.cluster):
            return self._read()

    def undecided(self, lag: Lag) -> bool:
        """Whether a partition that is behind has not been watched for long enough to rule out a stall."""
        return any(
            row.status == "behind" and TopicPartition(row.topic, row.partition) not in self._moved
            for row in lag.partitions
        )

    def _read(self) -> Lag:
        # Commits first: read after the ends, they could have passed them.
        commits = committed_offsets(self._admin, self.group)
        state, members = describe_group(self._admin, self.group)
        owners = _owners(members)
        partitions = self._partitions({*commits, *owners})
        if not partitions and state == "Dead":
            raise self._unknown()
        starts = offsets(self._admin, partitions, OffsetSpec.EARLIEST)
        stable = offsets(self._admin, partitions, OffsetSpec.LATEST, IsolationLevel.READ_COMMITTED)
        ends = offsets(self._admin, partitions, OffsetSpec.LATEST)
        spans = {key: (max(commits.get(key, 0), starts[key]), ends[key]) for key in partitions}
        waiting_since = self._timestamps(spans, stable)

        rows = []
        for key, (start, end) in spans.items():
            committed, owner = commits.get(key), owners.get(key, {})
            # With no record in the span, it holds only aborted records and markers, which no consumer is handed.
            lag = end - start if key in waiting_since else 0
            seconds = max(0.0, time.time() - waiting_since[key]) if lag else 0.0
            # Between assignments, and under the newer consumer protocol, a live group does not say who holds what.
            held = key in owners or (not owners and state not in ("Empty", "Dead"))
            row = PartitionLag(key.topic, key.partition, committed, end, lag, round(seconds, 3), "ok")
            row.status = self._judge(key, row, held)
            # Workers read from the first record. Another group with no commit may have chosen to start at the end.
            row.expired = start - (committed or 0) if committed is not None or self.group == self.cluster.group else 0
            row.consumer, row.host, row.client = map(owner.get, ("member_id", "client_host", "client_id"))
            rows.append(row)
        total, seconds = sum(row.lag for row in rows), max((row.seconds for row in rows), default=0.0)
        status = STATUSES[max((STATUSES.index(row.status) for row in rows), default=0)]
        return Lag(self.group, state, len(members), total, seconds, status, rows, sum(row.expired for row in rows))

    def _partitions(self, known: set[TopicPartition]) -> list[TopicPartition]:
        topics = {key.topic for key in known}
        if self.group == self.cluster.group:
            # Events wait even before the first worker. Changelogs are assigned, but only read to recover.
            topics = topics - {topic.name(self.cluster) for topic in CHANGELOGS} | {EVENTS.name(self.cluster)}
        counts = partition_counts(self._admin, sorted(topics)) if topics else {}
        return [TopicPartition(name, number) for name in sorted(counts) for number in range(counts[name])]

    def _timestamps(self, spans: Spans, stable: dict[TopicPartition, int]) -> dict[TopicPartition, float]:
        """When the oldest unread record of each partition was sent. `stable` is where open transactions begin."""
        self._oldest = {key: kept for key, kept in self._oldest.items() if key in spans and kept[0] == spans[key][0]}
        decided: Spans = {}
        for key, (start, _) in spans.items():
            if key not in self._oldest:
                empty_from, empty_to = self._empty.get(key, (0, 0))
                decided[key] = empty_to if empty_from <= start <= empty_to else start, stable[key]
        self._oldest |= {key: (spans[key][0], sent) for key, sent in _first_times(self._committed, decided).items()}
        self._empty |= {key: (spans[key][0], stable[key]) for key in decided if key not in self._oldest}
        # An open transaction holds up all that follows it, but may yet be aborted, so its time is not kept.
        undecided = {
            key: (max(start, stable[key]), end) for key, (start, end) in spans.items() if key not in self._oldest
        }
        return {key: sent for key, (_, sent) in self._oldest.items()} | _first_times(self._uncommitted, undecided)

    def _judge(self, key: TopicPartition, row: PartitionLag, held: bool) -> Status:
        now = time.monotonic()
        before, since = self._still.get(key, (row.committed, now))
        if row.committed != before:
            self._moved[key] = since = now
        self._still[key] = row.committed, since if row.lag and held else now  # a new consumer gets its full time
        if not row.lag:
            return "ok"
        # A consumer that assigns itself partitions is no member, and shows only by its commits.
        if not held and now - self._moved.get(key, -self.max_seconds) >= self.max_seconds:
            return "stopped"
        if row.seconds <= self.max_seconds:
            return "ok"
        patience = self.max_seconds * (PATIENCE_AT_WORK if self._at_work(row) else 1)
        return "stalled" if now - since >= patience else "behind"

    def _unknown(self) -> UnknownGroup:
        if self.group == self.cluster.group:
            return UnknownGroup(f"there is no topic {EVENTS.name(self.cluster)}: start a worker, or check --prefix")
        groups = ", ".join(sorted(group["group_id"] for group in self._admin.list_groups())[:10]) or "none"
        return UnknownGroup(f"there is no consumer group {self.group!r}; the cluster has: {groups}")


def describe_group(client: Admin, group: str) -> tuple[str, list[dict[str, Any]]]:
    """The group's state, by Kafka's names, and its members."""
    described = _patiently(lambda: client.describe_groups([group])[group])
    if described["group_state"] in ("Dead", ""):
        # A group of the newer consumer protocol (KIP-848) is listed, but this request cannot describe it.
        listed = {entry["group_id"]: entry.get("group_state") for entry in _patiently(client.list_groups)}
        return listed.get(group) or "Dead", []
    return described["group_state"], described["members"]


def ingest_groups(cluster: Cluster) -> list[str]:
    with admin(cluster) as client:
        groups = (group["group_id"] for group in _patiently(client.list_groups))
        return sorted(group for group in groups if group.startswith(cluster.ingest_groups))


def committed_offsets(client: Admin, group: str) -> dict[TopicPartition, int]:
    commits = _patiently(lambda: client.list_group_offsets(group)[group])
    return {key: commit.offset for key, commit in commits.items() if commit.offset >= 0}


def offsets(
    client: Admin, partitions: list[TopicPartition], which: int, isolation: int = IsolationLevel.READ_UNCOMMITTED
) -> dict[TopicPartition, int]:
    found = client.list_partition_offsets(dict.fromkeys(partitions, which), isolation)
    return {key: each.offset for key, each in found.items()}


def _first_times(client: KafkaConsumer, spans: Spans) -> dict[TopicPartition, float]:
    return {
        TopicPartition(record.topic, record.partition): record.timestamp / 1000 if record.timestamp > 0 else time.time()
        for record in read_spans(client, spans, first_only=True)
    }


def _patiently(request: Callable[[], T]) -> T:
    """A new cluster makes its group coordinator on the first request, and a restarted one has to load it."""
    deadline = time.monotonic() + COORDINATOR_SECONDS
    while True:
        try:
            return request()
        except (CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def _owners(members: list[dict[str, Any]]) -> dict[TopicPartition, dict[str, Any]]:
    return {
        TopicPartition(topic["topic"], number): member
        for member in members
        if isinstance(member["member_assignment"], dict)
        for topic in member["member_assignment"]["assigned_partitions"]
        for number in topic["partitions"]
    }
