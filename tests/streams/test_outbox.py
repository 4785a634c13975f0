import asyncio
import random

import pytest
from aiokafka.errors import MessageSizeTooLargeError
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import DefaultRecordBatch
from commands import grow, read

from skipwise.streams import quick_gzip
from skipwise.streams.outbox import Outbox, new_producer
from skipwise.streams.topics import EVENTS, TRACKS, ensure_topics


def deliver(cluster, topic, values):
    async def put():
        async with new_producer(cluster) as producer:
            outbox = Outbox(producer)
            for value in values:
                outbox.put(topic.name(cluster), 0, [(b"key", value)])
                await asyncio.sleep(0)
            await outbox.flush()
            return outbox.offsets[topic.name(cluster), 0]

    ensure_topics(cluster, (topic,))
    return asyncio.run(put())


def test_records_arrive_in_order_across_many_batches(cluster):
    values = [b"%05d" % n * 400 for n in range(2000)]
    assert deliver(cluster, TRACKS, values) == 1999
    assert [record.value for record in read(cluster, TRACKS)] == values


def test_nothing_follows_a_record_that_was_refused(cluster):
    with pytest.raises(MessageSizeTooLargeError):
        deliver(cluster, EVENTS, [b"first", random.Random(0).randbytes(2_000_000), b"third"])
    assert [record.value for record in read(cluster, EVENTS)] == [b"first"]


def test_a_partition_that_came_after_the_producer_last_asked_is_written_to(cluster):
    async def put():
        async with new_producer(cluster) as producer:
            outbox = Outbox(producer)
            for partition in (0, cluster.partitions):
                outbox.put(TRACKS.name(cluster), partition, [(b"key", b"value")])
                await outbox.flush()
                if not partition:
                    grow(cluster, [TRACKS], cluster.partitions + 1)

    ensure_topics(cluster, (TRACKS,))
    asyncio.run(put())
    assert sorted(record.partition for record in read(cluster, TRACKS)) == [0, cluster.partitions]


def test_aiokafka_compresses_with_our_gzip():
    batch = BatchBuilder(2**16, DefaultRecordBatch.CODEC_GZIP)
    batch.append(timestamp=0, key=None, value=b"a" * 1000)
    data = bytes(batch._build())
    assert data[data.index(b"\x1f\x8b\x08") + 8] != 2, "gzip's header says that the slowest level was used"


@pytest.mark.parametrize("module", ["aiokafka.gone", "aiokafka.errors"])
def test_an_aiokafka_without_those_names_keeps_its_own(monkeypatch, module):
    monkeypatch.setattr(quick_gzip, "_MODULE", module)
    with pytest.warns(match="compresses more slowly"):
        quick_gzip.install()
