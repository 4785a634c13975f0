"""Checks, from what is in Kafka alone, that every event has its recommendation."""

import time
from array import array
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from msgspec import Struct

from ..schemas.cluster import Cluster
from ..schemas.errors import BadRecord
from ..schemas.parsing import parse_event_value
from ..schemas.wire import ANSWERED
from .connection import client_options, explained
from .model_store import ModelIndex
from .topics import DEAD_LETTERS, EVENTS, RECOMMENDATIONS, Topic


class Audit(Struct):
    """Distinct events and recommendations. A like or a touch is an event that is due no answer."""

    events: int
    recommendations: int
    unanswered: int
    expired: int  # recommendations that retention deleted before they could be checked
    dead_letters: int
    models_published: int
    models_taken_up: int  # published models that some recommendation came from


class _Answer(Struct, gc=False):
    listener: str
    after: str
    model: int


@asynccontextmanager
async def reader(cluster: Cluster, topic: Topic) -> AsyncIterator[AIOKafkaConsumer]:
    """An aiokafka consumer at the start of all of a topic's partitions: many times as fast as kafka-python's."""
    with explained(cluster):
        async with AIOKafkaConsumer(**client_options(cluster), auto_offset_reset="earliest") as client:
            client.assign([TopicPartition(topic.name(cluster), n) for n in range(topic.partition_count(cluster))])
            yield client


async def audit(cluster: Cluster) -> Audit:
    # Eight bytes an event, so that a log of millions can be checked.
    events, due, answered, models, expired = array("q"), array("q"), array("q"), set(), 0
    async for records in _runs(cluster, EVENTS):
        now = time.time()
        for record in records:
            try:
                event = parse_event_value(record.value, now)
            except BadRecord:
                continue
            events.append(hash((event.listener, event.id)))
            if event.type in ANSWERED:
                due.append(events[-1])
    decode, started = msgspec.json.Decoder(_Answer).decode, set()
    async for records in _runs(cluster, RECOMMENDATIONS):
        if records[0].partition not in started:
            started.add(records[0].partition)
            expired += records[0].offset
        for record in records:
            answer = decode(record.value or b"")
            answered.append(hash((answer.listener, answer.after)))
            models.add(answer.model)
    dead_letters = sum([len(records) async for records in _runs(cluster, DEAD_LETTERS)])
    async with ModelIndex(cluster) as index:
        published = index.latest.number if index.latest else 0
    unanswered = max(0, len(np.setdiff1d(due, answered)) - expired)
    counts = len(np.unique(events)), len(np.unique(answered))
    return Audit(*counts, unanswered, expired, dead_letters, published, len(models - {0}))


async def _runs(cluster: Cluster, topic: Topic) -> AsyncIterator[list[ConsumerRecord]]:
    async with reader(cluster, topic) as client:
        ends = await client.end_offsets(client.assignment())
        while ends := {key: end for key, end in ends.items() if await client.position(key) < end}:
            for records in (await client.getmany(*ends, timeout_ms=200)).values():
                yield records
