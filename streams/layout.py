"""Facts about a pipeline's state as a whole: its number of partitions, whether it is complete, and its topics' ids.

Topics can grow, so their own counts do not say how many partitions listeners' state is spread over. That is recorded
when the state is made, and only a restore changes it.
"""

import uuid
from collections.abc import Iterable, Mapping

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.internal import pack, unpack
from .connection import admin, consumer, producer
from .records import read_spans, whole_topic
from .topics import INTERNAL, LAYOUT, PUBLIC, SESSIONS_TABLE, Topic, describe_topics, ensure_topics

_PARTITIONS, _RESTORING, _ID = b"partitions", b"restoring", b"id "


def prepare_topics(cluster: Cluster) -> None:
    """Makes the topics ready for a worker. Refuses, before it changes anything, a count that is not the state's."""
    check_partitions(cluster)
    create_topics(cluster)
    if not is_started(cluster):
        record_partitions(cluster)


def create_topics(cluster: Cluster, topics: tuple[Topic, ...] = PUBLIC + INTERNAL) -> None:
    """`ensure_topics`, where a topic that is created anew must not have the id of the one that was deleted."""
    if proposals := [key for key in read_layout(cluster) if key.startswith(_ID)]:
        with admin(cluster) as client:
            found = describe_topics(client, [topic.name(cluster) for topic in PUBLIC + INTERNAL])
        write_layout(cluster, {key: None for key in proposals if key.split()[1].decode() not in found})
    ensure_topics(cluster, topics)


def topic_ids(cluster: Cluster, topics: Iterable[Topic]) -> dict[Topic, str]:
    """Of those that exist, a UUID that a later topic of the same name does not have.

    Brokers before Kafka 2.8 have none. There, whoever finds no id proposes one, and the first proposal holds.
    """
    named = {topic.name(cluster): topic for topic in topics}
    with admin(cluster) as client:
        found = describe_topics(client, [*named.keys() | {LAYOUT.name(cluster)}])
    ids = {name: str(found[name].get("topic_id") or uuid.UUID(int=0)) for name in named if name in found}
    if (lacking := [name for name in ids if not uuid.UUID(ids[name]).int]) and LAYOUT.name(cluster) in found:
        new = lacking - _proposed_ids(cluster).keys()
        write_layout(cluster, {_ID + f"{name} {uuid.uuid4()}".encode(): pack(True) for name in new})
        ids |= {name: proposed for name, proposed in _proposed_ids(cluster).items() if name in lacking}
    return {named[name]: id_ for name, id_ in ids.items() if uuid.UUID(id_).int}


def _proposed_ids(cluster: Cluster) -> dict[str, str]:
    """By topic, the oldest proposal. Each has a key of its own, so compaction does not change which that is."""
    proposals = (key.decode().split()[1:] for key in reversed(read_layout(cluster)) if key.startswith(_ID))
    return {words[0]: words[1] for words in proposals}


def is_started(cluster: Cluster) -> bool:
    """Whether a worker or a restore has ever made a state under this prefix."""
    return _PARTITIONS in read_layout(cluster)


def check_restored(cluster: Cluster) -> None:
    if is_restoring(cluster):
        raise SkipwiseError(f"a restore under {cluster.prefix!r} has not finished: wait for it, or run it again")


def check_partitions(cluster: Cluster) -> None:
    check_restored(cluster)
    if (count := recorded_partitions(cluster)) not in (None, cluster.partitions):
        raise SkipwiseError(
            f"the state under {cluster.prefix!r} has {count} partitions, not {cluster.partitions}: set --partitions "
            f"{count}, even if topics have grown. To change the number, back the state up and restore it"
        )


def recorded_partitions(cluster: Cluster) -> int | None:
    """None if there is no state yet."""
    if stored := read_layout(cluster).get(_PARTITIONS):
        return unpack(stored, int)
    # Release 0.1 recorded no count, but its workers wrote to each partition of the tables as soon as they started.
    with consumer(cluster) as client:
        spans = whole_topic(client, SESSIONS_TABLE.name(cluster))
    return max((tp.partition + 1 for tp, (_, end) in spans.items() if end), default=None)


def record_partitions(cluster: Cluster) -> None:
    write_layout(cluster, {_PARTITIONS: pack(cluster.partitions)})


def is_restoring(cluster: Cluster) -> bool:
    return _RESTORING in read_layout(cluster)


def mark_restoring(cluster: Cluster, restoring: bool) -> None:
    write_layout(cluster, {_RESTORING: pack(True) if restoring else None})


def write_layout(cluster: Cluster, records: Mapping[bytes, bytes | None]) -> None:
    if records:
        with producer(cluster, linger_ms=20) as client:
            for sent in [client.send(LAYOUT.name(cluster), value, key, partition=0) for key, value in records.items()]:
                sent.get()


def read_layout(cluster: Cluster) -> dict[bytes, bytes]:
    with consumer(cluster, fetch_max_wait_ms=20) as client:
        newest = {record.key: record.value for record in read_spans(client, whole_topic(client, LAYOUT.name(cluster)))}
    return {key: value for key, value in newest.items() if value is not None}
