"""`skipwise ingest`, fed by confluent-kafka through a real schema registry."""

import json
import os
import signal
import threading
import time
from collections import Counter

import msgspec
import pytest
from commands import finish, read, start, until
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from manual import examples
from services import Ingest, avro_schema, await_ingested, calls, manuals_mapping, new_topic, produce, registry
from workers import ForkedWorker, await_rest

from skipwise.streams.connection import consumer
from skipwise.streams.dead_letters import read_dead_letters
from skipwise.streams.records import whole_topic
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, TRACKS

KILLS = 10


@pytest.fixture(scope="module")
def apicurio(tmp_path_factory):
    with registry(tmp_path_factory.mktemp("registry")) as process:
        yield process


def in_avro(apicurio, topic, schema, records):
    serializer = AvroSerializer(SchemaRegistryClient({"url": apicurio.url}), schema)
    context = SerializationContext(topic, MessageField.VALUE)
    return [(str(record["userId"]), serializer(record, context)) for record in records]


def in_json(records):
    return [(str(record["userId"]), json.dumps(record)) for record in records]


def saved(folder, text, name="mapping.toml"):
    (folder / name).write_text(text)
    return folder / name


def run(*words, cluster):
    return finish(start(*words, cluster=cluster))


def test_avro_with_no_ids_is_answered_once_through_ten_kills_and_equals_the_file(cluster, apicurio, tmp_path):
    topic, sent = new_topic(cluster, "playback"), calls(6000)
    text = manuals_mapping(topic, f'registry = "{apicurio.url}"').replace('id = "messageId"\n', "")
    mapping, half = saved(tmp_path, text), len(sent) // 2
    # Halfway, the schema gains a field, and some listeners are known by that one.
    sent[half:] = [c | {"userId": None, "anonymousId": "guest"} if c["userId"] == 3 else c for c in sent[half:]]
    later = avro_schema({"name": "anonymousId", "type": ["null", "string"], "default": None})
    records = in_avro(apicurio, topic, avro_schema(), sent[:half]) + in_avro(apicurio, topic, later, sent[half:])
    assert len({value[:5] for _, value in records}) == 2

    def await_more(count):
        until(lambda: written() > count)

    def written():
        return sum(end for _, end in whole_topic(client, EVENTS.name(cluster)).values())

    with ForkedWorker(cluster, tmp_path / "worker"), Ingest(cluster, mapping) as ingest, consumer(cluster) as client:
        for kill in range(KILLS):
            ingest.says("reading partitions [0, 1, 2]")
            part = records[kill * len(records) // KILLS : (kill + 1) * len(records) // KILLS]
            feeding = threading.Thread(target=produce, args=(cluster, topic, part))
            before = written()
            feeding.start()
            if kill % 3:
                await_more(before)  # most likely between a send and its commit
            else:
                time.sleep(0.02 * kill)  # or before anything has been sent
            ingest.crash_and_return()
            feeding.join()
        await_ingested(cluster, topic)
        await_rest(cluster)

    history = saved(tmp_path, "".join(json.dumps(call) + "\n" for call in sent), "history.jsonl")
    from_file = run("events", history, "--mapping", mapping, cluster=cluster).stdout.splitlines()
    from_topic = [record.value.decode() for record in read(cluster, EVENTS)]
    assert len(from_topic) > len(sent), "no kill came between a send and its commit"
    assert len(from_file) == len(sent) and set(from_topic) == set(from_file)
    answered = Counter(json.loads(record.value)["after"] for record in read(cluster, RECOMMENDATIONS))
    assert answered == Counter(json.loads(line)["id"] for line in from_file)
    assert not read_dead_letters(cluster)


def test_it_waits_for_a_registry_that_is_away_and_refuses_only_what_is_bad(cluster, apicurio, tmp_path):
    topic, sent = new_topic(cluster, "playback"), calls(10)
    facts = json.loads(avro_schema())["fields"][-1]["type"] | {"namespace": "app"}
    SchemaRegistryClient({"url": apicurio.url}).register_schema(f"{topic}-facts", Schema(json.dumps(facts), "AVRO"))
    outer = json.loads(avro_schema())
    outer["fields"][-1]["type"] = "app.Facts"
    referring = Schema(json.dumps(outer), "AVRO", [SchemaReference("app.Facts", f"{topic}-facts", 1)])
    good = in_avro(apicurio, topic, referring, sent)
    whole = good[0][1]
    bad = {
        whole[:12]: "not Avro of schema",
        whole + b"x": "bytes are left over",
        b"\0\0\1\0\0ab": "has no schema 65536",
    }
    produce(cluster, topic, good + [("0", value) for value in bad])

    # At this address the server answers, but not as a registry: that must not make dead letters of good records.
    wrong = saved(tmp_path, manuals_mapping(topic, f'registry = "{apicurio.url.partition("/apis")[0]}"'))
    with Ingest(cluster, wrong) as ingest:
        ingest.says("waiting for the registry")
    os.kill(apicurio.pid, signal.SIGSTOP)
    with Ingest(cluster, saved(tmp_path, manuals_mapping(topic, f'registry = "{apicurio.url}"'))) as ingest:
        try:
            ingest.says("waiting for the registry")
            assert not read(cluster, EVENTS) and not read_dead_letters(cluster)
        finally:
            os.kill(apicurio.pid, signal.SIGCONT)
        await_ingested(cluster, topic)
    assert sorted(json.loads(r.value)["id"] for r in read(cluster, EVENTS)) == sorted(c["messageId"] for c in sent)
    letters = {letter.value: letter.cause for letter in read_dead_letters(cluster)}
    assert letters.keys() == bad.keys() and all(words in letters[value] for value, words in bad.items())


def test_two_share_a_topic_show_in_lag_and_their_dead_letters_can_be_mapped_again(cluster, tmp_path):
    topic, sent = new_topic(cluster, "playback", partitions=2), calls(50)
    renamed = [call | {"userId": None, "accountId": "eve"} for call in calls(2, seed=1)]
    undated = calls(1, seed=2)[0] | {"userId": "gone", "sentAt": "soon"}
    mapping = saved(tmp_path, manuals_mapping(topic))
    produce(cluster, topic, in_json([sent[0] | {"event": "Page Viewed"}, *renamed, undated, *sent[:50]]))

    dry = run("ingest", mapping, "--dry-run", "--limit", 100, cluster=cluster)
    assert len(dry.stdout.splitlines()) == 50 and not read(cluster, EVENTS)
    assert "Left out 1: the type 'Page Viewed'" in dry.stderr and "no value at userId or anonymousId" in dry.stderr
    assert "no column 'properties.listId'" in dry.stderr and "no column 'sentAt'" not in dry.stderr

    with Ingest(cluster, mapping) as first, Ingest(cluster, mapping, "second") as second:
        until(
            lambda: (
                sorted(each.child.output().rpartition("partitions ")[2][:3] for each in (first, second))
                == ["[0]", "[1]"]
            ),
            120,
        )
        produce(cluster, topic, in_json(sent[50:]))
        await_ingested(cluster, topic)
        (lag,) = json.loads(run("lag", "--json", cluster=cluster).stdout)["ingest"]
        assert (lag["members"], lag["total"], {row["topic"] for row in lag["partitions"]}) == (2, 0, {topic})
        for each in (first, second):
            each.child.stop(60)
            assert each.child.wait() == 0, each.child.output()
    assert "1 left out (the type 'Page Viewed'" in first.child.output() + second.child.output()
    assert {json.loads(record.value)["id"] for record in read(cluster, EVENTS)} == {c["messageId"] for c in sent}

    assert len(read_dead_letters(cluster)) == 5
    saved(tmp_path, manuals_mapping(topic).replace('"anonymousId"', '"accountId"'))
    again = run("ingest", mapping, "--dead-letters", cluster=cluster).stdout
    assert "Sent 4 events" in again and "Kept 1: the time 'soon'" in again
    assert sum(record.key == b"eve" for record in read(cluster, EVENTS)) == 4


def test_a_topic_of_tracks_adds_and_retires_them(cluster, tmp_path):
    topic = new_topic(cluster, "catalogue")
    mapping = saved(tmp_path, examples("docs/mapping.md", "toml")[2].replace("app.catalogue", topic))
    tracks = [(f'{{"id": {n}}}', json.dumps({"id": n, "name": f"Song {n}", "genres": ["Dub"]})) for n in (1, 2)]
    produce(cluster, topic, [*tracks, ('{"id": 2}', None)])
    with Ingest(cluster, mapping):
        await_ingested(cluster, topic, "tracks")
    newest = {record.key: record.value and msgspec.json.decode(record.value) for record in read(cluster, TRACKS)}
    assert newest == {b"1": {"track": "1", "title": "Song 1", "tags": ["dub"]}, b"2": None}


@pytest.mark.parametrize(
    "topic, top, words",
    [
        ("no-such-topic", "", "there is no topic no-such-topic"),
        ("{prefix}events", "", "one of Skipwise's own topics"),
        ("any", 'registry = "http://me:hunter2@127.0.0.1"', "a login goes in --registry-username"),
    ],
)
def test_a_mistake_ends_it_with_one_line(cluster, tmp_path, topic, top, words):
    ended = run("ingest", saved(tmp_path, manuals_mapping(topic.format(prefix=cluster.prefix), top)), cluster=cluster)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
    assert words in ended.stderr and "hunter2" not in ended.stderr
