import asyncio
from types import SimpleNamespace

import pytest
from aiokafka.conn import create_conn
from aiokafka.protocol.fetch import FetchRequest
from commands import read, until
from core import event
from kafka import KafkaProducer
from kafka.admin import ConfigResource
from kafka.errors import InvalidTopicError, LeaderNotAvailableError
from msgspec.structs import replace

from skipwise.schemas.cluster import Cluster
from skipwise.schemas.errors import SkipwiseError
from skipwise.streams.connection import admin
from skipwise.streams.outbox import Outbox, new_producer
from skipwise.streams.replay import sender
from skipwise.streams.topics import (
    DAY_MS,
    EVENTS,
    INTERNAL,
    LISTENERS,
    PUBLIC,
    SESSIONS_TABLE,
    TRACKS,
    ensure_topics,
    partition_counts,
    partition_of,
)


def configs(cluster, topic):
    name = topic.name(cluster)
    with admin(cluster) as client:
        found = client.describe_configs([ConfigResource("TOPIC", name)])["topic"][name]
    return {key: entry["value"] for key, entry in found.items()}


def counts(cluster):
    with admin(cluster) as client:
        return partition_counts(client, [topic.name(cluster) for topic in PUBLIC])


def test_the_public_topics_are_those_of_the_contract(cluster):
    ensure_topics(cluster, PUBLIC)
    ensure_topics(cluster, PUBLIC)
    names = ["events", "recommendations", "tracks", "listeners", "dead-letters", "served"]
    assert counts(cluster) == {cluster.prefix + name: 8 for name in names}
    policies = [configs(cluster, topic)["cleanup.policy"] for topic in PUBLIC]
    assert policies == ["delete", "delete", "compact", "compact", "delete", "delete"]


def test_another_partition_count_is_refused_before_anything_is_created(cluster):
    ensure_topics(replace(cluster, partitions=3), (EVENTS,))
    with pytest.raises(SkipwiseError, match="events has 3 partitions, not 8: set --partitions"):
        ensure_topics(cluster, PUBLIC)
    assert counts(cluster) == {EVENTS.name(cluster): 3}


def test_more_replicas_than_brokers_is_refused_with_the_cause(cluster):
    with pytest.raises(SkipwiseError, match=r"cannot create the topic .*only 1 broker"):
        ensure_topics(replace(cluster, replication=3), (EVENTS,))


def test_a_topic_that_a_producer_made_first_is_compacted_after_all(cluster):
    outsider = KafkaProducer(bootstrap_servers=cluster.brokers)
    outsider.send(TRACKS.name(cluster), b'{"track": "t"}', b"t").get(30)
    outsider.close()
    ensure_topics(replace(cluster, partitions=counts(cluster)[TRACKS.name(cluster)]), (TRACKS,))
    assert until(lambda: configs(cluster, TRACKS))["cleanup.policy"] == "compact"


def test_an_operators_configs_are_kept(cluster):
    create(cluster, EVENTS, {"retention.ms": "1234567"})
    ensure_topics(cluster, (EVENTS,))
    assert configs(cluster, EVENTS) == {"retention.ms": "1234567"}


@pytest.mark.parametrize(("topic", "days"), [(TRACKS, 700), (LISTENERS, 7)])
def test_an_operators_topic_that_leaves_tombstones_to_the_broker_is_given_ours(cluster, topic, days):
    create(cluster, topic, {"cleanup.policy": "compact"})
    ensure_topics(cluster, (topic,))
    until(lambda: configs(cluster, topic) == {"cleanup.policy": "compact", "delete.retention.ms": str(days * DAY_MS)})


def test_no_topic_is_cut_by_size_and_none_that_expires_outlasts_the_events():
    kept = [topic.configs(Cluster()) for topic in PUBLIC + INTERNAL if not topic.compacted]
    assert {each["retention.bytes"] for each in kept} == {"-1"}
    assert max(int(each["retention.ms"]) for each in kept) == 7 * DAY_MS


def test_a_topic_that_kafka_cannot_describe_is_waited_for_or_named():
    def client(*errors):
        replies = ([{"name": "t", "error_code": code, "partitions": [] if code else [{}]}] for code in errors)
        return SimpleNamespace(describe_topics=lambda _: next(replies))

    assert partition_counts(client(LeaderNotAvailableError.errno, 0), ["t"]) == {"t": 1}
    with pytest.raises(SkipwiseError, match=r"cannot describe the topic t \(InvalidTopicError"):
        partition_counts(client(InvalidTopicError.errno), ["t"])


def create(cluster, topic, configs):
    with admin(cluster) as client:
        client.create_topics({topic.name(cluster): {"num_partitions": 8, "configs": configs}}, wait_for_metadata=True)


def test_every_topic_fits_confluent_clouds_limits():
    for topic in PUBLIC + INTERNAL:
        found = topic.configs(Cluster())
        assert int(found.get("delete.retention.ms", 0)) <= 60_566_400_000
        assert int(found["segment.bytes"]) >= 52_428_800
        assert int(found.get("max.message.bytes", 0)) <= 8_388_608


