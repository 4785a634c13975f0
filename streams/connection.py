"""The keyword arguments that connect kafka-python and aiokafka to a cluster, and what to say when that fails."""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import aiokafka.errors
from aiokafka.conn import create_conn
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaConnectionError, KafkaError, NodeNotReadyError

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from .oauth import AsyncTokens, tokens

CONNECT_SECONDS = 3  # for each address at first; those that may only be slow then get five times as long
DIAGNOSIS_SECONDS = 2

_SILENT = "no Kafka broker answers at"
_LOST = (
    KafkaConnectionError,
    NodeNotReadyError,
    aiokafka.errors.KafkaConnectionError,
    aiokafka.errors.NodeNotReadyError,
)
_RIGHTS = {
    "ClusterAuthorizationFailed": "Write on the topics that start with {prefix!r}",  # an idempotent producer's denial
    "TopicAuthorizationFailed": "Read and Write on the topics that start with {prefix!r}",
    "GroupAuthorizationFailed": "Read on the group {group!r}, or Describe on a group that it only watches",
    "TransactionalIdAuthorizationFailed": "Write on the transactional ids that start with {prefix!r}",
}

# Without a handler, Python prints each retry that aiokafka warns of. A retry that fails comes back as an error.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())

Admin = Any  # a KafkaAdminClient: the stubs that come with pyright describe kafka-python 2, whose methods differ

_answering: dict[str, str] = {}  # by `brokers`, the address that answered last


def _is_abort_marker(_: PartitionRecords, batch: Any) -> bool:
    """Compaction can leave a control batch with no record (KAFKA-7467). aiokafka raises at it, on every read."""
    record = next(batch, None)
    return record is not None and ControlRecord.parse(record.key) == ABORT_MARKER


PartitionRecords._contains_abort_marker = _is_abort_marker  # pyright: ignore[reportAttributeAccessIssue]


def client_options(cluster: Cluster) -> dict[str, Any]:
    """Keyword arguments for any client of aiokafka. kafka-python takes the same, but for the source of tokens."""
    protocol = "SSL" if cluster.encrypted else "PLAINTEXT"
    options: dict[str, Any] = {"bootstrap_servers": cluster.servers, "client_id": "skipwise"}
    if cluster.encrypted:
        options["ssl_context"] = tls_context(cluster)
    if cluster.sasl_mechanism != "none":
        protocol = f"SASL_{protocol}"
        options["sasl_mechanism"] = cluster.sasl_mechanism
        options["sasl_plain_username"] = cluster.sasl_username
        options["sasl_plain_password"] = cluster.sasl_password
        if cluster.sasl_mechanism == "OAUTHBEARER":
            options["sasl_oauth_token_provider"] = AsyncTokens(tokens(cluster))
        # At DEBUG the clients print their configuration and each request, the login among them.
        for logger in map(logging.getLogger, ("kafka", "aiokafka")):
            logger.setLevel(max(logging.INFO, logger.getEffectiveLevel()))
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
def admin(cluster: Cluster) -> Iterator[Admin]:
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
    except _LOST:
        raise SkipwiseError(f"lost the connection to Kafka at {cluster.brokers}: check that it is running") from None
    except (KafkaError, aiokafka.errors.KafkaError) as error:
        for denial, needed in _RIGHTS.items():
            if denial in repr(error):  # the clients wrap some denials in a plain KafkaError
                raise denied(cluster, needed.format(prefix=cluster.prefix, group=cluster.group)) from None
        cause = str(error).partition("\n")[0]
        raise SkipwiseError(f"Kafka at {cluster.brokers} failed: {cause:.200}") from None


