"""Follows a small topic of one partition from its start, outside any group."""

from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from ..schemas.cluster import Cluster
from .connection import client_options
from .topics import Topic

POLL_MS = 5000  # a record ends a poll at once, so a long one only saves work


class Follower:
    """A subclass says what to do with each record."""

    def __init__(self, cluster: Cluster, topic: Topic) -> None:
        self._cluster = cluster
        self._tp = TopicPartition(topic.name(cluster), 0)

    async def __aenter__(self) -> Self:
        self._reader = AIOKafkaConsumer(
            **client_options(self._cluster), auto_offset_reset="earliest", fetch_max_wait_ms=POLL_MS
        )
        await self._reader.start()
        self._reader.assign([self._tp])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._reader.stop()

    def take(self, record: ConsumerRecord[bytes, bytes]) -> None:
        raise NotImplementedError

    async def follow(self) -> None:
        while True:
            await self.read(10)

    async def catch_up(self) -> None:
        end = await end_offset(self._cluster, self._tp)
        while await self._reader.position(self._tp) < end:
            await self.read(0.05)

    async def read(self, seconds: float) -> None:
        """Returns as soon as there is news, or after so many seconds."""
        for record in (await self._reader.getmany(timeout_ms=int(seconds * 1000))).get(self._tp, []):
            self.take(record)


async def end_offset(cluster: Cluster, tp: TopicPartition) -> int:
    """With open transactions. A client of its own asks, since on a reader's the question would wait behind a poll."""
    async with AIOKafkaConsumer(**client_options(cluster)) as client:
        return (await client.end_offsets([tp]))[tp]
