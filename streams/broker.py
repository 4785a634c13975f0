"""Real Apache Kafka as a child process: KRaft, one node, loopback only."""

import base64
import fcntl
import os
import re
import socket
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Self

from ..schemas.errors import SkipwiseError
from .child import Child
from .files import private_folder
from .runtime import java, kafka_jars

HOST = "127.0.0.1"
START_SECONDS = 180
STOP_SECONDS = 30
MAX_LOG_BYTES = 8 * 2**20

_JVM = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
_BRIEF = ("-XX:TieredStopAtLevel=1",)  # the first compiler tier alone starts sooner, but a busy broker would be slower
# The heap starts small and grows as far as it must, where by default it would start at a share of the machine's memory.
_SMALL_JVM = (*_BRIEF, "-Xms64m", "-Xmn24m")
_LOGGING = [
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]
_READY = "Kafka Server started"
_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    # A producer that comes before any worker then makes a topic that workers accept.
    "num.partitions": "8",
    "compression.gzip.level": "1",
    "log.cleaner.dedupe.buffer.size": str(32 * 2**20),
    "log.retention.check.interval.ms": "30000",
}
_SMALL = {
    "num.partitions": "1",
    "log.flush.interval.messages": "1",  # with no replica, only the disk outlasts a power cut
    "log.cleaner.dedupe.buffer.size": str(4 * 2**20),
    "log.retention.check.interval.ms": "300000",
    "num.network.threads": "1",
    "num.io.threads": "2",
    "background.threads": "2",
    # The controller would otherwise write to the disk twice a second for ever, to show other nodes that it is alive.
    "metadata.max.idle.interval.ms": "0",
}


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def check_port(port: int, flag: str) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise SkipwiseError(f"cannot listen on port {port} ({reason}): choose another with {flag}") from None


def java_command(main: str, *arguments: str, jars: Sequence[Path] = (), tuning: Sequence[str] = _BRIEF) -> list[str]:
    """The command line of one of Kafka's programs."""
    classpath = os.pathsep.join(map(str, [*kafka_jars(), *jars]))
    return [str(java()), *_JVM, *tuning, *_LOGGING, "-cp", classpath, main, *arguments]


class Broker:
    """Keeps its data in `data_dir`, and its port across restarts. Port 0 takes a free one.

    `listeners` adds ports by Kafka's security protocol, as in {"SASL_SSL": 9093}; `properties` go into
    server.properties. Brokers with one `cluster_id`, whose properties name each other, form a cluster.
    A `small` one is for a few listeners: it trades throughput for memory, quiet and safety from power cuts.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int = 0,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, str] | None = None,
        cluster_id: uuid.UUID | None = None,
        small: bool = False,
    ) -> None:
        self.data_dir = data_dir.absolute()
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.log = self.data_dir / "kafka.log"
        self._listeners = {"PLAINTEXT": self.port, **(listeners or {})}
        self._properties = {**(_SMALL if small else {}), **(properties or {})}
        self._tuning = _SMALL_JVM if small else ()
        self._cluster_id = cluster_id or uuid.uuid4()
        self._child: Child | None = None
        self._lock: IO[str] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    def start(self) -> None:
        """Returns once the broker serves clients."""
        check_port(self.port, "--port")
        try:
            config = self._prepare()
            if not (self.data_dir / "topics" / "meta.properties").exists():
                self._format(config)
            self._child = Child(java_command("kafka.Kafka", str(config), tuning=self._tuning), self.log)
            self._await_ready(self._child)
        except BaseException:
            self.kill()
            raise

    def stop(self, grace_seconds: float = STOP_SECONDS) -> None:
        if self._child:
            self._child.stop(grace_seconds)
        if self._lock:
            self._lock.close()
        self._child = self._lock = None

    def kill(self) -> None:
        self.stop(grace_seconds=0)

    def restart(self) -> None:
        self.stop()
        self.start()

    def _prepare(self) -> Path:
        config = self.data_dir / "server.properties"
        try:
            self.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            private_folder(self.data_dir / "topics")
            config.touch(0o600)
            self._lock = (self.data_dir / "broker.lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES:
                self.log.replace(self.log.with_suffix(".log.old"))
            config.write_text("".join(f"{name}={_escape(value)}\n" for name, value in self._config().items()))
        except BlockingIOError:
            raise SkipwiseError(f"another broker uses {self.data_dir}: stop it, or choose another --data-dir") from None
        except OSError as error:
            raise SkipwiseError(
                f"cannot write to {self.data_dir} ({error.strerror}): choose another --data-dir"
            ) from None
        return config

    def _config(self) -> dict[str, str]:
        if "," in str(self.data_dir):
            raise SkipwiseError(f"Kafka cannot keep data under a path with a comma: {self.data_dir}")
        controller = f"{HOST}:{free_port()}"
        listeners = ",".join(f"{protocol}://{HOST}:{port}" for protocol, port in self._listeners.items())
        return {
            **_ONE_NODE,
            "log.dirs": str(self.data_dir / "topics"),
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "".join(f"{name}:{name}," for name in self._listeners)
            + "CONTROLLER:PLAINTEXT",
            "controller.quorum.voters": f"1@{controller}",
            **self._properties,
        }

    def _format(self, config: Path) -> None:
        cluster_id = base64.urlsafe_b64encode(self._cluster_id.bytes).decode().rstrip("=")
        command = java_command("kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", f"--config={config}")
        self._child = Child(command, self.log)
        if self._child.wait():
            raise self._failure(self._child)
        self._child.stop(0)

    def _await_ready(self, child: Child) -> None:
        deadline = time.monotonic() + START_SECONDS
        while _READY not in child.output():
            if not child.running or time.monotonic() > deadline:
                raise self._failure(child)
            time.sleep(0.1)

    def _failure(self, child: Child) -> SkipwiseError:
        causes = re.findall(r"(?:Exception|Error): (.+)", child.output())
        return SkipwiseError(f"Kafka did not start{f' ({causes[-1]:.200})' if causes else ''}: see {self.log}")


def _escape(value: str) -> str:
    """Java reads properties as Latin-1, with backslash escapes of UTF-16."""
    return re.sub(
        r"[^ -\[\]-~]", lambda found: "\\u" + found[0].encode("utf-16-be").hex("-", 2).replace("-", "\\u"), value
    )
