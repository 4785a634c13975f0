"""The keyword arguments that connect kafka-python and aiokafka to a cluster, and what to say when that fails."""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import aiokafka.errors
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError

CONNECT_SECONDS = 4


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
def explained(cluster: Cluster) -> Iterator[None]:
    """Turns an error of either client into one line."""
    try:
        yield
    except (KafkaError, aiokafka.errors.KafkaError) as error:
        cause = str(error).partition("\n")[0]
        raise SkipwiseError(f"Kafka at {cluster.brokers} failed: {cause:.200}") from None


@contextmanager
def _connected(cluster: Cluster, kind: type, **options: Any) -> Iterator[Any]:
    causes = _Causes()
    logger = logging.getLogger("kafka.net.manager")
    logger.addHandler(causes)
    try:
        settings = {"bootstrap_timeout_ms": CONNECT_SECONDS * 1000, "reconnect_backoff_max_ms": 1000}
        client = kind(**settings | client_options(cluster) | options)
    except KafkaError:
        raise SkipwiseError(_diagnosis(cluster, causes.seen)) from None
    finally:
        logger.removeHandler(causes)
    try:
        with explained(cluster):
            yield client
    finally:
        client.close()


class _Causes(logging.Handler):
    """kafka-python raises only a timeout when it cannot connect. Why each attempt failed goes to its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.seen = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.seen += record.getMessage() + "\n"


def _diagnosis(cluster: Cluster, attempts: str) -> str:
    where = f"Kafka at {cluster.brokers}"
    if "UnsupportedSaslMechanism" in attempts:
        return f"{where} does not offer {cluster.sasl_mechanism}: choose another --sasl-mechanism"
    if "SaslAuthenticationFailed" in attempts:
        return f"{where} refused the login of {cluster.sasl_username!r}: check the username and the password"
    if distrust := re.search(r"certificate verify failed: ([^(\n]+)", attempts):
        return f"{where} has a certificate that is not trusted ({distrust[1].strip()}): check --tls-ca and --brokers"
    if not attempts or re.search(r"refused|DNS|unreachable|No route", attempts, re.IGNORECASE):
        return f"no Kafka broker answers at {cluster.brokers}: start one with `skipwise broker`, or set --brokers"
    return f"no Kafka broker answers at {cluster.brokers}: check that --tls and --sasl-mechanism suit that port"
