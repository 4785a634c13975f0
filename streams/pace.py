"""Holds a replay at most one model ahead of the workers, so that they learn what a live stream would teach."""

import math
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Self

import numpy as np
from kafka.errors import KafkaError

from ..models.clock import next_boundary
from ..schemas.cluster import Cluster
from ..schemas.settings import Batches
from .connection import admin
from .lag import committed_offsets, describe_group
from .model_store import ModelIndex
from .topics import EVENTS, MODELS, partition_counts

PATIENCE_SECONDS = 90.0
CHECK_SECONDS = 1.0
OUTAGE_SECONDS = 40.0  # as long as the producer retries, so that a replay outlasts a broker's restart


def horizon(times: np.ndarray, published: int, runs: int, batches: Batches) -> int:
    """How many events lie before the boundary that comes so many runs after the published one."""
    boundary = published
    for _ in range(runs):
        if (boundary := next_boundary(times, boundary, batches)) is None:
            return len(times)
    return int(np.searchsorted(times, boundary))


class Pace:
    """Lets through the events up to the second boundary after the latest model's.

    Those beyond the first move the clock past it, which starts its run; the rest are served while it trains. No wait
    is endless: with no workers there is none, and when workers neither read nor publish, the lead is widened.
    """

    def __init__(
        self,
        cluster: Cluster,
        times: np.ndarray,
        batches: Batches,
        notify: Callable[[str], None],
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._cluster = cluster
        self._times = times
        self._batches = batches
        self._notify = notify
        self._patience = patience
        self._runs = 2
        self._clients = AsyncExitStack()
        self._index: ModelIndex | None = None
        self._has_workers = True
        self._read = 0  # events that the workers have committed
        self._checked = -math.inf
        self._failing: float | None = None  # since when Kafka has not answered

    async def __aenter__(self) -> Self:
        self._admin = self._clients.enter_context(admin(self._cluster))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._clients.aclose()

    async def allowance(self, sent: int) -> int:
        """Waits until more may be sent, and returns how many events may have been sent in all."""
        progress, since, wait = None, time.monotonic(), 0.0
        while index := await self._workers_models():
            await index.refresh(wait)
            published = index.latest.boundary if index.latest else 0
            if (allowed := horizon(self._times, published, self._runs, self._batches)) > sent:
                return allowed
            if progress != (published, self._read):
                progress, since = (published, self._read), time.monotonic()
            elif time.monotonic() - since > self._patience:
                self._notify(
                    f"No model came in {self._patience:g} s, so the replay runs further ahead. "
                    "Give it the workers' --batch-hours and --batch-events."
                )
                self._runs, since = self._runs * 8, time.monotonic()
            wait = min(CHECK_SECONDS, self._patience)
        return len(self._times)

    async def _workers_models(self) -> ModelIndex | None:
        """None while no worker runs."""
        if time.monotonic() - self._checked >= CHECK_SECONDS:
            try:
                self._check_workers()
                self._failing = None
            except KafkaError:
                self._failing = self._failing or time.monotonic()
                if time.monotonic() - self._failing > OUTAGE_SECONDS:
                    raise
            self._checked = time.monotonic()
        if self._has_workers and not self._index:
            self._index = await self._clients.enter_async_context(ModelIndex(self._cluster))
        return self._index if self._has_workers else None

    def _check_workers(self) -> None:
        _, members = describe_group(self._admin, self._cluster.group)
        present = bool(members and partition_counts(self._admin, [MODELS.name(self._cluster)]))
        if self._has_workers and not present:
            self._notify("No worker is running, so the replay is not paced.")
        self._has_workers = present
        commits = committed_offsets(self._admin, self._cluster.group)
        self._read = sum(offset for key, offset in commits.items() if key.topic == EVENTS.name(self._cluster))
