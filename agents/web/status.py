"""The routes for operators: probes, metrics and the dashboard's figures."""

import time
from datetime import UTC, datetime

import numpy as np
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ...schemas.web import Arm, Health, ModelSummary, Overview, PartitionLag
from ...streams.topics import EVENTS
from ..metrics.arms import VERDICTS, difference, results
from ..metrics.page import metrics_page
from ..runtime.worker import Worker
from .backlog import Backlog
from .guards import Guards, Refused
from .history import History
from .peers import Peers
from .routing import Route

MODELS_SHOWN = 30


class Status:
    def __init__(self, worker: Worker, peers: Peers, guards: Guards) -> None:
        self._worker, self._peers, self._guards = worker, peers, guards
        self._backlog = Backlog(worker.cluster)
        self._history = History()

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/healthz", self.health, Health, errors=(), private=False),
            Route("GET", "/readyz", self.readiness, Health, private=False),
            Route("GET", "/metrics", self.metrics, str, errors=()),
            Route("GET", "/v1/overview", self.overview, Overview, errors=()),
        ]

    def sample(self) -> None:
        self._history.note(time.monotonic(), self._latency(), self._pooled().sum(axis=(0, 1)))

    async def health(self) -> Health:
        """The worker's process answers."""
        return Health("ok")

    async def readiness(self) -> Health:
        """The worker has joined the group and recovered its state."""
        if not self._worker.ready():
            raise Refused(503, "the worker is joining the group or recovering its state")
        return Health("ok")

    async def metrics(self) -> web.Response:
        """Metrics for Prometheus."""
        reading = await self._backlog.read(seconds=3)
        page = metrics_page(self._worker, self._guards.statuses, self._arms(self._pooled()), reading.lag)
        return web.Response(body=page, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def overview(self) -> Overview:
        """The whole pipeline's figures, with the results of each policy."""
        lag, dead_letters, refusals = await self._backlog.read(seconds=0.3)
        worker, pooled = self._worker, self._pooled()
        rows = [row for row in lag.partitions if row.topic == EVENTS.name(worker.cluster)] if lag else []
        return Overview(
            model=worker.shared.model,
            events=int(self._latency().sum()),
            series=self._history.series(),
            lag=[PartitionLag(row.partition, row.lag, row.seconds, row.status) for row in rows] or None,
            models=[
                ModelSummary(
                    e.number, datetime.fromtimestamp(e.published / 1000, UTC), e.figures.get("movement", 0.0), e.refused
                )
                for e in list(worker.models.entries.values())[-MODELS_SHOWN:]
            ],
            dead_letters=dead_letters,
            refusals=list(refusals),
            arms=self._arms(pooled),
            difference=difference(pooled[1], pooled[0]) if len(pooled) > 1 else None,
            listeners=list(reversed(worker.meter.listeners)),
        )

    def _latency(self) -> np.ndarray:
        counts = (totals.latency for totals in self._peers.totals.values())
        return sum(counts, np.zeros_like(self._worker.meter.latency))

    def _pooled(self) -> np.ndarray:
        return self._worker.meter.pooled(self._peers.totals)

    def _arms(self, pooled: np.ndarray) -> list[Arm]:
        named = zip(self._worker.meter.policies, pooled, strict=True)
        return [Arm(policy, int(sums[:, VERDICTS].sum()), results(sums)) for policy, sums in named]
