"""One real Kafka broker for the whole run, and a prefix of its own for each test."""

import os
import uuid
from types import SimpleNamespace

import docker
import pytest

from skipwise.schemas.cluster import Cluster
from skipwise.streams.broker import Broker


def pytest_collection_modifyitems(items):
    """The longest files go first, so that tests run side by side do not end with one core idle."""
    items.sort(key=lambda item: item.path.parent.name not in ("upgrade", "faults"))


def docker_answers():
    try:
        return docker.from_env(timeout=3).ping()
    except (docker.errors.DockerException, OSError):
        return False


@pytest.fixture(autouse=True, scope="session")
def no_settings_from_outside():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("SKIPWISE_") and not name.startswith("SKIPWISE_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Has an `address`. It is shared: a test that stops or restarts a broker makes a Broker of its own."""
    if address := os.environ.get("SKIPWISE_TEST_BROKERS"):
        yield SimpleNamespace(address=address)
    elif docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        with KafkaContainer().with_kraft().with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000") as container:
            yield SimpleNamespace(address=container.get_bootstrap_server())
    else:
        embedded = Broker(tmp_path_factory.mktemp("broker"))
        embedded.start()
        yield embedded
        embedded.kill()


@pytest.fixture
def cluster(broker):
    return Cluster(brokers=broker.address, prefix=f"test-{uuid.uuid4().hex[:8]}.")
