"""How an erasure travels: in the events topic, so that it takes effect exactly after the events sent before it.

1. A barrier goes to every partition of `events` and `listeners`, since a producer may have used any of them. In
   `listeners` it is a tombstone, so that Kafka deletes the profile too.
2. The request goes to the listener's home in `events`, with the barriers' offsets. The worker erases the listener
   there, and drops whatever of theirs still arrives from before a barrier.
3. The request is kept in `erasures`, which has no retention, until a worker has carried it out. The worker then
   replaces it with the lasting fact: a time, under a name that is not the listener's (see listeners/erasures.py).
"""

import asyncio
import time

import msgspec
from aiokafka import AIOKafkaProducer, ConsumerRecord
from kafka.structs import TopicPartition

from ..models.listeners.erasures import Erasures
from ..models.rows import key_of
from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.internal import pack, unpack
from ..schemas.wire import MAX_NAME, Name
from .connection import admin, consumer
from .follower import Follower
from .lag import committed_offsets, describe_group
from .outbox import Headers
from .records import read_spans, whole_topic
from .topics import ERASURES, EVENTS, LISTENERS, Topic, partition_of

FORGET = ("skipwise-forget", b"1")
BARRIER = ("skipwise-forget", b"barrier")
# A tombstone for nobody. It makes Kafka close a quiet partition's segment, and so compact what was erased there.
NUDGE = (b"", None)

_FACT = b"erased "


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
    at: int = 0  # milliseconds; release 0.2 left it to the record's timestamp

    @property
    def key(self) -> bytes:
        return b"%d/%d" % (self.partition, self.offset)


def checked_listener(listener: str) -> bytes:
    """The key of the listener's records."""
    try:
        return msgspec.convert(listener, Name).encode()
    except (msgspec.ValidationError, UnicodeError):
        raise SkipwiseError(f"a listener's name has 1 to {MAX_NAME} characters of valid Unicode") from None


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
    at = int(time.time() * 1000)
    receipt = await producer.send_and_wait(EVENTS.name(cluster), value, key, home, at, headers=[FORGET])
    erasure = Erasure(listener, home, receipt.offset, barriers, at)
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


def fact_record(name: bytes, at: int) -> tuple[bytes, bytes]:
    """The key and value of an erasure that has been carried out."""
    return _FACT + name.hex().encode(), pack(at)


class ErasureLog(Follower):
    """Adds the erasures that have been carried out to `facts`, and keeps the requests that are still `open`."""

    def __init__(self, cluster: Cluster, facts: Erasures) -> None:
        super().__init__(cluster, ERASURES)
        self.facts = facts
        self.open: dict[bytes, Erasure] = {}

    @classmethod
    def read_all(cls, cluster: Cluster) -> "ErasureLog":
        """For a command. Its `facts` have the open requests too."""
        log = cls(cluster, Erasures())
        with consumer(cluster, fetch_max_wait_ms=20, check_crcs=False) as client:
            for record in read_spans(client, whole_topic(client, ERASURES.name(cluster))):
                log.take(record)  # pyright: ignore[reportArgumentType] - the two clients' records have the same fields
        for erasure in log.open.values():
            log.facts.add(key_of(erasure.listener), erasure.at)
        return log

    def of(self, partition: int) -> list[Erasure]:
        """The open requests of a home, oldest first."""
        found = (erasure for erasure in self.open.values() if erasure.partition == partition)
        return sorted(found, key=lambda erasure: erasure.offset)

    def take(self, record: ConsumerRecord[bytes, bytes]) -> None:
        key = record.key or b""
        if record.value is None:
            self.open.pop(key, None)
        elif key.startswith(_FACT):
            self.facts.update({bytes.fromhex(key.removeprefix(_FACT).decode()): unpack(record.value, int)})
        else:
            erasure = unpack(record.value, Erasure)
            erasure.at = max(erasure.at or record.timestamp, self.open.get(key, erasure).at)
            self.open[key] = erasure
