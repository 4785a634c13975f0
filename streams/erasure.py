"""How an erasure travels: in the events topic, so that it takes effect exactly after the events sent before it."""

import msgspec
from aiokafka import AIOKafkaProducer

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.wire import Name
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
