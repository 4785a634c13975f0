"""One home partition: the state of its listeners in the three steps that go by listener, and their way out."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from aiokafka import ConsumerRecord

from ...models.listeners.cache import table_key
from ...models.listeners.preferences import NONE
from ...models.rows import key_of
from ...models.steps.attention import Attention
from ...models.steps.relevance import Relevance
from ...models.steps.sessions import HOME, Actions, Sessions
from ...schemas.internal import pack
from ...schemas.listener_data import Belongings
from ...schemas.parsing import CLOCK_SKEW_SECONDS
from ...schemas.wire import Event, Listener
from ...streams.dead_letters import dead_letter
from ...streams.erasure import BARRIER, NUDGE, Erasure, fact_record, request_erasure
from ...streams.outbox import Headers, Outbox, codec_for
from ...streams.routing import Source
from ...streams.topics import BATCH, DEAD_LETTERS, ERASURES, LISTENERS, TOKENS, Topic, partition_of
from .adapter import RecordBatch
from .forwarder import Forwarder
from .lease import Lease
from .notes import Notes, Profiles, TrackNames
from .router import Router
from .services import Services
from .tables import TableWrites

# A header that follows the events through attention to batch: all before this offset have passed.
THROUGH = "through"


class Handoff(NamedTuple):
    """Actions on their way from sessions to relevance."""

    home: "Home"
    actions: Actions
    through: int
    sent_ms: Sequence[int]  # the Kafka timestamps of the records behind them
    answer: bool  # whether to send recommendations
    done: asyncio.Future[None]
    records: RecordBatch  # to blame if relevance fails


class Home:
    def __init__(
        self, services: Services, lease: Lease, outbox: Outbox, forwarder: Forwarder, hop: Callable[[Handoff], None]
    ) -> None:
        """`hop` takes a handoff to the relevance agent."""
        self.number = lease.partition
        self.lease = lease
        self.meter = services.meter
        self.quarantine = services.quarantine
        sessions_table, attention_table = lease.shards
        self.sessions = Sessions(services.shared, self.number, sessions_table.get)
        self.relevance = Relevance(services.shared, self.number, sessions_table.get)
        self.attention = Attention(services.shared, self.number, attention_table.get)
        self.weighed = 0  # attention has applied the events before this offset
        self.changing_profile = asyncio.Lock()
        self._notes = Notes(sessions_table)
        self.router = Router(services, self.number, self._notes, forwarder)
        self.track_names = TrackNames(self._notes, services.shared)
        self._profiles = Profiles(self._notes)
        self._services = services
        self._outbox = outbox
        self._forwarder = forwarder
        self._hop = hop
        self._unanswered: asyncio.Future[None] | None = None
        self._nudged = -math.inf

    def has_applied(self, listener: str, event_id: str) -> bool:
        """Whether a list asked for now would follow this event."""
        return (not self._unanswered or self._unanswered.done()) and self.sessions.has_seen(listener, event_id)

    def hand_on(
        self,
        actions: Actions,
        through: int,
        sent_ms: Sequence[int] = (),
        answer: bool = True,
        records: Sequence[ConsumerRecord[bytes, bytes]] = (),
    ) -> None:
        """Sends actions to relevance. Sessions must await `answered` before its next step here."""
        self._unanswered = asyncio.get_running_loop().create_future()
        self._hop(Handoff(self, actions, through, sent_ms, answer, self._unanswered, list(records)))

    async def answered(self) -> None:
        if self._unanswered and not self._unanswered.done():
            await asyncio.wait([self._unanswered])

    async def settled(self) -> None:
        """After this, until the next await, the caller may use relevance itself."""
        await self.answered()
        self._services.threads.settle()

    def profile(self, listener: str) -> Listener:
        """An erasure that is still on its way here has cleared it already."""
        asked = [each.at for each in self._services.erasures.of(self.number) if each.listener == listener]
        return self._profiles.get(listener, max([self.sessions.erased_at(listener), *asked])) or Listener(listener)

    def has_unreadable_profile(self, listener: str) -> bool:
        """Early releases kept no more than hashes of a profile's filters."""
        self._services.threads.settle()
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
        await self.answered()
        listener, offset = request.listener, request.offset
        now, recorded = int(time.time() * 1000), self._services.erasures.facts.time_of(key_of(listener))
        if request.at <= recorded <= now:  # read again after a restore: all that the listener has now is later
            self.hand_on(self.sessions.step([], []), offset + 1)
            return
        await self.erase_others(self.sessions.merged(listener))
        request.at = self.sessions.erasure_time(listener, min(request.at, now))
        self.bar(request)
        self._outbox.put(ERASURES.name(self._services.cluster), 0, [(request.key, pack(request))])
        self.router.fence(listener, request.barriers)
        self.meter.listeners.pop(listener, None)
        self.hand_on(self.sessions.forget(listener, offset), offset + 1)
        await self.answered()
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

    async def erase_copy(self, barrier: ConsumerRecord[bytes, bytes]) -> None:
        """`restore` may have left a copy of a listener here, if it did not know their home: see state/homes.py."""
        key = barrier.key or b""
        listener = key.decode(errors="replace")
        away = barrier.partition == self.number != partition_of(key, self._services.cluster.partitions)
        if away and self.lease.shards[0].get(table_key(key_of(listener), HOME)):
            await self.answered()
            self.hand_on(self.sessions.forget(listener, barrier.offset), barrier.offset + 1)

    def apply_profile(self, profile: Listener) -> None:
        self.sessions.set_profile(profile)
        self.relevance.set_filters(profile)

    def send(self, topic: Topic, records: Sequence[tuple[bytes | None, bytes]]) -> None:
        cluster = self._services.cluster
        self._outbox.put(topic.name(cluster), self.number, records, codec=codec_for(topic, cluster, len(records)))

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
        self.send(DEAD_LETTERS, [(letter.key, msgspec.json.encode(letter))])
        self.meter.drop(
            "refused", example=f"{record.topic} partition {record.partition}, offset {record.offset}: {cause}"
        )

    async def checkpoint(self) -> None:
        """Saves the state, and closes the erasures that this makes final."""
        await self._forwarder.gathered()
        applied = min(self.weighed, self.lease.position(self._services.events_topic))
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
