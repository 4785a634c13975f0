"""What a worker does when the Kafka client under Faust fails, or fetches faster than an agent works."""

import asyncio
import json
import os
import re
import signal
import sys
import time

import pytest
import uvloop
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest
from commands import read, send, until
from workers import WorkerProcess

import skipwise.agents.runtime.adapter  # noqa: F401
from skipwise.schemas.cluster import Cluster
from skipwise.streams.broker import Broker
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, ensure_topics

FAILING_WORKER = """
import signal, sys
from skipwise.agents.runtime.worker import Worker
from skipwise.cli.main import main

async def fail(*_):
    raise RuntimeError("the client broke")

signal.signal(signal.SIGUSR1, lambda *_: setattr(Worker, "has_room", fail))
sys.exit(main())
"""
SLOW_WORKER = """
import asyncio, sys
from skipwise.agents import sessions
from skipwise.agents.runtime.adapter import App
from skipwise.cli.main import main

deliver, take_events, ahead = App.deliver, sessions.take_events, 0

async def counting(self, fetch):
    global ahead
    ahead += sum(map(len, fetch))
    await deliver(self, fetch)

async def slowly(home, records):
    global ahead
    await asyncio.sleep(0.2)
    print(ahead, "events ahead", flush=True)
    ahead -= len(records)
    await take_events(home, records)

App.deliver, sessions.take_events = counting, slowly
sys.exit(main())
"""


def test_a_request_on_a_connection_that_has_just_broken_is_a_lost_connection(broker):
    async def request():
        host, _, port = broker.address.rpartition(":")
        connection = await create_conn(host, int(port))
        connection._writer.transport.abort()  # as a reset does, before the client's reader has heard of it
        await asyncio.sleep(0)
        await connection.send(MetadataRequest([]))

    with pytest.raises(KafkaConnectionError):
        uvloop.run(asyncio.wait_for(request(), 10))


def test_a_client_that_fails_while_the_broker_is_gone_ends_the_worker_with_the_cause(tmp_path):
    broker = Broker(tmp_path / "broker")
    broker.start()
    try:
        cluster = Cluster(brokers=broker.address)
        with WorkerProcess(cluster, tmp_path / "data", command=(sys.executable, "-c", FAILING_WORKER)) as worker:
            broker.kill()
            time.sleep(2)  # until the worker has something to send
            os.kill(worker.pid, signal.SIGUSR1)
            until(lambda: not worker.child.running)
            assert worker.child.wait() == 1
            assert worker.child.output().splitlines()[-1] == "RuntimeError: the client broke"
    finally:
        broker.kill()


def test_a_backlog_waits_in_kafka_while_an_agent_is_behind(cluster, tmp_path):
    ensure_topics(cluster)
    play = {"listener": "ann", "type": "play", "at": "2010-01-01T00:00:00Z"}
    events = [play | {"id": f"e-{n}", "track": f"t-{n % 50}"} for n in range(15_000)]
    send(cluster, EVENTS, [(b"ann", json.dumps(event).encode()) for event in events])
    with WorkerProcess(cluster, tmp_path / "data", command=(sys.executable, "-c", SLOW_WORKER)) as worker:
        until(lambda: len(read(cluster, RECOMMENDATIONS)) == len(events))
        ahead = [int(count) for count in re.findall(r"(\d+) events ahead", worker.child.output())]
    assert max(ahead) <= 4000  # one fetch in the agent's hands, and one that waits
