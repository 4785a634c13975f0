"""Where Kafka is, how to log in, and how the topics are laid out."""

import re
from ipaddress import ip_address
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):([0-9]{1,5})")
_TOPIC_CONFIG = re.compile(r"(?:([a-z-]+):)?([a-z][a-z0-9._]*)=(.*)")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Cluster(Struct, frozen=True, forbid_unknown_fields=True):
    """The Kafka cluster."""

    brokers: Annotated[str, Meta(description="HOST:PORT, several with commas")] = "127.0.0.1:9092"
    prefix: Annotated[str, Meta(description="starts the name of every topic and of the workers' group")] = "skipwise."
    partitions: Annotated[int, Meta(ge=1, le=1024, description="partitions of the topics keyed by listener")] = 8
    replication: Annotated[int, Meta(ge=0, le=32, description="replicas of a new topic; 0 for the cluster's own")] = 0
    tls: Annotated[bool, Meta(description="connect over TLS; implied by the other TLS settings")] = False
    tls_ca: Annotated[str, Meta(description="PEM file of the authority to trust, instead of the system's")] = ""
    tls_cert: Annotated[str, Meta(description="PEM file of this client's certificate")] = ""
    tls_key: Annotated[str, Meta(description="PEM file of its key, unless that is in the same file")] = ""
    sasl_mechanism: Annotated[
        Literal["none", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"], Meta(description="how to log in")
    ] = "none"
    sasl_username: Annotated[str, Meta(description="the password comes from SKIPWISE_SASL_PASSWORD or --config")] = ""
    sasl_password: Annotated[str, Meta(description="the password", extra={"secret": True})] = ""
    sasl_token_url: Annotated[str, Meta(description="OAuth endpoint that gives tokens for that login")] = ""
    sasl_token_file: Annotated[str, Meta(description="or a file with a token, which another program renews")] = ""
    sasl_scope: Annotated[str, Meta(description="the scope to ask the OAuth endpoint for")] = ""
    sasl_extensions: Annotated[tuple[str, ...], Meta(description="NAME=VALUE, sent with the token")] = ()
    compression: Annotated[
        Literal["zstd", "gzip", "lz4", "none"],
        Meta(description="the codec of what Skipwise sends, unless the topic is stored in gzip"),
    ] = "zstd"
    topic_config: Annotated[
        tuple[str, ...], Meta(description="[TOPIC:]NAME=VALUE, over our own; with no VALUE, ours is left out")
    ] = ()
    sasl_cleartext: Annotated[
        bool, Meta(description="allow a password or token to go to another machine without TLS")
    ] = False
    transaction_timeout: Annotated[
        float, Meta(ge=1, le=86400, description="seconds that writing a model or a checkpoint may take")
    ] = 900.0  # the most that brokers allow by default

    def __post_init__(self) -> None:
        for server in self.servers:
            address = _ADDRESS.fullmatch(server)
            if not address or not 0 < int(address[2]) < 65536:
                # The value is not echoed: a URL given by mistake may hold a password.
                raise ValueError("--brokers must be HOST:PORT, several with commas, as in 127.0.0.1:9092")
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,180}", self.prefix):
            raise ValueError("--prefix may hold up to 180 letters, digits, dots, dashes and underscores")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        for entry in self.topic_config:
            if not _TOPIC_CONFIG.fullmatch(entry):
                raise ValueError(f"--topic-config must be [TOPIC:]NAME=VALUE, not {entry!r}")
        self._check_login()

    def _check_login(self) -> None:
        if self.sasl_mechanism == "OAUTHBEARER":
            self._check_oauth()
        elif self.sasl_token_url or self.sasl_token_file or self.sasl_scope or self.sasl_extensions:
            raise ValueError("the settings for tokens need --sasl-mechanism OAUTHBEARER")
        if self.sasl_mechanism == "none" and (self.sasl_username or self.sasl_password):
            raise ValueError("a SASL username or password needs --sasl-mechanism")
        if self.sasl_mechanism != "none" and not (self.sasl_token_file or (self.sasl_username and self.sasl_password)):
            raise ValueError("--sasl-mechanism needs --sasl-username and the variable SKIPWISE_SASL_PASSWORD")
        local = all(is_loopback(server.rpartition(":")[0].strip("[]")) for server in self.servers)
        if self.sasl_mechanism in ("PLAIN", "OAUTHBEARER") and not (self.encrypted or local or self.sasl_cleartext):
            raise ValueError(
                f"{self.sasl_mechanism} would send the login to another machine in the clear: add --tls or, on a "
                "network that you trust, --sasl-cleartext"
            )

    def _check_oauth(self) -> None:
        if bool(self.sasl_token_url) == bool(self.sasl_token_file):
            raise ValueError("OAUTHBEARER needs either --sasl-token-url or --sasl-token-file")
        url = urlsplit(self.sasl_token_url)
        local = url.scheme == "http" and is_loopback(url.hostname or "")
        if self.sasl_token_url and (not (url.scheme == "https" or local) or url.username is not None):
            raise ValueError("--sasl-token-url gets the password, so it must be https://, with no login in it")
        if not all(re.fullmatch(r"[A-Za-z]+=[ -~]+", extension) for extension in self.sasl_extensions):
            raise ValueError("--sasl-extensions must be NAME=VALUE, as in logicalCluster=lkc-1")

    @property
    def topic_overrides(self) -> list[tuple[str, str, str]]:
        """The topic's name after the prefix, or "" for all; the config; its value. Those for one topic come last."""
        found = (_TOPIC_CONFIG.fullmatch(entry) for entry in self.topic_config)
        return sorted(((each[1] or "", each[2], each[3]) for each in found if each), key=lambda entry: bool(entry[0]))

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.brokers.split(",")]

    @property
    def group(self) -> str:
        """The workers' consumer group."""
        return f"{self.prefix}workers"

    @property
    def ingest_groups(self) -> str:
        """How the name of each consumer group of `ingest` starts."""
        return f"{self.prefix}ingest."

    @property
    def encrypted(self) -> bool:
        return self.tls or bool(self.tls_ca or self.tls_cert)

    def __rich_repr__(self) -> list[tuple[str, object]]:
        return [(name, getattr(self, name)) for name in self.__struct_fields__ if name != "sasl_password"]

    def __repr__(self) -> str:
        return f"Cluster({', '.join(f'{name}={value!r}' for name, value in self.__rich_repr__())})"
