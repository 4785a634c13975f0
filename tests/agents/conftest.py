import uuid

import pytest
from commands import until
from serving import Client
from workers import ForkedWorker

from skipwise.schemas.cluster import Cluster
from skipwise.schemas.web import Web
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import free_port


@pytest.fixture(scope="module")
def pipeline(broker, tmp_path_factory):
    """One worker for a module, with its `cluster` and an HTTP client, `http`. A test leaves it running."""
    cluster = Cluster(brokers=broker.address, prefix=f"test-{uuid.uuid4().hex[:8]}.", partitions=4)
    web = Web(web_port=free_port(), web_rate=10_000)
    with ForkedWorker(cluster, tmp_path_factory.mktemp("worker") / "data", Hosting(session_timeout=4), web) as worker:
        worker.cluster, worker.http = cluster, Client(web.web_port)
        until(worker.http.ready)
        yield worker
