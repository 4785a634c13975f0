"""Brings each listener's records to their home partition, whatever key or partition a producer gave them.

An event is copied into the events topic itself. A home thus has one log, in which every reader, before a crash or
after it, finds the same events at the same offsets; the later steps drop repeats by those offsets.
"""

import time

import msgspec
from aiokafka import ConsumerRecord

from ...schemas.internal import pack
from ...schemas.wire import Event
from ...streams.erasure import BARRIER, Barriers
from ...streams.routing import Source
from ...streams.topics import EVENTS, LISTENERS, PROFILES, Topic, partition_of
from .forwarder import Forwarder
from .notes import Notes, hashed, note_key, precedes
from .services import Services

# A fence whose barrier retention has removed would otherwise stand for ever.
FENCE_SECONDS = 30 * 86_400

Record = ConsumerRecord[bytes, bytes]


class _Fence(msgspec.Struct, array_like=True):
    """Stands from an erasure until all that was sent before it has arrived."""

    barriers: Barriers
    until: float


class Router:
    """Says which records one home applies, and forwards the others."""

    def __init__(self, services: Services, home: int, notes: Notes, forwarder: Forwarder) -> None:
        self._services = services
        self._home, self._homes = home, services.cluster.partitions
        self._notes = notes
        self._forwarder = forwarder
        # By source topic and partition, the newest offset that has arrived. After a crash, copies come again.
        self._arrived = notes.stored(b"arrived", int)
        self._fences = notes.stored(b"fence", _Fence)

    def admit_event(self, record: Record, listener: bytes, event: Event | None = None) -> int | None:
        """If the record is to be applied here and now, the time at which its producer sent it."""
        at_home = record.key == listener and partition_of(listener, self._homes) == record.partition
        if at_home and not record.headers:
            return record.timestamp
        if at_home and (source := Source.of_copy(record, self._services.state_id)):
            return source.timestamp if self._admit(record, listener, EVENTS, source) else None
        if at_home and BARRIER not in record.headers:  # a barrier must follow the copies made from its partition
            return record.timestamp
        self._forwarder.forward(record, EVENTS, listener, event and event.at)
        return None

    def admit_profile(self, record: Record, listener: bytes) -> Source | None:
        """If the record is to be applied here and now, where its producer put it."""
        if partition_of(listener, self._homes) != self._home:
            self._forwarder.forward(record, PROFILES, listener)
            return None
        direct = record.topic == LISTENERS.name(self._services.cluster)
        source = Source.of(record) if direct else Source.of_copy(record, self._services.state_id)
        return source if source and self._admit(record, listener, LISTENERS, source) else None

    def fence(self, listener: str, barriers: Barriers) -> None:
        if barriers.events:
            name = hashed(listener)
            self._fences[name] = fence = _Fence(barriers, time.time() + FENCE_SECONDS)
            self._notes.put(b"fence", name, fence)

    def lift_fences(self) -> None:
        for name, fence in list(self._fences.items()):
            passed = (
                self._arrived.get(_lane(topic, partition), -1) >= offset
                for topic in (EVENTS, LISTENERS)
                for partition, offset in enumerate(getattr(fence.barriers, topic.suffix))
            )
            if all(passed) or time.time() > fence.until:
                del self._fences[name]
                self._notes.put(b"fence", name, None)

    def _admit(self, record: Record, listener: bytes, topic: Topic, source: Source) -> bool:
        lane = _lane(topic, source.partition)
        if source.offset <= self._arrived.get(lane, -1):
            return False
        self._arrived[lane] = source.offset
        self._notes.put(b"arrived", lane, source.offset)
        if BARRIER in record.headers:
            return False
        fence = self._fences.get(hashed(listener.decode(errors="replace"))) if self._fences else None
        if fence and precedes(source, getattr(fence.barriers, topic.suffix)):
            self._services.meter.drop("erased")
            return False
        return True


def arrival_note(topic: Topic, partition: int, offset: int) -> tuple[bytes, bytes]:
    """The table record which says that a partition's records have arrived up to this offset."""
    return note_key(b"arrived", _lane(topic, partition)), pack(offset)


def _lane(topic: Topic, partition: int) -> bytes:
    return b"%s/%d" % (topic.suffix.encode(), partition)
