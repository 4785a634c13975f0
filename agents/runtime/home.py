"""One home partition: the state of its listeners in the three steps that go by listener, and their way out."""

import asyncio
import math
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from aiokafka import ConsumerRecord

from ...models.listeners.cache import table_key
from ...models.listeners.preferences import NONE
from ...models.rows import key_of
from ...models.steps.actions import Actions
from ...models.steps.attention import Attention
from ...models.steps.relevance import Relevance
from ...models.steps.sessions import HOME, Sessions
from ...schemas.internal import Positives, Snapshot, pack
from ...schemas.listener_data import Belongings
from ...schemas.parsing import CLOCK_SKEW_SECONDS
from ...schemas.wire import Event, Listener
from ...streams.dead_letters import dead_letter
from ...streams.erasure import BARRIER, NUDGE, Erasure, fact_record, request_erasure
from ...streams.outbox import Headers, codec_for
from ...streams.routing import Source
from ...streams.topics import BATCH, DEAD_LETTERS, ERASURES, LISTENERS, POSITIVES, TOKENS, Topic, partition_of
from ..metrics.arms import arms_of
from .forwarder import Forwarder
from .gathering import Gathering
from .lease import Lease
from .notes import Notes, Profiles, TrackNames
from .outputs import Outputs
from .quarantine import blaming
from .router import Router
from .services import Services
from .tables import TableWrites

# A header that follows the events through attention to batch: all before this offset have passed.
THROUGH = "through"


class ActionBatch(NamedTuple):
    """What one step of sessions leaves for relevance."""

    actions: Actions
    through: int  # the offset after its events
    sent_ms: Sequence[int] = ()  # the Kafka timestamps of the records behind them
    answer: bool = True  # whether to send recommendations
    records: Sequence[ConsumerRecord[bytes, bytes]] = ()  # to blame if relevance fails


class Ranked(NamedTuple):
    lists: list[tuple[bytes, bytes]]
    positives: Positives
    snapshots: list[Snapshot]


