"""A small compacted topic as a dictionary, of which every worker has a copy."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from aiokafka import ConsumerRecord

from ..schemas.cluster import Cluster
from ..schemas.internal import unpack
from .follower import Follower
from .topics import Topic

T = TypeVar("T")


class Register(Follower, Generic[T]):
    def __init__(self, cluster: Cluster, topic: Topic, kind: type[T]) -> None:
        super().__init__(cluster, topic)
        self.values: dict[bytes, T] = {}
        self._kind, self._news = kind, asyncio.Event()

    def take(self, record: ConsumerRecord[bytes, bytes]) -> None:
        if record.value is None:
            self.values.pop(record.key or b"", None)
        else:
            self.values[record.key or b""] = unpack(record.value, self._kind)
        self._news.set()
        self._news.clear()

    async def until(self, condition: Callable[[], bool], seconds: float) -> None:
        """Waits for a record that may be on its way, but no longer than so many seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._news.wait()
