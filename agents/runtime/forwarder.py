"""Copies records to their listeners' home partitions."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError
from faust.types import TP

from ...streams.erasure import BARRIER, FORGET
from ...streams.outbox import Headers, Outbox
from ...streams.routing import LEARN_ONLY, MERGE, Source
from ...streams.topics import Topic, partition_of
from .services import Services

# Events without their listener's key are spread over the partitions. To put them back in order, the first waits for
# the others to reach Kafka, and then for this worker to read them: for a limited time, and while it makes progress.
ARRIVAL_SECONDS, MOST_SECONDS, QUIET_SECONDS = 0.05, 1.0, 0.3


class _Copy(NamedTuple):
    order: tuple[int, float]  # the Kafka timestamp, then the event's own time
    topic: str
    home: int
    key: bytes
    value: bytes | None
    headers: Headers


class Forwarder:
    """Sends the copies of all of a worker's partitions: each partition's in order, and merged by time."""

    def __init__(
        self,
        services: Services,
        outbox: Outbox,
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
        positions: Callable[[], dict[TP, int]],
    ) -> None:
        """`positions` tells how far the worker has read each of its partitions of the events topic."""
        self._services = services
        self._outbox = outbox
        self._spawn = spawn
        self._positions = positions
        self._waiting: dict[tuple[str, int], list[_Copy]] = defaultdict(list)
        self._scattered = False
        self._sending: asyncio.Task[None] | None = None

    def forward(
        self, record: ConsumerRecord[bytes, bytes], topic: Topic, listener: bytes, at: datetime | None = None
    ) -> None:
        cluster = self._services.cluster
        requests = [header for header in (BARRIER, FORGET, LEARN_ONLY, MERGE) if header in record.headers]
        headers = [*requests, Source.of(record).header(self._services.state_id)]
        order, home = (record.timestamp, at.timestamp() if at else 0.0), partition_of(listener, cluster.partitions)
        copy = _Copy(order, topic.name(cluster), home, listener, record.value, headers)
        self._waiting[record.topic, record.partition].append(copy)
        self._scattered |= record.key != listener
        self._services.meter.forwarded += BARRIER not in requests
        self._sending = self._sending or self._spawn(self._send())

    async def gathered(self) -> None:
        """Waits for a moment at which `flush` would not cut a gathering short."""
        if self._sending:
            await asyncio.wait([self._sending])

    def flush(self) -> None:
        for copy in heapq.merge(*self._waiting.values(), key=attrgetter("order")):
            self._outbox.put(copy.topic, copy.home, [(copy.key, copy.value)], copy.headers)
        self._waiting.clear()
        self._scattered = False

    async def _send(self) -> None:
        if self._scattered:
            await asyncio.sleep(ARRIVAL_SECONDS)
            with suppress(TimeoutError, KafkaError):  # the order is not worth the copies' waiting out an outage
                await asyncio.wait_for(self._catch_up(), MOST_SECONDS)
        self._sending = None
        self.flush()

    async def _catch_up(self) -> None:
        held = await self._services.app.offset_ranges(self._positions())
        now = asyncio.get_running_loop().time
        moved, reached = now(), self._positions()
        # A partition that ends in a transaction's marker is never read to its end.
        while now() - moved < QUIET_SECONDS:
            if all(reached[tp] >= offsets.stop for tp, offsets in held.items()):
                break
            await asyncio.sleep(0.01)
            if (positions := self._positions()) != reached:
                moved, reached = now(), positions
