"""Sends records as whole record batches, in order, and knows when they have arrived."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable, Sequence

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import UnknownTopicOrPartitionError
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import DefaultRecordBatch

from ..schemas.cluster import Cluster
from . import quick_gzip
from .connection import client_options
from .topics import MAX_INTERNAL_BYTES, Topic

BATCH_BYTES = 512 * 1024
MAX_BACKLOG = 4
GROWTH_SECONDS = 10
FEW_RECORDS = 4  # compressing so few would save little, and delay them

Records = Iterable[tuple[bytes | None, bytes | None]]
Headers = Sequence[tuple[str, bytes]]

quick_gzip.install()


def new_producer(cluster: Cluster, transactional_id: str | None = None) -> AIOKafkaProducer:
    return AIOKafkaProducer(
        **client_options(cluster),
        acks="all",
        compression_type=None if cluster.compression == "none" else cluster.compression,
        max_batch_size=BATCH_BYTES,
        max_request_size=MAX_INTERNAL_BYTES,
        transactional_id=transactional_id,
        transaction_timeout_ms=int(cluster.transaction_timeout * 1000),
    )


def codec_for(topic: Topic, cluster: Cluster, records: int) -> int | None:
    """For a topic that is stored in gzip. The broker would unpack any other codec, and compress the batch again."""
    if topic.compression != "gzip" or cluster.compression == "none":
        return None
    return DefaultRecordBatch.CODEC_GZIP if records > FEW_RECORDS else DefaultRecordBatch.CODEC_NONE


class Outbox:
    """Each partition has one batch in flight, and gathers the next meanwhile.

    After a failure nothing more is sent, so what a partition has received is always a prefix of what was put.
    """

    def __init__(self, producer: AIOKafkaProducer) -> None:
        self.producer = producer
        self.offsets: dict[TopicPartition, int] = {}  # of the last record delivered
        self.error: Exception | None = None
        self._queues: dict[TopicPartition, deque[tuple[BatchBuilder, asyncio.Future[None]]]] = {}
        self._pumps: set[asyncio.Task[None]] = set()
        self._awaited: set[asyncio.Future[None]] = set()

    async def room(self) -> None:
        """Waits until no partition has many batches waiting."""
        while max(map(len, self._queues.values()), default=0) > MAX_BACKLOG:
            await asyncio.sleep(0.005)

    def put(
        self, topic: str, partition: int, records: Records, headers: Headers = (), codec: int | None = None
    ) -> None:
        """A `codec` replaces the producer's, and is not for a transaction."""
        if self.error:
            return
        tp = TopicPartition(topic, partition)
        queue = self._queues.get(tp)
        batch = queue[-1][0] if queue else None
        now, headers = int(time.time() * 1000), list(headers)
        for key, value in records:
            if batch is None or batch.append(timestamp=now, key=key, value=value, headers=headers) is None:
                batch = self._open(tp, codec)
                batch.append(timestamp=now, key=key, value=value, headers=headers)  # a first record always fits

    async def flush(self) -> None:
        """Waits for everything put so far, but not for what is put meanwhile."""
        if self._awaited:
            await asyncio.wait(self._awaited.copy())
        if self.error:
            raise self.error

    def close(self) -> None:
        self._fail(ConnectionAbortedError("the outbox is closed"))

    def _open(self, tp: TopicPartition, codec: int | None) -> BatchBuilder:
        if tp not in self._queues:
            self._queues[tp] = deque()
            pump = asyncio.create_task(self._pump(tp))
            self._pumps.add(pump)
            pump.add_done_callback(self._pumps.discard)
        batch = self.producer.create_batch() if codec is None else BatchBuilder(BATCH_BYTES, codec)
        settled = asyncio.get_running_loop().create_future()
        self._queues[tp].append((batch, settled))
        self._awaited.add(settled)
        return batch

    async def _pump(self, tp: TopicPartition) -> None:
        queue = self._queues[tp]
        try:
            await self._learn_of(tp)
            while queue:
                batch, settled = queue.popleft()
                receipt = await (await self.producer.send_batch(batch, tp.topic, partition=tp.partition))
                self.offsets[tp] = receipt.offset + batch.record_count() - 1
                self._awaited.remove(settled)
                settled.set_result(None)
            del self._queues[tp]
        except Exception as error:
            error.add_note(f"while writing to {tp.topic}")
            self._fail(error)

    async def _learn_of(self, tp: TopicPartition) -> None:
        """A topic may have grown since the producer last asked, and the brokers hear of that one after another."""
        deadline = time.monotonic() + GROWTH_SECONDS
        while tp.partition not in await self.producer.partitions_for(tp.topic):
            if time.monotonic() > deadline:
                raise UnknownTopicOrPartitionError(f"{tp.topic} has no partition {tp.partition}")
            await asyncio.sleep(0.1)
            await self.producer.client.force_metadata_update()

    def _fail(self, error: Exception) -> None:
        self.error = self.error or error
        for pump in self._pumps:
            pump.cancel()
        self._queues.clear()
        while self._awaited:
            self._awaited.pop().set_result(None)