def test_the_manuals_overrides_leave_out_what_msk_serverless_refuses():
    cluster = Cluster(topic_config=("segment.bytes=", "segment.ms="))
    assert not [name for topic in PUBLIC + INTERNAL for name in topic.configs(cluster) if name.startswith("segment.")]


def test_overrides_reach_new_and_existing_topics_and_the_narrower_wins(cluster):
    overrides = ("events:retention.ms=5000000", "retention.ms=7000000", "segment.ms=")
    ensure_topics(replace(cluster, topic_config=overrides), (EVENTS, TRACKS))
    assert [configs(cluster, topic)["retention.ms"] for topic in (EVENTS, TRACKS)] == ["5000000", "7000000"]
    before = configs(cluster, EVENTS)
    assert "segment.ms" not in before
    ensure_topics(replace(cluster, topic_config=("events:retention.ms=9000000",)), (EVENTS, TRACKS))
    until(lambda: configs(cluster, EVENTS) == before | {"retention.ms": "9000000"})


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("event:retention.ms=1", "names no topic 'event'"),
        ("cleanup.policy=delete", "tracks holds state"),
        ("tracks:cleanup.policy=", "tracks holds state"),
        ("events:retention.msec=1", "cannot configure the topic .*retention.msec"),
        ("tracks:segment.ms=soon", "cannot create the topic .*segment.ms"),
    ],
)
def test_a_bad_override_is_named(cluster, override, message):
    ensure_topics(cluster, (EVENTS,))
    with pytest.raises(SkipwiseError, match=message):
        ensure_topics(replace(cluster, topic_config=(override,)), (EVENTS, TRACKS))


@pytest.mark.parametrize(
    ("topic", "found"),
    [
        (SESSIONS_TABLE, {"retention.ms": "-1"}),
        (SESSIONS_TABLE, {"cleanup.policy": "compact,delete"}),
        (SESSIONS_TABLE, {"cleanup.policy": "compact", "delete.retention.ms": "1000"}),
        (EVENTS, {"cleanup.policy": "compact"}),
        (TRACKS, {"cleanup.policy": "compact", "delete.retention.ms": "86400000"}),
        (LISTENERS, {"cleanup.policy": "compact", "delete.retention.ms": "86400000"}),
    ],
)
def test_a_topic_that_would_lose_records_is_refused_with_a_remedy_that_works(cluster, topic, found):
    create(cluster, topic, found)
    with pytest.raises(SkipwiseError, match=topic.name(cluster)) as refusal:
        ensure_topics(cluster, (topic,))
    remedy = str(refusal.value).partition("--topic-config ")[2]
    ensure_topics(replace(cluster, topic_config=(remedy,)), (topic,))
    until(lambda: not topic.misconfigured({"cleanup.policy": "delete"} | configs(cluster, topic)))


@pytest.mark.parametrize(("codec", "number"), [("none", 0), ("gzip", 1), ("lz4", 3), ("zstd", 4)])
def test_records_are_sent_in_the_chosen_codec(cluster, codec, number):
    async def send():
        async with new_producer(replace(cluster, compression=codec)) as producer:
            outbox = Outbox(producer)
            outbox.put(TRACKS.name(cluster), 0, [(b"k", b"v" * 1000)])
            await outbox.flush()

    ensure_topics(cluster, (TRACKS,))
    asyncio.run(send())
    assert [record.value for record in read(cluster, TRACKS)] == [b"v" * 1000]
    assert stored_codec(cluster, TRACKS) == number


@pytest.mark.parametrize(("codec", "count", "number"), [("zstd", 50, 1), ("zstd", 2, 0), ("none", 50, 0)])
def test_a_topic_that_is_stored_in_gzip_is_sent_gzip_unless_there_is_little_to_send(cluster, codec, count, number):
    cluster = replace(cluster, partitions=1, compression=codec, topic_config=("events:compression.type=producer",))

    async def send():
        async with sender(cluster) as out:
            await out.events(event(n) for n in range(count))

    ensure_topics(cluster, (EVENTS,))
    asyncio.run(send())
    assert len(read(cluster, EVENTS)) == count
    assert stored_codec(cluster, EVENTS) == number


def stored_codec(cluster, topic):
    async def fetch():
        host, port = cluster.servers[0].rsplit(":", 1)
        connection = await create_conn(host, int(port))
        response = await connection.send(FetchRequest(100, 1, 2**20, 0, [(topic.name(cluster), [(0, 0, 2**20)])]))
        connection.close()
        return response.topics[0][1][0][-1]

    return asyncio.run(fetch())[22] & 7  # the low bits of the record batch's attributes


@pytest.mark.parametrize(("key", "java_hash"), [(b"21", -973932308), (b"foobar", -790332482), (b"abc", 479470107)])
def test_keys_go_where_the_java_client_puts_them(key, java_hash):
    assert partition_of(key, 1000) == (java_hash & 0x7FFFFFFF) % 1000
