import pytest
from commands import grow, send
from msgspec.structs import replace

from skipwise.schemas.errors import SkipwiseError
from skipwise.streams.layout import prepare_topics, recorded_partitions
from skipwise.streams.topics import INTERNAL, LAYOUT, PUBLIC, SESSIONS_TABLE, ensure_topics


@pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "written by release 0.1"])
def test_the_state_keeps_its_number_of_partitions_when_every_topic_grows(cluster, recorded):
    cluster = replace(cluster, partitions=2)
    topics = tuple(topic for topic in PUBLIC + INTERNAL if topic is not LAYOUT)
    assert recorded_partitions(cluster) is None
    if recorded:
        prepare_topics(cluster)
    else:
        ensure_topics(cluster, topics)
        for partition in range(2):
            send(cluster, SESSIONS_TABLE, [(b"\xffclaim", b"\x01\xc0")], partition=partition)
    grow(cluster, topics, 3)
    for wrong in (1, 3):
        with pytest.raises(SkipwiseError, match=f"has 2 partitions, not {wrong}: set --partitions 2"):
            prepare_topics(replace(cluster, partitions=wrong))
    prepare_topics(cluster)
    assert recorded_partitions(cluster) == 2
