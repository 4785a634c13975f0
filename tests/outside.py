"""Somebody else's Kafka client: librdkafka, whose default partitioner is CRC32 and not the Java client's murmur2."""

import msgspec
from confluent_kafka import Producer


def produce(cluster, topic, records, **options):
    """`records` are pairs of a key and a value, each perhaps with a dict of further arguments such as `partition`.

    `options` are librdkafka's settings.
    """
    failures = []

    def delivered(error, _):
        failures.append(error)

    client = Producer({"bootstrap.servers": cluster.brokers, "enable.idempotence": True, **options})
    for key, value, *more in records:
        data = value if value is None or isinstance(value, bytes) else msgspec.json.encode(value)
        client.produce(topic.name(cluster), data, key, on_delivery=delivered, **dict(*more))
    assert client.flush(60) == 0
    assert not any(failures), failures
