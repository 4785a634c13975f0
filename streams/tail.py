"""Follows a topic of recommendations."""

import time
from collections.abc import Callable, Iterator
from itertools import chain, count

import msgspec
from kafka import KafkaConsumer

from ..schemas.cluster import Cluster
from ..schemas.wire import Recommendation
from .connection import admin
from .layout import recorded_partitions
from .records import read_spans, whole_topic
from .topics import RECOMMENDATIONS, Topic, partition_counts, partition_of

_decode = msgspec.json.Decoder(Recommendation).decode


def tail(
    cluster: Cluster,
    client: KafkaConsumer,
    notify: Callable[[str], None],
    listener: str | None = None,
    from_start: bool = False,
    follow: bool = True,
    source: Topic = RECOMMENDATIONS,
) -> Iterator[Recommendation]:
    """In order for each listener; between listeners, Kafka keeps no order."""
    topic, key = source.name(cluster), None if listener is None else listener.encode(errors="replace")
    if not (spans := whole_topic(client, topic)):
        with admin(cluster) as administrator:
            partition_counts(administrator, [topic])  # raises if access is denied, which to a consumer looks the same
        notify(f"Waiting for a worker to create {topic}.")
        from_start = True
        while topic not in client.topics() or not (spans := whole_topic(client, topic)):
            time.sleep(0.5)
    if key is not None:
        home = partition_of(key, recorded_partitions(cluster) or len(spans))  # the topic may have grown
        spans = {tp: span for tp, span in spans.items() if tp.partition == home}
    if follow:
        client.assign(list(spans))
        for partition, (start, end) in spans.items():
            client.seek(partition, start if from_start else end)
        notify(f"Following {topic}{'' if from_start else ' from now on; --from-start shows what is there'}.")
        records = chain.from_iterable(chain(*client.poll(500).values()) for _ in count())
    else:
        records = read_spans(client, spans)
    for record in records:
        if key is None or record.key == key:
            try:
                yield _decode(record.value or b"")
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                notify(f"Skipped partition {record.partition}, offset {record.offset}: it is not a recommendation.")
