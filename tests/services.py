"""A music service with records of its own, its schema registry, and `ingest` to read them."""

import json
import os
import random
import signal
import tarfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import urlopen

from commands import SKIPWISE, until
from confluent_kafka import Producer
from manual import examples

from skipwise.cli.options import as_environment
from skipwise.streams.broker import free_port
from skipwise.streams.child import Child
from skipwise.streams.connection import admin
from skipwise.streams.lag import LagMonitor, UnknownGroup
from skipwise.streams.runtime import java, kafka_jars

START_MS = 1_709_000_000_000


def manuals_mapping(topic="app.playback", top=""):
    return top + "\n" + examples("docs/mapping.md", "toml")[0].replace("app.playback", topic)


def calls(plays, listeners=20, seed=0, start_ms=START_MS):
    """Segment-style calls in the order of their sending, two for each play. `properties.skipped` is the truth."""
    draw, clocks, made = random.Random(seed), [start_ms + 1000 * n for n in range(listeners)], []
    for number in range(plays):
        user, track, skipped = number % listeners, draw.randrange(300), draw.random() < 0.3
        length = 120_000 + 500 * track
        played = draw.randrange(1000, length // 2) if skipped else length - draw.randrange(2000)
        for name, position in (("Track Started", 0), ("Track Ended", played)):
            facts = {"trackId": track, "positionMs": position, "lengthMs": length, "skipped": skipped}
            call = {"messageId": f"m-{seed}-{len(made)}", "event": name, "userId": user}
            made.append(call | {"sentAt": clocks[user] + position, "properties": facts})
        clocks[user] += played + 300
    return sorted(made, key=lambda call: call["sentAt"])


def with_iso_time(call):
    return call | {"sentAt": datetime.fromtimestamp(call["sentAt"] / 1000, UTC).isoformat(timespec="milliseconds")}


def avro_schema(*more_fields):
    facts = [("trackId", "long"), ("positionMs", "int"), ("lengthMs", ["null", "int"]), ("skipped", "boolean")]
    fields = [
        ("messageId", "string"),
        ("event", "string"),
        ("userId", ["null", "long"]),
        ("sentAt", {"type": "long", "logicalType": "timestamp-millis"}),
        ("properties", {"type": "record", "name": "Facts", "fields": [{"name": n, "type": t} for n, t in facts]}),
    ]
    fields = [{"name": name, "type": kind} for name, kind in fields]
    return json.dumps({"type": "record", "name": "Call", "namespace": "app", "fields": [*fields, *more_fields]})


def new_topic(cluster, name, partitions=3):
    topic = f"app-{cluster.prefix}{name}"
    with admin(cluster) as client:
        client.create_topics({topic: {"num_partitions": partitions, "replication_factor": -1}})
        client.wait_for_topics([topic], timeout_ms=60_000)
    return topic


def produce(cluster, topic, records):
    """`records` are pairs of key and value."""
    failures = []
    client = Producer({"bootstrap.servers": cluster.brokers, "on_delivery": lambda error, _: failures.append(error)})
    for number, (key, value) in enumerate(records):
        client.produce(topic, value, key)
        if number % 20_000 == 0:
            client.flush(60)
    assert client.flush(60) == 0 and not any(failures)


@contextmanager
def registry(folder):
    """Gives the process, with its `url`."""
    (archive,) = kafka_jars(Path(__file__).parent / "streams" / "registry.sha256")
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "data_filter", None)
        packed.extractall(folder)
    port, jar = free_port(), next(folder.glob("*-runner.jar"))
    options = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    child = Child([str(java()), *options, "-jar", str(jar)], folder / "registry.log")
    child.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"

    def answers():
        assert child.running, child.output()
        try:
            return urlopen(f"{child.url}/subjects", timeout=30).status == 200
        except OSError:
            return False

    try:
        until(answers, 300)
        yield child
    finally:
        child.stop(0)


class Ingest:
    """The command, in the background."""

    def __init__(self, cluster, mapping, name="ingest"):
        self._command = [SKIPWISE, "ingest", str(mapping), "--session-timeout", "2"]
        self._log, self._env = mapping.with_name(f"{name}.log"), os.environ | as_environment(cluster)
        self.child = Child(self._command, self._log, self._env)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.stop(0)

    def says(self, words):
        until(lambda: words in self.child.output() or not self.child.running, 120)
        assert words in self.child.output(), self.child.output()

    def crash_and_return(self):
        assert self.child.running, self.child.output()
        os.kill(self.child.pid, signal.SIGKILL)
        self.child.stop(0)
        self.child = Child(self._command, self._log, self._env)


def await_ingested(cluster, topic, records="events"):
    def drained():
        try:
            return (lag := monitor.read()).partitions and lag.total == 0
        except UnknownGroup:
            return False

    with LagMonitor(cluster, f"{cluster.prefix}ingest.{records}.{topic}") as monitor:
        until(drained, 180)
