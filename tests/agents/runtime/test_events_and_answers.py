"""The reader of events and the writer of answers, which use librdkafka."""

import asyncio
from collections import defaultdict
from contextlib import aclosing
from random import Random

import pytest
from aiokafka import errors
from commands import read, send
from faust.types import TP

from skipwise.agents.runtime.answer_writer import AnswerWriter
from skipwise.agents.runtime.event_reader import STEP_RECORDS, Backlog, EventReader
from skipwise.streams.connection import producer
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, ensure_topics, partition_of


class Latin1(str):
    def encode(self, *_):
        return super().encode("latin-1")


def first_fetch(cluster, partition, offset):
    async def fetch():
        async with aclosing(EventReader(cluster, {TP(EVENTS.name(cluster), partition): offset}).fetches()) as fetches:
            return await asyncio.wait_for(anext(fetches), 30)

    return asyncio.run(fetch())


def write(cluster, *puts):
    async def main():
        writer = AnswerWriter(cluster)
        try:
            for partition, records in puts:
                writer.put(partition, records)
            await asyncio.wait_for(writer.flush(), 30)
        finally:
            writer.close()

    asyncio.run(main())


@pytest.mark.parametrize("seed", range(5))
def test_a_backlog_hands_out_every_record_once_in_order_and_in_bounded_steps(seed):
    random, backlog, sent, got = Random(seed), Backlog(), defaultdict(list), defaultdict(list)
    for turn in range(100):
        for partition in random.sample(range(4), 3 if turn < 50 else 0):
            records = [(partition, len(sent[partition]) + n) for n in range(random.choice([1, 7, 2000]))]
            sent[partition] += records
            backlog.records[partition] += records
        fetch = backlog.take()
        assert sum(map(len, fetch)) <= STEP_RECORDS + len(fetch)
        for records in fetch:
            got[records[0][0]] += records
    assert got == sent and not backlog


def test_every_partition_has_its_share_of_a_step():
    backlog = Backlog()
    backlog.records |= {0: ["long"] * 3000, 1: ["short"] * 1000}
    assert list(map(len, backlog.take())) == [STEP_RECORDS * 3 // 4, STEP_RECORDS // 4]


def test_a_position_that_the_partition_lacks_is_an_error_and_no_jump(cluster):
    ensure_topics(cluster, (EVENTS,))
    send(cluster, EVENTS, [(b"ann", b"{}")])
    with pytest.raises(errors.KafkaError, match="out of range"):
        first_fetch(cluster, partition_of(b"ann", cluster.partitions), 5)


def test_a_record_comes_whole_and_a_header_that_is_not_text_stops_nothing(cluster):
    ensure_topics(cluster, (EVENTS,))
    with producer(cluster) as client:
        for name in ("first", "name", Latin1("é")):
            client.send(EVENTS.name(cluster), b"value", b"key", [(name, b"1")], 3, 1234).get(30)
    [[plain, odd]] = first_fetch(cluster, 3, 1)
    assert (plain.partition, plain.offset, plain.timestamp, plain.key, plain.value) == (3, 1, 1234, b"key", b"value")
    assert (list(plain.headers), len(odd.headers), odd.value) == ([("name", b"1")], 1, b"value")


def test_after_a_flush_kafka_has_every_answer_in_order(cluster):
    ensure_topics(cluster, (RECOMMENDATIONS,))
    write(cluster, *((2, [(b"ann", b"%d" % n) for n in range(start, start + 50)]) for start in range(0, 5000, 50)))
    assert [record.value for record in read(cluster, RECOMMENDATIONS)] == [b"%d" % n for n in range(5000)]


@pytest.mark.parametrize(("partition", "value"), [(0, bytes(2**21)), (99, b"{}")], ids=["too large", "no partition"])
def test_an_answer_that_is_not_taken_fails_the_flush(cluster, partition, value):
    ensure_topics(cluster, (RECOMMENDATIONS,))
    with pytest.raises(errors.KafkaError) as error:
        write(cluster, (partition, [(b"ann", value)]))
    assert RECOMMENDATIONS.name(cluster) in error.value.__notes__[0]