def in_words(error: BaseException) -> str:
    """For a page or a probe. The log has the error itself."""
    if isinstance(error, SkipwiseError) or (type(error) is TimeoutError and error.args):
        return str(error)
    if not isinstance(error, KafkaError | aiokafka.errors.KafkaError | TimeoutError):
        return "an unexpected error, which the worker's log shows"
    words = re.findall("[A-Z][a-z]+", type(error).__name__.removeprefix("Kafka").removesuffix("Error"))
    return " ".join(words).lower() or "an error from Kafka"


def denied(cluster: Cluster, needed: str) -> SkipwiseError:
    return SkipwiseError(f"Kafka at {cluster.brokers} denied access: this login needs {needed}")


@contextmanager
def _connected(cluster: Cluster, kind: type, **options: Any) -> Iterator[Any]:
    if cluster.sasl_mechanism == "OAUTHBEARER":
        tokens(cluster).token()  # inside the client, a failure would show only as a timeout
        options["sasl_oauth_token_provider"] = tokens(cluster)
    client = _connect(cluster, kind, client_options(cluster) | {"reconnect_backoff_max_ms": 1000} | options)
    try:
        with explained(cluster):
            yield client
    finally:
        client.close()


def _connect(cluster: Cluster, kind: type, options: dict[str, Any]) -> Any:
    """Tries each address in turn. Given them all, kafka-python would spend its whole time on any that is silent."""
    servers, causes = sorted(cluster.servers, key=lambda server: server != _answering.get(cluster.brokers)), {}
    for seconds in (CONNECT_SECONDS, 5 * CONNECT_SECONDS):
        for server in [server for server in servers if not causes.get(server)]:
            try:
                client = kind(**options | {"bootstrap_servers": [server], "bootstrap_timeout_ms": seconds * 1000})
            except KafkaError:
                with ThreadPoolExecutor(1) as pool:  # the caller may be on an event loop
                    causes[server] = pool.submit(asyncio.run, _diagnosis(cluster, server)).result()
            else:
                _answering[cluster.brokers] = server
                return client
    found = (cause or _mismatch(cluster) for cause in causes.values())
    raise SkipwiseError(min(found, key=lambda cause: cause.startswith(_SILENT)))  # a refusal says more than a silence


async def _diagnosis(cluster: Cluster, server: str) -> str | None:
    """kafka-python raises only a timeout when it cannot connect. One attempt with aiokafka raises the cause.

    None if the broker may only be slow.
    """
    options, where = client_options(cluster), f"Kafka at {cluster.brokers}"
    del options["bootstrap_servers"]
    host, _, port = server.rpartition(":")
    try:
        async with asyncio.timeout(DIAGNOSIS_SECONDS):
            connection: Any = await create_conn(host.strip("[]"), int(port), **options)
            try:
                # aiokafka does not read the verdict on a token. A broker that refused it gives an empty next answer.
                if not (await connection.send(MetadataRequest([]))).brokers and cluster.sasl_mechanism == "OAUTHBEARER":
                    return f"{where} refused the token: check its expiry, issuer and scope, and --sasl-extensions"
            finally:
                connection.close()
    except aiokafka.errors.UnsupportedSaslMechanismError:
        return f"{where} does not offer {cluster.sasl_mechanism}: choose another --sasl-mechanism"
    except aiokafka.errors.SaslAuthenticationFailed:
        return f"{where} refused the login of {cluster.sasl_username!r}: check the username and the password"
    except ssl.SSLCertVerificationError as error:
        return f"{where} has a certificate that is not trusted ({error.verify_message}): check --tls-ca and --brokers"
    except (ConnectionRefusedError, socket.gaierror):
        return f"{_SILENT} {cluster.brokers}: start one with `skipwise broker`, or set --brokers"
    except TimeoutError:
        return None
    except Exception:  # another protocol, or another program, fails in any number of ways
        return _mismatch(cluster)
    return None


def _mismatch(cluster: Cluster) -> str:
    advice = "check --brokers, and that --tls, --tls-cert and --sasl-mechanism suit that port"
    return f"{_SILENT} {cluster.brokers}: {advice}"
