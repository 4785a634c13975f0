"""Reads stretches of a topic with kafka-python, outside any consumer group."""

import time
from collections.abc import Iterator

from kafka import KafkaConsumer
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaTimeoutError
from kafka.structs import TopicPartition

SILENCE_SECONDS = 15

Spans = dict[TopicPartition, tuple[int, int]]


def partitions(client: KafkaConsumer, topic: str) -> list[TopicPartition]:
    """Empty if there is no such topic."""
    return [TopicPartition(topic, number) for number in sorted(client.partitions_for_topic(topic) or ())]


def whole_topic(client: KafkaConsumer, topic: str) -> Spans:
    """The first and the end offset of each partition."""
    if not (found := partitions(client, topic)):
        return {}
    starts, ends = client.beginning_offsets(found), client.end_offsets(found)
    return {partition: (starts[partition], ends[partition]) for partition in found}


def read_spans(client: KafkaConsumer, spans: Spans, first_only: bool = False) -> Iterator[ConsumerRecord]:
    """The records from each start up to each end, or only the first of each partition."""
    ends = {partition: end for partition, (start, end) in spans.items() if start < end}
    if not ends:
        return
    client.assign(list(ends))
    client.resume(*ends)
    for partition in ends:
        client.seek(partition, spans[partition][0])
    positions, heard = {partition: spans[partition][0] for partition in ends}, time.monotonic()
    while ends:
        fetched = client.poll(timeout_ms=50, max_records=1 if first_only else 2000)
        for partition, records in fetched.items():
            yield from (record for record in records if record.offset < ends[partition])
        # The position, not the last record, shows the end: transaction markers and compaction leave gaps.
        for partition, end in list(ends.items()):
            position = client.position(partition, 1000) or 0
            if position > positions[partition]:
                positions[partition], heard = position, time.monotonic()
            if (first_only and partition in fetched) or position >= end:
                client.pause(partition)
                del ends[partition]
        if time.monotonic() - heard > SILENCE_SECONDS:
            raise KafkaTimeoutError(f"no records came in {SILENCE_SECONDS} seconds")
