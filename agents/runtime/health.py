"""Knows why a worker is not doing its work, and whether only a restart can help."""

import asyncio
import itertools
import logging
import time
from collections import Counter
from typing import Any, Literal, NamedTuple, get_args

from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaError, UnknownTopicOrPartitionError, for_code
from aiokafka.protocol.metadata import MetadataRequest

from ...schemas.cluster import Cluster
from ...streams.connection import client_options, in_words
from ...streams.topics import INTERNAL, PUBLIC

Cause = Literal["starting", "joining", "recovering", "kafka", "topics", "saving", "stuck", "failed"]
CAUSES: tuple[Cause, ...] = get_args(Cause)

PROBE_SECONDS = 2.5
CALM_SECONDS = 2.5  # at least, between two probes that find no fault
PROBES = 3  # that must find fault in a row: one broker of several may be down, or a leader about to be elected
SLOW_SECONDS = 8  # after which a start, a rebalance or a checkpoint is worth a line in the log

_PHASES: dict[Cause, str] = {
    "starting": "the worker is reading the catalogue and the models",
    "joining": "the worker is joining its group",
    "recovering": "the worker is recovering its state",
}

log = logging.getLogger(__name__)


class Trouble(NamedTuple):
    cause: Cause
    message: str
    needs_restart: bool = False


class Health:
    def __init__(self, cluster: Cluster, hang_seconds: float) -> None:
        self.failure: Trouble | None = None  # the worker is ending
        self.setbacks: Counter[str] = Counter()  # times that the worker gave up its partitions, by kind of error
        self.polled = time.monotonic()  # when Faust last came for input
        self._cluster = cluster
        self._hang_seconds = hang_seconds
        self._phase: Cause | None = "starting"
        self._since = self._well = time.monotonic()
        self._kafka: Trouble | None = None
        self._faults, self._probed = 0, 0.0
        self._setback = ""  # the latest, until a checkpoint succeeds
        self._relapse: Trouble | None = None
        self._own: Trouble | None = None
        self._said: Trouble | None = None
        self._client: AIOKafkaClient | None = None
        self._turns = itertools.count()

    @property
    def trouble(self) -> Trouble | None:
        if found := self.failure or self._kafka or self._own or self._relapse:
            return found
        if self._phase is None:
            return None
        return Trouble(
            self._phase, _PHASES[self._phase] + (f" after a fault ({self._setback})" if self._setback else "")
        )

    def enter(self, phase: Cause | None) -> None:
        """None: the worker serves."""
        if None in (phase, self._phase) or self._phase == "starting":
            self._since = self.polled = time.monotonic()
        self._phase, self._own = phase, None

    def set_back(self, error: BaseException) -> None:
        """The worker gives up its partitions. If it does so again before it has saved anything, it gets nowhere."""
        cause = " ".join([f"{in_words(error):.300}", *getattr(error, "__notes__", ())[:1]])
        log.warning("giving up the partitions, to claim and recover them again: %s (%.300r)", cause, error)
        self.setbacks[type(error).__name__] += 1
        if self._setback:
            self._relapse = Trouble("saving", f"the worker cannot save its work: {cause}")
        self._setback = cause

    def saved(self) -> None:
        self._setback, self._relapse = "", None

    async def probe_kafka(self) -> None:
        if not self._faults and time.monotonic() - self._probed < CALM_SECONDS:
            return
        self._probed = time.monotonic()
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                fault = self._judge_topics(await self._described_topics())
        except (KafkaError, OSError):
            fault = Trouble("kafka", f"Kafka at {self._cluster.brokers} does not answer")
        self._faults = self._faults + 1 if fault else 0
        self._kafka = fault if self._faults >= PROBES else None
        if fault:
            self._since = self.polled = time.monotonic()  # time without Kafka is no sign of a hang

    def review(self, saving_since: float | None) -> None:
        """Looks for faults of the worker's own, and logs what has changed."""
        now = time.monotonic()
        if self._phase == "recovering":
            self._since = now  # a recovery that makes no progress is given up by the worker itself
        hung = now - self._hang_seconds - SLOW_SECONDS  # what began before this has taken too long
        if saving_since and max(saving_since, self._since) < hung:
            self._own = Trouble("stuck", "a checkpoint does not end, though Kafka answers", True)
        elif saving_since and now - saving_since > SLOW_SECONDS:
            self._own = Trouble("saving", f"Kafka has not confirmed a checkpoint for over {SLOW_SECONDS} seconds")
            self.polled = now
        elif self._phase == "joining" and self._since < hung:
            self._own = Trouble("stuck", "the worker cannot get into its group, though Kafka answers", True)
        elif self._phase is None and self.polled < hung:
            self._own = Trouble("stuck", "the worker has stopped reading its input, though Kafka answers", True)
        else:
            self._own = None
        self._report()

    def _report(self) -> None:
        trouble = self.trouble
        if trouble is None:
            if self._said:
                log.info("all is well again")
            self._said, self._well = None, time.monotonic()
        elif trouble != self._said and (trouble.cause not in _PHASES or time.monotonic() - self._well > SLOW_SECONDS):
            log.log(logging.INFO if trouble.cause in _PHASES else logging.ERROR, "%s", trouble.message)
            self._said = trouble

    async def _described_topics(self) -> list[dict[str, Any]]:
        if self._client is None:
            client = AIOKafkaClient(**client_options(self._cluster))
            await client.bootstrap()
            self._client = client
        if self._faults:
            self._client.force_metadata_update()  # the brokers may have changed
        nodes = sorted(broker.nodeId for broker in self._client.cluster.brokers())
        request = MetadataRequest([topic.name(self._cluster) for topic in PUBLIC + INTERNAL], False)
        return (await self._client.send(nodes[next(self._turns) % len(nodes)], request)).to_object()["topics"]

    def _judge_topics(self, described: list[dict[str, Any]]) -> Trouble | None:
        wanted = {topic.name(self._cluster): topic.partition_count(self._cluster) for topic in PUBLIC + INTERNAL}
        for topic in described:
            name, error, partitions = topic["topic"], topic["error_code"], topic["partitions"]
            if error == UnknownTopicOrPartitionError.errno or (not error and len(partitions) < wanted[name]):
                return Trouble("topics", f"the topic {name} has been deleted", True)
            if error:
                return Trouble("topics", f"Kafka cannot describe the topic {name}: {in_words(for_code(error)())}")
            if offline := sorted(partition["partition"] for partition in partitions if partition["leader"] < 0):
                return Trouble("topics", f"partitions {offline} of {name} have no leader")
        return None
