"""How an erasure travels: in the events topic, so that it takes effect exactly after the events sent before it."""

import time

import msgspec
from aiokafka import AIOKafkaProducer
from kafka.structs import TopicPartition

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.wire import Name
from .connection import admin
from .lag import committed_offsets, describe_group
from .topics import EVENTS, LISTENERS, partition_of

FORGET = ("skipwise-forget", b"1")


async def request_erasure(producer: AIOKafkaProducer, cluster: Cluster, listener: str) -> tuple[int, int]:
    """Returns, once Kafka has the request, its partition and offset in the events topic."""
    try:
        key = msgspec.convert(listener, Name).encode()
    except (msgspec.ValidationError, UnicodeError):
        raise SkipwiseError("a listener's name has 1 to 512 characters of valid Unicode") from None
    partition = partition_of(key, cluster.partitions)
    request = msgspec.json.encode({"listener": listener, "type": "forget"})
    await producer.send_and_wait(LISTENERS.name(cluster), None, key, partition)
    receipt = await producer.send_and_wait(EVENTS.name(cluster), request, key, partition, headers=[FORGET])
    return partition, receipt.offset


def await_erasure(cluster: Cluster, partition: int, offset: int, seconds: float) -> bool:
    """Whether the workers commit past the request in time, as they do once the tables are rid of the listener."""
    tp, deadline = TopicPartition(EVENTS.name(cluster), partition), time.monotonic() + seconds
    with admin(cluster) as client:
        while committed_offsets(client, cluster.group).get(tp, 0) <= offset:
            if time.monotonic() > deadline or not describe_group(client, cluster.group)[1]:
                return False
            time.sleep(0.2)
    return True
