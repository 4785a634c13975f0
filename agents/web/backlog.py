"""Lag and dead letters. They are read only while somebody looks, and on a thread, since kafka-python blocks."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple

from kafka.errors import KafkaError

from ...schemas.cluster import Cluster
from ...schemas.errors import SkipwiseError
from ...schemas.web import Refusal
from ...streams.connection import consumer
from ...streams.dead_letters import read_dead_letters
from ...streams.lag import MAX_SECONDS, Lag, LagMonitor, PartitionLag
from ...streams.records import whole_topic
from ...streams.topics import BATCH, DEAD_LETTERS

FRESH_SECONDS = 2
STALE_SECONDS = 10
SILENT_SECONDS = 8  # a reading that takes longer counts as failed
REFUSALS = 5

logger = logging.getLogger(__name__)


class Reading(NamedTuple):
    """`lag` is None until Kafka has answered, and when it has failed to: an old figure would hide the trouble."""

    lag: Lag | None = None
    dead_letters: int = 0
    refusals: tuple[Refusal, ...] = ()
    taken: float = 0.0  # the wall time of the last reading that succeeded
    error: str = ""


class Backlog:
    def __init__(self, cluster: Cluster, progressed: Mapping[int, float]) -> None:
        """`progressed` has, by home, when it was last heard to have done any work."""
        self._cluster, self._progressed = cluster, progressed
        self._clients = ExitStack()
        self._monitor: LagMonitor | None = None
        self._reading, self._read_at = Reading(), float("-inf")
        self._asked_at = float("-inf")
        self._refresh: asyncio.Future[None] | None = None

    async def read(self, seconds: float) -> Reading:
        """Waits at most so long for a fresh reading."""
        age = time.monotonic() - self._read_at
        if age > FRESH_SECONDS and (not self._refresh or self._refresh.done()):
            if age > STALE_SECONDS:
                self._reading = self._reading._replace(lag=None, error="")
            self._asked_at = time.monotonic()
            self._refresh = asyncio.ensure_future(asyncio.to_thread(self._take_reading))
        if self._refresh and not self._refresh.done():
            _, pending = await asyncio.wait([self._refresh], timeout=seconds)
            if pending and time.monotonic() - self._asked_at > SILENT_SECONDS:
                return self._reading._replace(lag=None, error=f"Kafka at {self._cluster.brokers} does not answer")
        return self._reading

    def _at_work(self, row: PartitionLag) -> bool:
        """A worker with a backlog can be slow to save, though it answers all the time."""
        homes = range(self._cluster.partitions)
        own = homes if row.topic == BATCH.name(self._cluster) else [row.partition % len(homes)]
        return any(time.time() - self._progressed.get(home, 0) < MAX_SECONDS for home in own)

    def _take_reading(self) -> None:
        try:
            if self._monitor is None:
                self._consumer = self._clients.enter_context(consumer(self._cluster))
                self._monitor = self._clients.enter_context(LagMonitor(self._cluster, at_work=self._at_work))
            count = sum(
                end - start for start, end in whole_topic(self._consumer, DEAD_LETTERS.name(self._cluster)).values()
            )
            refusals = self._reading.refusals
            if count != self._reading.dead_letters:
                letters = read_dead_letters(self._cluster, newest=REFUSALS)
                refusals = tuple(Refusal(it.topic, it.partition, it.offset, it.cause, it.at) for it in letters)
            self._reading = Reading(self._monitor.read(), count, refusals, time.time())
        except (SkipwiseError, KafkaError) as error:
            logger.warning("cannot read the lag: %s", error)
            words = f"Kafka at {self._cluster.brokers} does not give the lag: the worker's log says why"
            self._reading, self._monitor = self._reading._replace(lag=None, error=words), None
            self._clients.close()
        self._read_at = time.monotonic()
