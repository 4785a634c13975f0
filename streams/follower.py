"""Follows a small topic of one partition from its start, outside any group."""

from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from ..schemas.cluster import Cluster
from .connection import client_options
from .topics import Topic


class Follower:
    """A subclass says what to do with each record."""

    def __init__(self, cluster: Cluster, topic: Topic) -> None:
        self._cluster = cluster
        self._tp = TopicPartition(topic.name(cluster), 0)

    async def __aenter__(self) -> Self:
        self._reader = AIOKafkaConsumer(**client_options(self._cluster), auto_offset_reset="earliest")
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
        end = (await self._reader.end_offsets([self._tp]))[self._tp]
        while await self._reader.position(self._tp) < end:
            await self.read(0.05)

    async def read(self, seconds: float) -> None:
        """Returns as soon as there is news, or after so many seconds."""
        for record in (await self._reader.getmany(timeout_ms=int(seconds * 1000))).get(self._tp, []):
            self.take(record)
