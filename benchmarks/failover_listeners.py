"""Fills the tables with many listeners, by copying what a worker has stored of a few."""

from collections import defaultdict

from skipwise.models.rows import key_of
from skipwise.schemas.cluster import Cluster
from skipwise.streams.connection import consumer
from skipwise.streams.outbox import Outbox, new_producer
from skipwise.streams.records import read_spans, whole_topic
from skipwise.streams.topics import ATTENTION_TABLE, SESSIONS_TABLE, partition_of

KEY_BYTES = 16  # a listener's table keys start with their own key, in hexadecimal

Stored = dict[str, list[tuple[bytes, bytes]]]  # by changelog, the ends of a listener's keys, and their values


def name(number: int) -> str:
    return f"listener-{number}"


def _prefix(listener: str) -> bytes:
    return b"%016x" % key_of(listener)


def _originals(cluster: Cluster, count: int) -> dict[int, list[Stored]]:
    """By partition, what the changelogs hold of each of the first listeners."""
    found: dict[bytes, Stored] = {_prefix(name(number)): defaultdict(list) for number in range(count)}
    with consumer(cluster, isolation_level="read_committed", check_crcs=False) as client:
        for topic in (SESSIONS_TABLE.name(cluster), ATTENTION_TABLE.name(cluster)):
            newest = {record.key: record.value for record in read_spans(client, whole_topic(client, topic))}
            for key, value in newest.items():
                if value is not None and key[:KEY_BYTES] in found:
                    found[key[:KEY_BYTES]][topic].append((key[KEY_BYTES:], value))
    originals = defaultdict(list)
    for listener in map(name, range(count)):
        originals[partition_of(listener.encode(), cluster.partitions)].append(found[_prefix(listener)])
    return originals


async def multiply(cluster: Cluster, stored: int, wanted: int) -> None:
    """Each new listener copies one of the same partition, since a state holds offsets. No worker may be running."""
    originals = _originals(cluster, stored)
    async with new_producer(cluster) as producer:
        outbox = Outbox(producer)
        for number in range(stored, wanted):
            partition, prefix = partition_of(name(number).encode(), cluster.partitions), _prefix(name(number))
            for topic, records in originals[partition][number % len(originals[partition])].items():
                outbox.put(topic, partition, ((prefix + end, value) for end, value in records))
            if number % 10_000 == 0:
                await outbox.flush()
        await outbox.flush()
