"""The routes for operators: probes, metrics and the dashboard's figures."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import numpy as np
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ...schemas.web import Arm, Comparison, GroupLag, Health, ModelSummary, Overview, PartitionLag, Question
from ...schemas.worker import Entry
from ...streams.lag import Lag
from ...streams.topics import EVENTS
from ..metrics.arms import COLUMNS, compared
from ..metrics.meter import all_sums
from ..runtime.worker import Worker
from .backlog import Backlog
from .guards import Guards, Refused
from .history import History, all_time
from .peers import Peers
from .prometheus import metrics_page
from .routing import Route

MODELS_SHOWN = 30


class Status:
    def __init__(self, worker: Worker, peers: Peers, guards: Guards) -> None:
        self._worker, self._peers, self._guards = worker, peers, guards
        self._backlog = Backlog(worker.cluster, peers.progressed)
        self._history = History()

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/healthz", self.health, Health, private=False),
            Route("GET", "/readyz", self.readiness, Health, private=False),
            Route("GET", "/metrics", self.metrics, str, errors=(), scraped=True),
            Route("GET", "/v1/overview", self.overview, Overview, errors=()),
        ]

    def sample(self) -> None:
        self._history.note(time.monotonic(), self._latency(), self._sums())

    async def health(self) -> Health:
        """Fails, with the reason, when only a restart can help."""
        if (trouble := self._worker.trouble()) and trouble.needs_restart:
            raise Refused(503, trouble.message)
        return Health("ok")

    async def readiness(self) -> Health:
        """Fails, with the reason, while the worker cannot serve."""
        if trouble := self._worker.trouble():
            raise Refused(503, trouble.message)
        return Health("ok")

    async def metrics(self) -> web.Response:
        """Metrics for Prometheus."""
        reading = await self._backlog.read(seconds=3)
        page = metrics_page(self._worker, self._guards.statuses, self._arms()[0], reading.lag)
        return web.Response(body=page, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def overview(self) -> Overview:
        """The whole pipeline's figures, with the results of each arm."""
        reading, listeners = await asyncio.gather(self._backlog.read(seconds=0.3), self._recent_listeners())
        worker, (arms, comparisons), trouble = self._worker, self._arms(), self._worker.trouble()
        outage = trouble.message if trouble and trouble.cause == "kafka" else reading.error
        lag = None if outage else reading.lag
        problems = dict.fromkeys([outage, trouble.message if trouble else "", *_lag_problems(lag)])
        heard = datetime.fromtimestamp(max(reading.taken, self._peers.heard), UTC)
        rows = [row for row in lag.partitions if row.topic == EVENTS.name(worker.cluster)] if lag else []
        return Overview(
            model=worker.shared.model,
            events=sum(totals.events for totals in self._peers.totals.values()),
            series=self._history.series(),
            lag=[PartitionLag(row.partition, row.lag, row.seconds, row.status) for row in rows] or None,
            models=[_summary(entry) for entry in list(worker.models.entries.values())[-MODELS_SHOWN:]],
            dead_letters=reading.dead_letters if lag else None,
            refusals=list(reading.refusals),
            arms=arms,
            difference=comparisons[0].difference if comparisons else None,
            listeners=listeners,
            group_lag=_group_lag(lag, worker.cluster.prefix) if lag else None,
            all_time=all_time(self._latency(), self._sums()),
            problems=[text for text in problems if text],
            stale_since=heard if outage else None,
            pinned=worker.shared.pinned.number if worker.shared.pinned else None,
            comparisons=comparisons,
            history=sum(totals.history for totals in self._peers.totals.values()),
        )

    async def _recent_listeners(self) -> list[str]:
        """This worker's own or, if it has none, as after a replay of one person's history, another worker's."""
        totals, own = self._peers.totals, list(reversed(self._worker.meter.listeners))
        if own or not totals:
            return own
        busiest = max(totals, key=lambda partition: totals[partition].latency.sum())
        with suppress(Refused, TimeoutError):
            reply = await asyncio.wait_for(self._peers.ask(Question("recent", ""), busiest), 1)
            return msgspec.json.decode(reply.body) if reply.status == 200 else []
        return []

    def _latency(self) -> np.ndarray:
        counts = (totals.latency for totals in self._peers.totals.values())
        return sum(counts, np.zeros_like(self._worker.meter.latency))

    def _sums(self) -> np.ndarray:
        return sum(map(all_sums, self._peers.totals.values()), np.zeros(len(COLUMNS)))

    def _arms(self) -> tuple[list[Arm], list[Comparison]]:
        return compared(*self._worker.meter.pooled(self._peers.totals))


def _summary(entry: Entry) -> ModelSummary:
    at, figures = datetime.fromtimestamp(entry.published / 1000, UTC), entry.figures
    attention = figures.get("attention"), figures.get("attention_error")
    return ModelSummary(entry.number, at, figures.get("movement", 0.0), entry.refused, *attention)


def _group_lag(lag: Lag, prefix: str) -> GroupLag:
    topics: Counter[str] = Counter()
    for row in lag.partitions:
        topics[row.topic.removeprefix(prefix)] += row.lag
    return GroupLag(lag.total, lag.status, dict(topics))


def _lag_problems(lag: Lag | None) -> Iterator[str]:
    for status, words in (("stopped", "no worker reads"), ("stalled", "the workers make no progress on")):
        if rows := [row for row in (lag.partitions if lag else ()) if row.status == status]:
            topics = ", ".join(dict.fromkeys(row.topic for row in rows))
            yield f"{words} {len(rows)} of the partitions of {topics}, with a lag of {sum(row.lag for row in rows):,}"
