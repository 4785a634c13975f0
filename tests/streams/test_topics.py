import pytest
from commands import until
from kafka import KafkaProducer
from kafka.admin import ConfigResource
from msgspec.structs import replace

from skipwise.schemas.errors import SkipwiseError
from skipwise.streams.connection import admin
from skipwise.streams.topics import EVENTS, PUBLIC, TRACKS, ensure_topics, partition_counts, partition_of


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
    with admin(cluster) as client:
        topic = {"num_partitions": 8, "configs": {"retention.ms": "1234567"}}
        client.create_topics({EVENTS.name(cluster): topic}, wait_for_metadata=True)
    ensure_topics(cluster, (EVENTS,))
    assert configs(cluster, EVENTS) == {"retention.ms": "1234567"}


@pytest.mark.parametrize(("key", "java_hash"), [(b"21", -973932308), (b"foobar", -790332482), (b"abc", 479470107)])
def test_keys_go_where_the_java_client_puts_them(key, java_hash):
    assert partition_of(key, 1000) == (java_hash & 0x7FFFFFFF) % 1000
