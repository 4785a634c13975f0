"""librdkafka's clients, for the two topics that carry every event. They take a quarter of the CPU that aiokafka's do.

Their errors are raised as aiokafka's, so that a worker treats all alike.
"""

import logging
import ssl
import time
from typing import Any

from aiokafka import errors
from confluent_kafka import KafkaError

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from .oauth import Tokens, tokens

TOKEN_SECONDS = 10  # after which the source of tokens, which knows their true life, is asked again

log = logging.getLogger(__name__)


class Faults:
    """Keeps the first error that a client's own retries cannot mend."""

    def __init__(self, doing: str) -> None:
        self._doing = doing
        self._first: KafkaError | None = None
        self._logged: set[int] = set()

    def note(self, error: KafkaError) -> None:
        self._first = self._first or error

    def note_unless_passing(self, error: KafkaError) -> None:
        """For the client's reports on its connections. A lost one is made again."""
        if error.fatal() or error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
            self.note(error)
        elif error.code() not in self._logged:
            self._logged.add(error.code())
            log.warning("retrying after a fault while %s: %s", self._doing, error.str())

    def check(self) -> None:
        if self._first is not None:
            code = self._first.code()
            error = (errors.for_code(code) if code > 0 else errors.KafkaError)(self._first.str())
            error.add_note(f"while {self._doing}")
            raise error


class _TokenCallback:
    """The client asks at intervals, and an error would end it. Its connections outlast a token that cannot be had."""

    def __init__(self, source: Tokens) -> None:
        self._source, self._token = source, "missing"

    def __call__(self, _: str | None) -> tuple[str, float, str, dict[str, str]]:
        try:
            self._token = self._source.token()
        except SkipwiseError as error:
            log.error("%s", error)
        return self._token, time.time() + TOKEN_SECONDS, "skipwise", self._source.extensions()


def client_config(cluster: Cluster, faults: Faults) -> dict[str, Any]:
    """The counterpart of `connection.client_options`."""
    protocol = "ssl" if cluster.encrypted else "plaintext"
    config: dict[str, Any] = {
        "bootstrap.servers": ",".join(cluster.servers),
        "client.id": "skipwise",
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        "reconnect.backoff.max.ms": 1000,
        "error_cb": faults.note_unless_passing,
        "log_level": 0,  # it would write to stderr at every retry
    }
    if cluster.encrypted:
        system = ssl.get_default_verify_paths()
        config["ssl.ca.location"] = cluster.tls_ca or system.cafile or system.capath or "probe"
    if cluster.tls_cert:
        config["ssl.certificate.location"] = cluster.tls_cert
        config["ssl.key.location"] = cluster.tls_key or cluster.tls_cert
    if cluster.sasl_mechanism == "OAUTHBEARER":
        config["oauth_cb"] = _TokenCallback(tokens(cluster))
    elif cluster.sasl_mechanism != "none":
        config |= {"sasl.username": cluster.sasl_username, "sasl.password": cluster.sasl_password}
    if cluster.sasl_mechanism != "none":
        config["sasl.mechanism"], protocol = cluster.sasl_mechanism, f"sasl_{protocol}"
    return config | {"security.protocol": protocol}
