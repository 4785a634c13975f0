import asyncio
import random

import pytest
from aiokafka.errors import MessageSizeTooLargeError
from commands import read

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
