"""The agents that work by listener, on one partition. Each takes a run, calls the core and publishes."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec
from aiokafka import ConsumerRecord

from ...models import rows
from ...models.shared import Shared
from ...models.steps.attention import Attention
from ...models.steps.relevance import Relevance
from ...models.steps.sessions import Actions, Sessions
from ...schemas.cluster import Cluster
from ...schemas.errors import BadRecord
from ...schemas.internal import Positives, Rewards, pack, unpack
from ...schemas.parsing import MAX_RECORD_BYTES, parse_event, parse_listener, parse_track
from ...schemas.wire import DeadLetter, Event, Listener
from ...streams.erasure import FORGET
from ...streams.outbox import Headers, Outbox
from ...streams.topics import BATCH, DEAD_LETTERS, POSITIVES, RECOMMENDATIONS, REWARDS, Topic, partition_of
from ..metrics.meter import Meter
from .adapter import RUN_RECORDS, Run
from .lease import Lease
from .tables import Changes

# A header that follows the events through attention to batch: all before this offset have passed.
THROUGH = "through"
FEW_ANSWERS = 4  # compressing so few would save little, and delay them

_encode = msgspec.json.Encoder().encode


class Partition:
    def __init__(self, cluster: Cluster, shared: Shared, lease: Lease, outbox: Outbox, meter: Meter) -> None:
        self.number = lease.partition
        self.lease = lease
        sessions_table, attention_table = lease.shards
        self.sessions = Sessions(shared, self.number, sessions_table.get)
        self.relevance = Relevance(shared, self.number, sessions_table.get)
        self.attention = Attention(shared, self.number, attention_table.get)
        self._cluster = cluster
        self._outbox = outbox
        self._meter = meter

    def take_events(self, run: Run) -> None:
        events: list[Event] = []
        offsets: list[int] = []
        now, answers = time.time(), 0
        records = self.lease.unapplied(run)
        for record in records:
            try:
                self._check_partition(record.key)
                if FORGET in record.headers and record.key:
                    answers += self._answer(self.sessions.step(events, offsets))
                    events, offsets = [], []
                    erased = record.key.decode(errors="replace")
                    self._answer(self.sessions.forget(erased, record.offset))
                    self._meter.listeners.pop(erased, None)
                else:
                    events.append(parse_event(record.key, record.value, now))
                    offsets.append(record.offset)
            except BadRecord as error:
                self._refuse(record, error)
        answers += self._answer(self.sessions.step(events, offsets), _through(run[-1].offset + 1))
        listener = events[-1].listener if events else None
        self._meter.answered(self.number, [record.timestamp for record in records], answers, listener)

    def take_listeners(self, run: Run) -> None:
        self._each(run, self._take_listener)

    def check_tracks(self, run: Run) -> None:
        """Every worker reads every track; only the partition's owner says which were refused."""
        self._each(run, lambda key, value: (value is None and key) or parse_track(key, value))

    def take_positives(self, run: Run) -> None:
        records = self.lease.unapplied(run)
        tallies = []
        for positives in joined_positives(unpack(record.value or b"", Positives) for record in records):
            rewards, tally = self.attention.step(positives)
            self._publish(REWARDS, [rewards] if len(rewards.rows) else [])
            self._meter.rewarded(rewards)
            tallies.append(tally)
        self._publish(BATCH, tallies[:-1])
        self._publish(BATCH, tallies[-1:], _through(max(map(through, records), default=0)))

    def take_rewards(self, run: Run) -> None:
        if parts := [unpack(record.value or b"", Rewards).rows for record in self.lease.unapplied(run)]:
            self.relevance.reward(Rewards(self.number, rows.joined(parts)))

    def publish_snapshots(self) -> None:
        self._publish(BATCH, self.relevance.snapshots())

    async def checkpoint(self) -> None:
        await self.lease.checkpoint(self._changes)

    def _changes(self) -> Sequence[Changes]:
        return [_flat(self.sessions, self.relevance), _flat(self.attention)]

    def _answer(self, actions: Actions, headers: Headers = ()) -> int:
        answers, positives, snapshots = self.relevance.step(actions)
        recommendations = [(answer.listener.encode(), _encode(answer)) for answer in answers.recommendations()]
        compress = len(recommendations) > FEW_ANSWERS
        self._outbox.put(RECOMMENDATIONS.name(self._cluster), self.number, recommendations, compress=compress)
        self._publish(BATCH, snapshots)
        self._publish(POSITIVES, [positives], headers)
        return len(recommendations)

    def _take_listener(self, key: bytes | None, value: bytes | None) -> None:
        self._check_partition(key)
        if value is None and key:
            self.sessions.set_profile(Listener(key.decode(errors="replace")))
        else:
            self.sessions.set_profile(parse_listener(key, value))

    def _each(self, run: Run, take: Callable[[bytes | None, bytes | None], object]) -> None:
        for record in self.lease.unapplied(run):
            try:
                take(record.key, record.value)
            except BadRecord as error:
                self._refuse(record, error)

    def _check_partition(self, key: bytes | None) -> None:
        # Applied here, the listener would have a second state that no erasure or question ever reached.
        if (
            key
            and len(key) <= MAX_RECORD_BYTES
            and (right := partition_of(key, self._cluster.partitions)) != self.number
        ):
            raise BadRecord(f"the key belongs in partition {right}: partition by murmur2, as the Java client does")

    def _refuse(self, record: ConsumerRecord[bytes, bytes], error: BadRecord) -> None:
        key, value = (part and part[: MAX_RECORD_BYTES + 1] for part in (record.key, record.value))
        self._meter.dead_letters += 1
        truncated = (key, value) != (record.key, record.value)
        letter = DeadLetter(record.topic, record.partition, record.offset, str(error), key, value, truncated)
        self._outbox.put(DEAD_LETTERS.name(self._cluster), self.number, [(key, _encode(letter))])

    def _publish(self, topic: Topic, values: Iterable[Any], headers: Headers = ()) -> None:
        partition = 0 if topic is BATCH else self.number
        self._outbox.put(topic.name(self._cluster), partition, [(None, pack(value)) for value in values], headers)


def through(record: ConsumerRecord[bytes, bytes]) -> int:
    return int(dict(record.headers).get(THROUGH, 0))


def joined_positives(parts: Iterable[Positives]) -> Iterator[Positives]:
    """A step costs much the same for one row as for twenty, so records are joined. But the core looks for repeats
    only at the start of a step, and erases only at its end, so a step ends before the one and after the other."""
    held: list[Positives] = []
    newest, count, erasing = -1, 0, False
    for part in parts:
        offsets = part.rows["offset"][part.rows["kind"] != rows.END]
        if held and (erasing or count > RUN_RECORDS or (len(offsets) and offsets[0] <= newest)):
            yield _join(held)
            held, newest, count = [], -1, 0
        held.append(part)
        newest, count = offsets[-1] if len(offsets) else newest, count + len(part.rows)
        erasing = len(part.rows) > 0 and part.rows["kind"][-1] == rows.FORGET
    if held:
        yield _join(held)


def _join(parts: list[Positives]) -> Positives:
    tracks = [track for part in parts for track in part.tracks]
    return Positives(parts[0].partition, rows.joined([part.rows for part in parts]), tracks)


def _through(offset: int) -> Headers:
    return [(THROUGH, b"%d" % offset)]


def _flat(*steps: Sessions | Relevance | Attention) -> Changes:
    return {key: value for step in steps for writes in step.changes().values() for key, value in writes.items()}
