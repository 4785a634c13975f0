import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import confluent_kafka
import pytest
from commands import finish, send, start, until, where
from kafka import OffsetAndMetadata, TopicPartition
from msgspec.structs import replace

from skipwise.cli.main import main
from skipwise.streams.broker import java_command
from skipwise.streams.connection import admin, consumer, producer
from skipwise.streams.lag import LagMonitor
from skipwise.streams.runtime import kafka_jars
from skipwise.streams.topics import EVENTS, ensure_topics


@pytest.fixture
def cluster(cluster):
    cluster = replace(cluster, partitions=2)
    ensure_topics(cluster, (EVENTS,))
    return cluster


def fill(cluster, partition, count, age=0):
    send(cluster, EVENTS, [(b"k", b"v")] * count, partition=partition, timestamp_ms=int((time.time() - age) * 1000))


def positions(cluster, *offsets):
    return {TopicPartition(EVENTS.name(cluster), n): OffsetAndMetadata(at, "", -1) for n, at in enumerate(offsets)}


def commit(cluster, *offsets, group=None):
    with consumer(cluster, group_id=group or cluster.group) as client:
        client.commit(positions(cluster, *offsets))


@contextmanager
def member(cluster):
    with consumer(cluster, group_id=cluster.group, client_id="reader") as client:
        client.partitions_for_topic(EVENTS.name(cluster))  # metadata that comes during the join can hang it
        client.subscribe([EVENTS.name(cluster)])
        until(lambda: [client.poll(100), client.assignment()][1])
        yield client


def read(cluster):
    with LagMonitor(cluster) as monitor:
        return monitor.read()


def kafka_tool(main_class, *arguments):
    return java_command(main_class, *arguments, jars=kafka_jars(Path(__file__).with_name("kafka-tools.sha256")))


def test_a_backlog_equals_what_kafkas_own_tool_shows(cluster, capsys):
    fill(cluster, 0, 70)
    fill(cluster, 1, 31)
    with member(cluster) as client:
        client.commit(positions(cluster, 25, 31))
        tool = kafka_tool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", "--describe")
        theirs = subprocess.check_output(
            [*tool, "--bootstrap-server", cluster.brokers, "--group", cluster.group, "--timeout", "60000"], text=True
        )
        assert main(["lag", *where(cluster), "--max-seconds", "600"]) == 0

    def table(text):
        headings, *rows = [line.split() for line in text.splitlines() if "events" in line or "TOPIC" in line]
        return sorted((dict(zip(headings, row, strict=True)) for row in rows), key=lambda row: row["PARTITION"])

    ours = table(capsys.readouterr().out)
    assert [row["LAG"] for row in ours] == ["45", "0"]
    for mine, kafkas in zip(ours, table(theirs), strict=True):
        assert kafkas.items() <= (mine | {"GROUP": cluster.group}).items()


def test_seconds_are_the_age_of_the_oldest_unread_record(cluster):
    fill(cluster, 0, 5, age=900)
    fill(cluster, 0, 5, age=300)
    fill(cluster, 0, 5)
    with LagMonitor(cluster) as monitor:
        assert 900 <= monitor.read().seconds < 960
        commit(cluster, 7)
        assert 300 <= monitor.read().seconds < 360


def test_retention_counts_from_the_earliest_offset_with_or_without_a_commit(cluster, capsys):
    fill(cluster, 0, 10)
    fill(cluster, 1, 10)
    commit(cluster, 2)
    with admin(cluster) as client:
        client.delete_records(dict.fromkeys(positions(cluster, 0, 0), 6))
    assert [(row.committed, row.lag, row.expired) for row in read(cluster).partitions] == [(2, 4, 4), (None, 4, 6)]
    main(["lag", *where(cluster)])
    assert "Retention deleted 10 records before the group read them" in capsys.readouterr().out


