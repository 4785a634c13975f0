"""The keyword arguments that connect kafka-python and aiokafka to a cluster, and what to say when that fails."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError

CONNECT_SECONDS = 5


class Secret(str):
    """A password that stays out of the clients' debug logs, which print their whole configuration."""

    def __repr__(self) -> str:
        return "'***'"


def client_options(cluster: Cluster) -> dict[str, Any]:
    """Keyword arguments for any client of kafka-python or aiokafka: the two name them alike."""
    protocol = "SSL" if cluster.encrypted else "PLAINTEXT"
    options: dict[str, Any] = {"bootstrap_servers": cluster.servers, "client_id": "skipwise"}
    if cluster.encrypted:
        options["ssl_context"] = tls_context(cluster)
    if cluster.sasl_mechanism != "none":
        protocol = f"SASL_{protocol}"
        options["sasl_mechanism"] = cluster.sasl_mechanism
        options["sasl_plain_username"] = cluster.sasl_username
        options["sasl_plain_password"] = Secret(cluster.sasl_password)
    return options | {"security_protocol": protocol}


def tls_context(cluster: Cluster) -> ssl.SSLContext:
    """Verifies the broker's certificate and host name."""
    try:
        context = ssl.create_default_context(cafile=cluster.tls_ca or None)
    except OSError as error:
        raise SkipwiseError(f"cannot load --tls-ca {cluster.tls_ca}: {error.strerror}") from None
    if cluster.tls_cert:
        try:
            # With no password given, OpenSSL would prompt for one and hang a worker.
            context.load_cert_chain(cluster.tls_cert, cluster.tls_key or None, password="")
        except OSError as error:
            raise SkipwiseError(
                f"cannot load --tls-cert {cluster.tls_cert} with an unencrypted PEM key: {error.strerror}"
            ) from None
    return context


@contextmanager
def admin(cluster: Cluster) -> Iterator[KafkaAdminClient]:
    with _connected(cluster, KafkaAdminClient, request_timeout_ms=15_000) as client:
        yield client


@contextmanager
def consumer(cluster: Cluster, **options: Any) -> Iterator[KafkaConsumer]:
    """A consumer outside any group: assign it partitions."""
    defaults = {"enable_auto_commit": False, "allow_auto_create_topics": False, "auto_offset_reset": "earliest"}
    with _connected(cluster, KafkaConsumer, **defaults | options) as client:
        yield client


@contextmanager
def producer(cluster: Cluster, **options: Any) -> Iterator[KafkaProducer]:
    with _connected(cluster, KafkaProducer, **{"allow_auto_create_topics": False} | options) as client:
        yield client


@contextmanager
def _connected(cluster: Cluster, kind: type, **options: Any) -> Iterator[Any]:
    """Opens a client. Any error of Kafka's, on connecting or inside the block, becomes one line."""
    try:
        client = kind(bootstrap_timeout_ms=CONNECT_SECONDS * 1000, **client_options(cluster) | options)
    except KafkaError:
        raise SkipwiseError(
            f"no Kafka broker answers at {cluster.brokers}: start one with `skipwise broker`, or set --brokers"
        ) from None
    try:
        yield client
    except KafkaError as error:
        raise SkipwiseError(f"Kafka at {cluster.brokers} failed: {str(error).splitlines()[0]:.200}") from None
    finally:
        client.close()
