"""Reads a worker's partitions of the events topic. Faust's client holds them in the group, and leaves them unread."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiokafka import ConsumerRecord
from confluent_kafka import Consumer, Message, TopicPartition
from faust.types import TP

from ...schemas.cluster import Cluster
from ...streams.librdkafka import Faults, client_config
from ...streams.topics import EVENTS
from .adapter import Fetch, RecordBatch

STEP_RECORDS = 2000  # that the agent takes at once; questions and checkpoints wait meanwhile
AHEAD_RECORDS = 16_000  # the client gives one partition after another, and a step should have some of each
POLL_SECONDS = 1.0
# A turn of the agent costs more than an event does. Under steady traffic, this wait between two lets several events
# share one. An event that comes after a silence does not wait.
PACE_SECONDS = 0.003


class Backlog:
    """Records that have been fetched, by partition."""

    def __init__(self) -> None:
        self.records: dict[int, RecordBatch] = defaultdict(list)

    def __len__(self) -> int:
        return sum(map(len, self.records.values()))

    def take(self) -> Fetch:
        """A like share of every partition, so that they can be worked on side by side."""
        size, fetch = len(self), []
        for records in filter(None, self.records.values()):
            count = -(-len(records) * STEP_RECORDS // size)
            fetch.append(records[:count])
            del records[:count]
        return fetch


class EventReader:
    """It connects, waits for events and closes on a thread of its own."""

    def __init__(self, cluster: Cluster, positions: Mapping[TP, int]) -> None:
        self._cluster, self._topic = cluster, EVENTS.name(cluster)
        self._starts = [TopicPartition(*tp, offset) for tp, offset in positions.items()]
        self._faults = Faults(f"reading {self._topic}")
        self._backlog = Backlog()

    async def fetches(self) -> AsyncGenerator[Fetch]:
        """Raises if retention passes a partition's position."""
        thread, run = ThreadPoolExecutor(1, "events"), asyncio.get_running_loop().run_in_executor
        opening = thread.submit(self._open)
        try:
            consumer = await asyncio.wrap_future(opening)
            while True:
                self._add(consumer.consume(max(AHEAD_RECORDS - len(self._backlog), 1), 0))
                if fetch := self._backlog.take():
                    due = time.monotonic() + PACE_SECONDS
                    yield fetch
                    await asyncio.sleep(due - time.monotonic())
                else:
                    self._add(await run(thread, consumer.consume, 1, POLL_SECONDS))
        finally:
            thread.submit(lambda: opening.result().close())
            thread.shutdown(wait=False)

    def _open(self) -> Consumer:
        consumer = Consumer(
            client_config(self._cluster, self._faults)
            | {
                "group.id": self._cluster.group,  # which it must have, and never joins
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "error",
                "isolation.level": "read_committed",
                "check.crcs": True,
                "max.partition.fetch.bytes": 2**16,
                "queued.min.messages": AHEAD_RECORDS,
                "fetch.queue.backoff.ms": 20,
                "fetch.error.backoff.ms": 100,
            }
        )
        consumer.assign(self._starts)
        return consumer

    def _add(self, messages: list[Message]) -> None:
        topic, backlog = self._topic, self._backlog.records
        for message in messages:
            if error := message.error():
                self._faults.note(error)
                break
            number, key, value = message.partition() or 0, message.key(), message.value()
            headers: Any = message.headers() or ()
            place = topic, number, message.offset() or 0, message.timestamp()[1], 0
            backlog[number].append(ConsumerRecord(*place, key, value, None, -1, -1, headers))
        self._faults.check()
