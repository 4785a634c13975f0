"""The number of partitions that listeners' state is spread over.

Topics can grow, so their own counts do not say it. It is recorded when the state is made, and only a restore
changes it.
"""

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.internal import pack, unpack
from .connection import consumer, producer
from .records import read_spans, whole_topic
from .topics import LAYOUT, SESSIONS_TABLE, ensure_topics

_PARTITIONS, _RESTORING = b"partitions", b"restoring"


def prepare_topics(cluster: Cluster) -> None:
    """Makes the topics ready for a worker. Refuses, before it changes anything, a count that is not the state's."""
    check_partitions(cluster)
    ensure_topics(cluster)
    if _PARTITIONS not in read_layout(cluster):
        record_partitions(cluster)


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
    _record(cluster, _PARTITIONS, pack(cluster.partitions))


def is_restoring(cluster: Cluster) -> bool:
    return _RESTORING in read_layout(cluster)


def mark_restoring(cluster: Cluster, restoring: bool) -> None:
    _record(cluster, _RESTORING, pack(True) if restoring else None)


def _record(cluster: Cluster, key: bytes, value: bytes | None) -> None:
    with producer(cluster) as client:
        client.send(LAYOUT.name(cluster), value, key, partition=0).get()


def read_layout(cluster: Cluster) -> dict[bytes, bytes]:
    with consumer(cluster, fetch_max_wait_ms=20) as client:
        newest = {record.key: record.value for record in read_spans(client, whole_topic(client, LAYOUT.name(cluster)))}
    return {key: value for key, value in newest.items() if value is not None}
