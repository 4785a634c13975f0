"""Records with any key, in any partition, of topics that grow. The tests share a worker."""

import json
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest
from commands import grow, read, until
from outside import produce
from serving import of
from workers import await_rest

from skipwise.agents.runtime.notes import hashed
from skipwise.schemas.internal import unpack
from skipwise.streams.dead_letters import read_dead_letters
from skipwise.streams.routing import FROM, LEARN_ONLY
from skipwise.streams.topics import (
    EVENTS,
    INTERNAL,
    LISTENERS,
    PUBLIC,
    RECOMMENDATIONS,
    SESSIONS_TABLE,
    TRACKS,
    partition_of,
)

START = datetime(2012, 3, 4, tzinfo=UTC)


def plays(listeners, numbers):
    return [
        {"id": f"e-{n}", "listener": name, "track": f"t-{n}", "type": "play", "at": START + timedelta(minutes=n)}
        for n in numbers
        for name in listeners
    ]


def answered(cluster, listeners, count):
    """By listener, the events that have answers, in the order of these."""

    def found():
        after = defaultdict(list)
        for record in read(cluster, RECOMMENDATIONS):
            if (name := record.key.decode()) in listeners:
                after[name].append(json.loads(record.value)["after"])
        return sum(map(len, after.values())) >= count and after

    until(found)
    await_rest(cluster)
    return found()


def session(pipeline, listener):
    return [step["track"] for step in pipeline.http.get(f"{of(listener)}/session")["steps"]]


@pytest.mark.parametrize("keyed_by", ["listener", "device", "nothing"])
def test_events_are_answered_once_and_in_order_whatever_their_key(pipeline, keyed_by):
    cluster, listeners = pipeline.cluster, [f"{keyed_by}-{n}" for n in range(40)]
    events = plays(listeners, range(10))
    keys = {"listener": lambda name: name, "device": lambda name: f"phone of {name}", "nothing": lambda _: None}
    # With no linger in its choice, librdkafka scatters records without a key one by one.
    options = {"sticky.partitioning.linger.ms": 0, "linger.ms": 50}
    produce(cluster, EVENTS, [(keys[keyed_by](each["listener"]), each) for each in events], **options)
    assert answered(cluster, listeners, 400) == {name: [f"e-{n}" for n in range(10)] for name in listeners}
    assert session(pipeline, listeners[0]) == [f"t-{n}" for n in range(10)]
    assert read_dead_letters(cluster) == []
    assert pipeline.http.metric("skipwise_forwarded_records_total") > 200


def test_events_at_home_take_no_second_hop(pipeline):
    cluster, listeners = pipeline.cluster, [f"at-home-{n}" for n in range(40)]
    homes = {name: {"partition": partition_of(name.encode(), 4)} for name in listeners}
    produce(cluster, EVENTS, [(each["listener"], each, homes[each["listener"]]) for each in plays(listeners, [0])])
    assert answered(cluster, listeners, 40) == {name: ["e-0"] for name in listeners}
    assert sum(record.key in {name.encode() for name in listeners} for record in read(cluster, EVENTS)) == 40


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_any_codec_is_read(pipeline, codec):
    """In `tracks`, which the broker stores as it was sent. librdkafka compresses only where that saves room."""
    track = {"track": codec, "title": "la " * 100}
    produce(pipeline.cluster, TRACKS, [(codec, track)], **{"compression.codec": codec})
    until(lambda: pipeline.http("GET", f"/v1/tracks/{codec}").status == 200)
    assert codec.encode() in {record.key for record in read(pipeline.cluster, TRACKS)}  # by the client of `lag`


def test_events_that_are_only_to_be_learnt_get_no_answer(pipeline):
    *history, live = plays(["quiet"], range(6))
    away = {"partition": (partition_of(b"quiet", 4) + 1) % 4}
    records = [("quiet", each, away | {"headers": [LEARN_ONLY]}) for each in history]
    produce(pipeline.cluster, EVENTS, [*records, ("quiet", live, away)])
    assert answered(pipeline.cluster, ["quiet"], 1) == {"quiet": ["e-5"]}
    assert len(session(pipeline, "quiet")) == 6


def test_copies_mirrored_from_another_pipeline_hold_nothing_back(pipeline):
    mirrored, own = plays(["mirrored"], range(2))
    home = partition_of(b"mirrored", 4)
    header = FROM, b"0badc0de %d 999999999 0" % ((home + 1) % 4)
    produce(pipeline.cluster, EVENTS, [("mirrored", mirrored, {"partition": home, "headers": [header]})])
    produce(pipeline.cluster, EVENTS, [("mirrored", own, {"partition": (home + 1) % 4})])
    assert answered(pipeline.cluster, ["mirrored"], 2) == {"mirrored": ["e-0", "e-1"]}


def test_the_newest_profile_wins_in_any_partition(pipeline):
    cluster, now = pipeline.cluster, int(time.time() * 1000)
    names = [f"profiled-{n}" for n in range(8)]
    for age, sent, partition in [(30, now - 20, 0), (31, now, 1), (29, now - 30, 2), (28, now - 10, 3)]:
        where = {"partition": partition, "timestamp": sent}
        produce(cluster, LISTENERS, [(name, {"listener": name, "age": age}, where) for name in names])
    await_rest(cluster)
    table = {record.key: record.value for record in read(cluster, SESSIONS_TABLE)}
    assert [unpack(table[b"\xffprofile." + hashed(name)], list)[1]["age"] for name in names] == [31] * 8
    assert all(any(key.startswith(hashed(name)) for key in table) for name in names)


def test_the_newest_record_of_a_track_wins_in_any_partition_and_after_a_restart(pipeline):
    http, retired, back = pipeline.http, [f"gone-{n}" for n in range(40)], [f"back-{n}" for n in range(40)]
    for name in back:
        assert http("DELETE", f"/v1/tracks/{name}").status == 202
    produce(pipeline.cluster, TRACKS, [(name, {"track": name}) for name in retired + back])
    until(lambda: all(http("GET", f"/v1/tracks/{name}").status == 200 for name in retired))
    for name in retired:
        assert http("DELETE", f"/v1/tracks/{name}").status == 202

    def offered():
        return [name for name in retired + back if http("GET", f"/v1/tracks/{name}").status == 200]

    until(lambda: offered() == back)
    pipeline.restart()
    assert offered() == back


def test_growing_the_topics_loses_nothing(pipeline):
    cluster, listeners = pipeline.cluster, [f"grower-{n}" for n in range(40)]
    produce(cluster, EVENTS, [(each["listener"], each) for each in plays(listeners, range(2))], partitioner="murmur2")
    await_rest(cluster)
    grow(cluster, PUBLIC, 7)
    grow(cluster, INTERNAL, 5)
    events = plays(listeners, range(2, 5))
    produce(cluster, EVENTS, [(each["listener"], each) for each in events], partitioner="murmur2")
    produce(cluster, TRACKS, [("far", {"track": "far"}, {"partition": 6})])
    produce(cluster, LISTENERS, [("far", {"listener": "far", "age": 50}, {"partition": 6})])
    assert answered(cluster, listeners, 200) == {name: [f"e-{n}" for n in range(5)] for name in listeners}
    until(lambda: pipeline.http("GET", "/v1/tracks/far").status == 200)
    assert b"\xffprofile." + hashed("far") in {record.key for record in read(cluster, SESSIONS_TABLE)}
    pipeline.restart()
    assert all(session(pipeline, name) == [f"t-{n}" for n in range(5)] for name in listeners)
    assert sum(map(len, answered(cluster, listeners, 200).values())) == 200
