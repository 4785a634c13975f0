"""A service's topic outside the consumer group: its checks, a look at its start, and its dead letters."""

import asyncio
from itertools import islice
from typing import NamedTuple

from ...schemas.cluster import Cluster
from ...schemas.errors import SkipwiseError
from ..connection import admin, consumer
from ..dead_letters import read_dead_letters
from ..layout import check_partitions, create_topics
from ..logs.mapping import Mapping
from ..records import read_spans, whole_topic
from ..replay import Sender, sender
from ..topics import DEAD_LETTERS, EVENTS, INTERNAL, PUBLIC, TRACKS, partition_counts
from .translator import Record, Translation, Translator


class _Kept(NamedTuple):
    """A record as a dead letter holds it."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


def group_of(cluster: Cluster, mapping: Mapping) -> str:
    return f"{cluster.ingest_groups}{mapping.records}.{mapping.topic}"


def check_source(cluster: Cluster, topic: str) -> None:
    if topic in (own.name(cluster) for own in PUBLIC + INTERNAL):
        raise SkipwiseError(f"{topic} is one of Skipwise's own topics: name the service's in the mapping")
    with admin(cluster) as client:
        if not partition_counts(client, [topic]):
            raise SkipwiseError(f"there is no topic {topic} at {cluster.brokers}: check the mapping, and --brokers")


def prepare_outputs(cluster: Cluster, mapping: Mapping) -> None:
    check_partitions(cluster)
    create_topics(cluster, (EVENTS if mapping.records == "events" else TRACKS, DEAD_LETTERS))


def first_records(cluster: Cluster, topic: str, count: int) -> list[Record]:
    with consumer(cluster, isolation_level="read_committed", fetch_max_wait_ms=50) as client:
        return list(islice(read_spans(client, whole_topic(client, topic)), count))


async def send(translation: Translation, out: Sender) -> None:
    """Returns once Kafka has it all."""
    await out.events(translation.events)
    await out.track_changes(translation.tracks)
    await out.dead_letters(translation.letters)


def map_dead_letters(cluster: Cluster, translator: Translator) -> tuple[Translation, int]:
    """Sends the events that the topic's dead letters make now. Also returns how many letters were cut short."""
    letters = [letter for letter in read_dead_letters(cluster) if letter.topic == translator.mapping.topic]
    whole = [_Kept(r.topic, r.partition, r.offset, 0, r.key, r.value) for r in letters if not r.truncated]
    translation = translator.translate(whole)

    async def send_events() -> None:
        async with sender(cluster) as out:
            await out.events(translation.events)

    asyncio.run(send_events())
    return translation, len(letters) - len(whole)
