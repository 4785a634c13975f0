"""How an erasure travels: in the events topic, so that it takes effect exactly after the events sent before it.

1. A barrier goes to every partition of `events` and `listeners`, since a producer may have used any of them. In
   `listeners` it is a tombstone, so that Kafka deletes the profile too.
2. The request goes to the listener's home in `events`, with the barriers' offsets. The worker erases the listener
   there, and drops whatever of theirs still arrives from before a barrier.
3. The request is kept in `erasures`, which has no retention, until a worker has carried it out.
"""

import asyncio
import time
from typing import Self

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka import TopicPartition as AsyncPartition
from kafka.structs import TopicPartition

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.internal import pack, unpack
from ..schemas.wire import Name
from .connection import admin, client_options
from .lag import committed_offsets, describe_group
from .outbox import Headers
from .topics import ERASURES, EVENTS, LISTENERS, Topic, partition_of

FORGET = ("skipwise-forget", b"1")
BARRIER = ("skipwise-forget", b"barrier")


class Barriers(msgspec.Struct):
    """By partition, the offset of one erasure's barrier in each topic. Release 0.1 sent none."""

    events: list[int] = []
    listeners: list[int] = []


class Erasure(msgspec.Struct):
    """A request, and where it lies in the events topic."""

    listener: str
    partition: int
    offset: int
    barriers: Barriers

    @property
    def key(self) -> bytes:
        return b"%d/%d" % (self.partition, self.offset)


def checked_listener(listener: str) -> bytes:
    """The key of the listener's records."""
    try:
        return msgspec.convert(listener, Name).encode()
    except (msgspec.ValidationError, UnicodeError):
        raise SkipwiseError("a listener's name has 1 to 512 characters of valid Unicode") from None


async def request_erasure(producer: AIOKafkaProducer, cluster: Cluster, listener: str) -> tuple[int, int]:
    """Returns, once Kafka has the request, its partition and offset in the events topic."""
    key = checked_listener(listener)

    async def to_every_partition(topic: Topic, value: bytes | None, headers: Headers) -> list[int]:
        name = topic.name(cluster)
        numbers = sorted(await producer.partitions_for(name))
        sent = [await producer.send(name, value, key, number, headers=list(headers)) for number in numbers]
        return [receipt.offset for receipt in await asyncio.gather(*sent)]

    await producer.client.force_metadata_update()  # a topic may have grown
    request, home = {"listener": listener, "type": "forget"}, partition_of(key, cluster.partitions)
    barriers = Barriers(
        await to_every_partition(EVENTS, msgspec.json.encode(request), [BARRIER]),
        await to_every_partition(LISTENERS, None, [BARRIER]),
    )
    value = msgspec.json.encode(request | msgspec.structs.asdict(barriers))
    receipt = await producer.send_and_wait(EVENTS.name(cluster), value, key, home, headers=[FORGET])
    erasure = Erasure(listener, home, receipt.offset, barriers)
    await producer.send_and_wait(ERASURES.name(cluster), pack(erasure), erasure.key, 0)
    return home, receipt.offset


def barriers_in(request: bytes | None) -> Barriers:
    """The header alone asks for an erasure, so a value that names no barriers is no error."""
    try:
        return msgspec.json.decode(request or b"", type=Barriers)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return Barriers()


def await_erasure(cluster: Cluster, partition: int, offset: int, seconds: float) -> bool:
    """Whether the workers commit past the request in time, as they do once the tables are rid of the listener."""
    tp, deadline = TopicPartition(EVENTS.name(cluster), partition), time.monotonic() + seconds
    with admin(cluster) as client:
        while committed_offsets(client, cluster.group).get(tp, 0) <= offset:
            if time.monotonic() > deadline or not describe_group(client, cluster.group)[1]:
                return False
            time.sleep(0.2)
    return True


class OpenErasures:
    """Follows the requests that no worker has carried out yet."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._tp = AsyncPartition(ERASURES.name(cluster), 0)
        self._open: dict[bytes, Erasure] = {}

    async def __aenter__(self) -> Self:
        self._reader = AIOKafkaConsumer(**client_options(self._cluster), auto_offset_reset="earliest")
        await self._reader.start()
        self._reader.assign([self._tp])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._reader.stop()

    def of(self, partition: int) -> list[Erasure]:
        """Oldest first."""
        found = (erasure for erasure in self._open.values() if erasure.partition == partition)
        return sorted(found, key=lambda erasure: erasure.offset)

    async def follow(self) -> None:
        while True:
            await self._read(10)

    async def catch_up(self) -> None:
        end = (await self._reader.end_offsets([self._tp]))[self._tp]
        while await self._reader.position(self._tp) < end:
            await self._read(0.05)

    async def _read(self, seconds: float) -> None:
        for record in (await self._reader.getmany(timeout_ms=int(seconds * 1000))).get(self._tp, []):
            if record.value is None:
                self._open.pop(record.key or b"", None)
            else:
                self._open[record.key or b""] = unpack(record.value, Erasure)