def test_an_open_transaction_is_lag_until_it_is_aborted(cluster):
    fill(cluster, 0, 1)
    commit(cluster, 1)
    client = confluent_kafka.Producer({"bootstrap.servers": cluster.brokers, "transactional.id": cluster.prefix})
    client.init_transactions(60)
    client.begin_transaction()
    for _ in range(300):  # more than one fetch of the monitor's
        client.produce(EVENTS.name(cluster), b"v" * 200, partition=0)
    client.flush(60)
    with LagMonitor(cluster) as monitor:
        assert monitor.read().total == 300
        client.abort_transaction(60)
        until(lambda: monitor.read().partitions[0].end == 302 and monitor.read().total == 0)
        assert (read(cluster).total, read(cluster).status) == (0, "ok")
        fill(cluster, 0, 1, age=500)
        assert monitor.read().seconds >= 500


def test_a_transaction_marker_is_no_lag(cluster):
    with producer(cluster, transactional_id=cluster.prefix) as client:
        client.init_transactions()
        client.begin_transaction()
        client.send(EVENTS.name(cluster), b"v", partition=0)
        client.commit_transaction()
    commit(cluster, 1)
    until(lambda: read(cluster).partitions[0].end == 2)
    assert (read(cluster).total, read(cluster).status) == (0, "ok")


def test_a_commit_past_the_end_is_not_negative(cluster):
    fill(cluster, 0, 3)
    commit(cluster, 50)
    assert read(cluster).total == 0


def test_neither_a_consumer_that_has_just_come_nor_one_that_is_at_work_has_stalled(cluster, monkeypatch):
    fill(cluster, 0, 10, age=100)
    clock, working = SimpleNamespace(now=1000, time=time.time, sleep=time.sleep), [True]
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr("skipwise.streams.lag.time", clock)

    def status_after(seconds):
        clock.now += seconds
        return monitor.read().status

    with LagMonitor(cluster, at_work=lambda _: working[0]) as monitor:
        assert [status_after(0), status_after(600)] == ["stopped", "stopped"]
        with member(cluster):
            assert [status_after(1), status_after(30)] == ["behind", "behind"]
            working[0] = False
            assert status_after(0) == "stalled"
            working[0] = True
            assert [status_after(0), status_after(30)] == ["behind", "stalled"]


def test_each_status_in_turn(cluster):
    fill(cluster, 0, 10, age=100)

    def statuses():
        return [row.status for row in monitor.read().partitions]

    with LagMonitor(cluster, max_seconds=1) as monitor:
        with member(cluster) as client:
            assert statuses() == ["behind", "ok"]
            time.sleep(1)
            assert statuses() == ["stalled", "ok"]  # the idle partition is no stall
            client.commit(positions(cluster, 4))
            assert statuses() == ["behind", "ok"]
        time.sleep(1)
        assert statuses() == ["stopped", "ok"]
        commit(cluster, 10)
        assert statuses() == ["ok", "ok"]


def test_one_reading_waits_to_tell_a_stall_and_the_exit_code_says_so(cluster, capsys):
    fill(cluster, 1, 3, age=100)
    command = ["lag", *where(cluster), "--json", "--max-seconds", "0.5"]
    with member(cluster):
        assert main(command) == 4
    assert main(command) == 5
    stalled, stopped = map(json.loads, capsys.readouterr().out.splitlines())
    assert (stalled["total"], stalled["status"], stopped["status"]) == (3, "stalled", "stopped")
    assert [row["lag"] for row in stopped["partitions"]] == [0, 3]


def test_any_group_can_be_watched(cluster):
    fill(cluster, 0, 9)
    commit(cluster, 4, group=cluster.prefix + "other")
    watch = start("lag", "--watch", "--json", "--interval", 0.1, "--group", cluster.prefix + "other", cluster=cluster)
    try:
        assert json.loads(watch.stdout.readline())["total"] == 5
        commit(cluster, 9, group=cluster.prefix + "other")
        until(lambda: json.loads(watch.stdout.readline())["total"] == 0)
    finally:
        watch.terminate()
        finish(watch)


def test_an_unknown_group_or_prefix_is_an_error_and_not_a_lag_of_zero(cluster, capsys):
    assert main(["lag", *where(cluster), "--group", "nobody"]) == 1
    assert main(["lag", *where(replace(cluster, prefix="typo."))]) == 1
    group, prefix = capsys.readouterr().err.splitlines()
    assert "no consumer group 'nobody'" in group
    assert "no topic typo.events" in prefix
