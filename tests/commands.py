"""Runs `skipwise` as a user would, and puts records on topics."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from skipwise.cli.options import as_environment
from skipwise.schemas.internal import Model
from skipwise.streams.connection import admin, consumer, producer
from skipwise.streams.model_store import write_model
from skipwise.streams.outbox import Outbox, new_producer
from skipwise.streams.records import read_spans, whole_topic
from skipwise.streams.topics import partition_counts

SKIPWISE = str(Path(sys.executable).with_name("skipwise"))


def where(cluster):
    return ["--brokers", cluster.brokers, "--prefix", cluster.prefix]


def start(*words, cluster=None, **options):
    env = os.environ | (as_environment(cluster) if cluster else {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([SKIPWISE, *map(str, words)], env=env, **pipes | options)


def finish(process, seconds=120):
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def send(cluster, topic, records, **options):
    """`records` are pairs of key and value; `options` go to each send."""
    with producer(cluster) as client:
        for delivery in [client.send(topic.name(cluster), value, key, **options) for key, value in records]:
            delivery.get(30)


def read(cluster, topic):
    with consumer(cluster, fetch_max_wait_ms=20, check_crcs=False) as client:
        return list(read_spans(client, whole_topic(client, topic.name(cluster))))


def grow(cluster, topics, partitions):
    names = [topic.name(cluster) for topic in topics]
    with admin(cluster) as client:
        client.create_partitions(dict.fromkeys(names, partitions))
        until(lambda: set(partition_counts(client, names).values()) == {partitions})


def expire(cluster, topic):
    """Removes all of a topic's records, as retention does in the end."""
    with consumer(cluster) as reader, admin(cluster) as client:
        client.delete_records({tp: end for tp, (_, end) in whole_topic(reader, topic.name(cluster)).items()})


async def publish(cluster, number, boundary, tracks=(), counted=None):
    empty = {"policies": {}, "attention": {}, "counts": np.zeros(0), "statistics": {}, "merged": {}}
    model = Model(number, boundary, True, tracks=list(tracks), new_tracks=0, counted=counted or {}, **empty)
    async with new_producer(cluster) as producer:
        outbox = Outbox(producer)
        await write_model(outbox, cluster, model)
        await outbox.flush()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


def assert_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(map(gone, processes)), seconds=15)