class Home:
    def __init__(self, services: Services, lease: Lease, outputs: Outputs, forwarder: Forwarder) -> None:
        self.number = lease.partition
        self.lease = lease
        self.meter = services.meter
        self.quarantine = services.quarantine
        sessions_table, attention_table = lease.shards
        self.sessions = Sessions(services.shared, self.number, sessions_table.get)
        self._relevance = Relevance(services.shared, self.number, sessions_table.get)
        self.attention = Attention(services.shared, self.number, attention_table.get)
        self.unranked: ActionBatch | None = None  # only within a step of the sessions agent
        self.gathered = Gathering()
        self.watermark = 0  # attention has applied the events before this offset
        self.changing_profile = asyncio.Lock()
        self._notes = Notes(sessions_table)
        self.router = Router(services, self.number, self._notes, forwarder)
        self.track_names = TrackNames(self._notes, services.shared)
        self._profiles = Profiles(self._notes)
        self._services = services
        self._outbox, self._answers = outputs
        self._forwarder = forwarder
        self._nudged = -math.inf

    @property
    def relevance(self) -> Relevance:
        self._services.guard.check()
        return self._relevance

    @property
    def waiting(self) -> int:
        return len(self.unranked.actions.events) if self.unranked else 0

    def rank(self) -> Ranked:
        """The relevance step. It changes nothing of the worker but this home's relevance, so it may run on a thread."""
        batch = self.unranked
        assert batch
        with blaming(list(batch.records)):
            answers, positives, snapshots = self._relevance.step(batch.actions)
            keys = (event.listener.encode() for event in answers.events)
            lists = list(zip(keys, answers.as_json(), strict=True)) if batch.answer else []
        positives.arms = arms_of(batch.actions, time.time() if batch.answer else None)
        return Ranked(lists, positives, snapshots)

    def send_out(self, ranked: Ranked) -> None:
        batch, self.unranked = self.unranked, None
        assert batch
        events = batch.actions.events
        self._answers.put(self.number, ranked.lists)
        self.publish(BATCH, ranked.snapshots)
        self.gathered.add(ranked.positives, batch.through)
        self.track_names.keep(ranked.positives.tracks)
        self.meter.answered(self.number, batch.sent_ms, len(ranked.lists), events[-1].listener if events else None)

    def answer(self) -> None:
        """Both of those, if any actions wait."""
        if self.unranked:
            self.send_out(self.rank())

    def apply(self, request: ActionBatch) -> None:
        """Takes the actions of an erasure or a merge through relevance. Attention erases only at a record's end."""
        self.unranked = request
        self.answer()
        self.release_positives()

    def release_positives(self) -> None:
        if self.gathered.parts:
            self.publish(POSITIVES, [self.gathered.joined()], self.gathered.through)
            self.gathered = Gathering()

    def profile(self, listener: str) -> Listener:
        """An erasure that is still on its way here has cleared it already."""
        asked = [each.at for each in self._services.erasures.of(self.number) if each.listener == listener]
        return self._profiles.get(listener, max([self.sessions.erased_at(listener), *asked])) or Listener(listener)

    def has_unreadable_profile(self, listener: str) -> bool:
        """Early releases kept no more than hashes of a profile's filters."""
        filters = self.relevance.ranker.preferences.get(key_of(listener)).filters
        return filters != NONE.filters and self._profiles.get(listener, 0) is None

    def set_profile(self, profile: Listener, source: Source) -> None:
        if source.precedes(self.sessions.erased_at(profile.listener)):
            self.meter.drop("erased")
        elif self._profiles.offer(profile, source):
            self.apply_profile(profile)
        else:
            self.meter.drop("superseded")

    async def erase(self, request: Erasure) -> None:
        """Carries out a request. Other workers learn of the erasure only after the checkpoint: until then a crash
        would make them read the events before it again, and those have been answered, so they must be counted."""
        listener, offset = request.listener, request.offset
        now, recorded = int(time.time() * 1000), self._services.erasures.facts.time_of(key_of(listener))
        if request.at <= recorded <= now:  # read again after a restore: all that the listener has now is later
            self.apply(ActionBatch(self.sessions.step([], []), offset + 1))
            return
        await self.erase_others(self.sessions.merged(listener))
        request.at = self.sessions.erasure_time(listener, min(request.at, now))
        self.bar(request)
        self._outbox.put(ERASURES.name(self._services.cluster), 0, [(request.key, pack(request))])
        self.router.fence(listener, request.barriers)
        self.meter.listeners.pop(listener, None)
        self.apply(ActionBatch(self.sessions.forget(listener, offset), offset + 1))
        if later := self._profiles.erase(listener, request.barriers):
            self.apply_profile(later)

    async def erase_others(self, listeners: Iterable[str]) -> None:
        """Asks for the erasure of those who were merged into an erased listener. Their homes may be anywhere."""
        services = self._services
        await asyncio.gather(*(request_erasure(services.app.sender, services.cluster, name) for name in listeners))

    def bar(self, request: Erasure) -> int:
        """Keeps out the listener's records from before a request that has been carried out. Returns up to when."""
        key, latest = key_of(request.listener), int(time.time() + CLOCK_SKEW_SECONDS + 1) * 1000
        self.sessions.erasing[key] = max(min(request.at, latest), self.sessions.erasing.get(key, 0))
        return self.sessions.erasing[key]

    def erase_copy(self, barrier: ConsumerRecord[bytes, bytes]) -> None:
        """`restore` may have left a copy of a listener here, if it did not know their home: see state/homes.py."""
        key = barrier.key or b""
        listener = key.decode(errors="replace")
        away = barrier.partition == self.number != partition_of(key, self._services.cluster.partitions)
        if away and self.lease.shards[0].get(table_key(key_of(listener), HOME)):
            self.answer()
            self.apply(ActionBatch(self.sessions.forget(listener, barrier.offset), barrier.offset + 1))

    def apply_profile(self, profile: Listener) -> None:
        self.sessions.set_profile(profile)
        self.relevance.set_filters(profile)

    def pass_on(self, records: Iterable[Event | Belongings], headers: Headers) -> None:
        """Sends each to its listener's home in the events topic."""
        cluster = self._services.cluster
        for record in records:
            home = partition_of(key := record.listener.encode(), cluster.partitions)
            self._outbox.put(self._services.events_topic, home, [(key, msgspec.json.encode(record))], headers)

    def publish(self, topic: Topic, values: Iterable[Any], through: int | None = None) -> None:
        """Sends internal records."""
        headers = [] if through is None else [(THROUGH, b"%d" % through)]
        records = [(None, pack(value)) for value in values]
        self._outbox.put(topic.name(self._services.cluster), 0 if topic is BATCH else self.number, records, headers)

    def refuse(self, record: ConsumerRecord[bytes, bytes], cause: str) -> None:
        letter = dead_letter(record, cause)
        cluster, records = self._services.cluster, [(letter.key, msgspec.json.encode(letter))]
        self._outbox.put(DEAD_LETTERS.name(cluster), self.number, records, codec=codec_for(DEAD_LETTERS, cluster, 1))
        self.meter.drop(
            "refused", example=f"{record.topic} partition {record.partition}, offset {record.offset}: {cause}"
        )

    async def checkpoint(self) -> None:
        """Saves the state, and closes the erasures that this makes final."""
        await self._forwarder.gathered()
        applied = min(self.watermark, self.lease.position(self._services.events_topic))
        await self.lease.checkpoint(self._writes)
        log, cluster = self._services.erasures, self._services.cluster
        for erasure in log.of(self.number):
            if erasure.offset < applied:
                name = log.facts.add(key_of(erasure.listener), self.bar(erasure))
                self._outbox.put(
                    ERASURES.name(cluster), 0, [fact_record(name, log.facts.times[name]), (erasure.key, None)]
                )
        if log.facts and time.monotonic() - self._nudged > LISTENERS.roll_seconds(cluster):
            self._nudge()

    def _nudge(self) -> None:
        """Writes to this home's partitions of the compacted topics that name listeners. Its lease does the tables."""
        cluster, self._nudged = self._services.cluster, time.monotonic()
        partitions = [tp for tp in self.lease.positions if tp.topic == LISTENERS.name(cluster)]
        for topic, partition in partitions + [
            (each.name(cluster), 0) for each in (ERASURES, TOKENS) if not self.number
        ]:
            self._outbox.put(topic, partition, [NUDGE], [BARRIER])

    def _writes(self) -> Sequence[TableWrites]:
        self._forwarder.flush()
        self.release_positives()
        self.router.lift_fences()
        self.track_names.release()
        for counters in (self.sessions.counters, self.relevance.counters):
            for cause in counters.keys() - {"replayed", "too_old"}:  # the last are dead letters
                self.meter.drop(cause, counters.pop(cause))
        return [_flat(self.sessions, self.relevance) | self._notes.writes(), _flat(self.attention)]


def through(record: ConsumerRecord[bytes, bytes]) -> int:
    return int(dict(record.headers).get(THROUGH, 0))


def _flat(*steps: Sessions | Relevance | Attention) -> dict[bytes, bytes | None]:
    return {key: value for step in steps for writes in step.changes().values() for key, value in writes.items()}
