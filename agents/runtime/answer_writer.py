"""Sends recommendations, each partition's in order, and knows when they have arrived."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from confluent_kafka import KafkaError, Message, Producer

from ...schemas.cluster import Cluster
from ...streams.librdkafka import Faults, client_config
from ...streams.topics import RECOMMENDATIONS

MOST_UNCONFIRMED = 20_000
CONFIRM_SECONDS = 40  # as long as the other clients retry
POLL_SECONDS = 0.005


class AnswerWriter:
    """The client's reports are read on a thread of its own, since that call blocks."""

    def __init__(self, cluster: Cluster) -> None:
        self._topic = RECOMMENDATIONS.name(cluster)
        self._faults = Faults(f"writing to {self._topic}")
        self._sent: Counter[int] = Counter()  # by partition
        self._confirmed: Counter[int] = Counter()
        self._thread = ThreadPoolExecutor(1, "answers")
        self._producer: Producer | None = Producer(
            client_config(cluster, self._faults)
            | {
                "enable.idempotence": True,  # which keeps the order through retries
                "linger.ms": 0,
                "compression.codec": _codec(cluster),
                "compression.level": 1,
                "message.timeout.ms": CONFIRM_SECONDS * 1000,
                "on_delivery": self._on_delivery,
            }
        )

    def put(self, partition: int, records: Sequence[tuple[bytes, bytes]]) -> None:
        if self._producer is not None and records:
            messages: list[dict[str, Any]] = [{"key": key, "value": value} for key, value in records]
            self._sent[partition] += len(messages)
            if self._producer.produce_batch(self._topic, messages, partition) < len(messages):
                self._faults.note(next(each["_error"] for each in messages if "_error" in each))

    async def room(self) -> None:
        while self._producer is not None and len(self._producer) > MOST_UNCONFIRMED:
            await self._read_reports(POLL_SECONDS)

    async def flush(self) -> None:
        """Waits for everything put so far, but not for what is put meanwhile."""
        sent = self._sent.copy()
        while not sent <= self._confirmed.copy():
            await self._read_reports(POLL_SECONDS)
        self._faults.check()

    async def watch(self) -> None:
        """Renews the login's token, and raises when a send has failed."""
        while True:
            await self._read_reports(0)
            await asyncio.sleep(1)

    def close(self) -> None:
        """What has not left yet is dropped: the next owner answers those events again."""
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.purge(blocking=False)
            self._thread.submit(producer.close)
            self._thread.shutdown(wait=False)

    async def _read_reports(self, seconds: float) -> None:
        if self._producer is None:
            raise ConnectionAbortedError("the writer is closed")
        await asyncio.wrap_future(self._thread.submit(self._producer.poll, seconds))
        self._faults.check()

    def _on_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._faults.note(error)
        else:
            self._confirmed[message.partition() or 0] += 1


def _codec(cluster: Cluster) -> str:
    """A broker that stores the topic in gzip compresses it. Otherwise we do, in the codec that every client reads."""
    by_broker = RECOMMENDATIONS.configs(cluster).get("compression.type") == "gzip"
    return "none" if cluster.compression == "none" or (by_broker and cluster.compression != "gzip") else "gzip"
