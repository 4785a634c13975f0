"""What a worker does when the Kafka client under Faust fails."""

import asyncio
import os
import signal
import sys
import time

import pytest
import uvloop
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest
from commands import until
from workers import WorkerProcess

import skipwise.agents.runtime.adapter  # noqa: F401
from skipwise.schemas.cluster import Cluster
from skipwise.streams.broker import Broker

FAILING_WORKER = """
import signal, sys
from skipwise.agents.runtime.worker import Worker
from skipwise.cli.main import main

async def fail(*_):
    raise RuntimeError("the client broke")

signal.signal(signal.SIGUSR1, lambda *_: setattr(Worker, "has_room", fail))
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
