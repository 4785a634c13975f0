"""Reads what has been committed to a pipeline's topics, outside any group."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from .connection import admin, client_options, explained
from .topics import INTERNAL, PUBLIC, Topic, partition_counts

SILENCE_SECONDS = 60
QUICK_SECONDS, MAX_ROUNDS = 2, 5

Records = list[ConsumerRecord[bytes, bytes]]


class Reader:
    def __init__(self, cluster: Cluster, client: AIOKafkaConsumer) -> None:
        self.cluster = cluster
        self._counts: dict[Topic, int] = {}
        self._client = client
        self._positions: dict[TopicPartition, int] = {}
        self.describe()

    def describe(self) -> None:
        """Looks anew at which topics there are."""
        topics = {topic.name(self.cluster): topic for topic in (*PUBLIC, *INTERNAL)}
        with admin(self.cluster) as client:
            self._counts = {topics[name]: count for name, count in partition_counts(client, list(topics)).items()}

    def partitions(self, topic: Topic) -> range:
        """Empty if there is no such topic."""
        return range(self._counts.get(topic, 0))

    async def spans(self, topic: Topic) -> dict[int, range]:
        """The offsets that each partition holds."""
        if not (wanted := [TopicPartition(topic.name(self.cluster), number) for number in self.partitions(topic)]):
            return {}
        self._client.assign(wanted)
        starts, ends = await self._client.beginning_offsets(wanted), await self._client.end_offsets(wanted)
        return {tp.partition: range(starts[tp], ends[tp]) for tp in wanted}

    def position(self, topic: Topic, partition: int) -> int:
        """Where `unread` has ended."""
        return self._positions.get(TopicPartition(topic.name(self.cluster), partition), 0)

    def skip_to(self, topic: Topic, partition: int, offset: int) -> None:
        self._positions[TopicPartition(topic.name(self.cluster), partition)] = offset

    async def unread(self, topic: Topic, partition: int) -> AsyncIterator[Records]:
        """From where the last call ended, up to the end of a transaction.

        During a long read, compaction may drop a record in favour of one past the end. So it reads on to a later end.
        """
        tp, client = TopicPartition(topic.name(self.cluster), partition), self._client
        client.assign([tp])
        if tp in self._positions:
            client.seek(tp, self._positions[tp])
        for _ in range(MAX_ROUNDS if topic.compacted else 1):
            began = heard = time.monotonic()
            end, reached = (await client.end_offsets([tp]))[tp], await client.position(tp)
            while reached < end:
                fetched = (await client.getmany(timeout_ms=50)).get(tp, [])
                if records := [record for record in fetched if record.offset < end]:
                    yield records
                if (position := await client.position(tp)) > reached:
                    reached, heard = position, time.monotonic()
                elif time.monotonic() - heard > SILENCE_SECONDS:
                    raise SkipwiseError(f"Kafka sent nothing of {tp.topic} for {SILENCE_SECONDS} s: try again")
            self._positions[tp] = end
            client.seek(tp, end)
            if time.monotonic() - began < QUICK_SECONDS:
                break

    async def whole(self, topic: Topic) -> AsyncIterator[Records]:
        for partition in self.partitions(topic):
            async for records in self.unread(topic, partition):
                yield records


@asynccontextmanager
async def open_reader(cluster: Cluster) -> AsyncIterator[Reader]:
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest", "fetch_max_wait_ms": 20}
    with explained(cluster):
        client = AIOKafkaConsumer(**client_options(cluster), **options)
        try:
            reader = Reader(cluster, client)
            await client.start()
            await asyncio.sleep(0)  # or `stop` raises, for a task of the client that has not begun
            yield reader
        finally:
            await client.stop()


def newest(records: Records) -> dict[bytes, bytes | None]:
    return {record.key: record.value for record in records if record.key is not None}
