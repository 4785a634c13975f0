import pytest
from browsing import chromium
from commands import until
from serving import Client, new_cluster
from workers import ForkedWorker

from skipwise.schemas.web import Web
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import free_port


@pytest.fixture(scope="module")
def start_workers(broker, tmp_path_factory):
    """Takes each worker's settings for HTTP, and gives their clients once the workers have shared the partitions out.
    A client has its `cluster` and its `worker`."""
    cluster, started = new_cluster(broker), []

    def start(*settings):
        for each in settings:
            web, folder = Web(free_port(), web_rate=10_000, **each), tmp_path_factory.mktemp("worker") / "data"
            started.append(client := Client(web.web_port, web.web_token))
            client.cluster, client.worker = cluster, ForkedWorker(cluster, folder, Hosting(session_timeout=6), web)
        await_sharing(started)
        return started

    yield start
    for client in started:
        client.worker.kill()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def await_sharing(clients):
    def shared_out():
        served = [client.ready() and client.metric("skipwise_partitions") for client in clients]
        return all(served) and sum(served) == clients[0].cluster.partitions

    until(shared_out, 300)
