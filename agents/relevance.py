"""The relevance agent: answers each event with a list, learns from rewards, and publishes snapshots."""

import asyncio
from typing import Any

from faust import StreamT

from ..models import rows
from ..schemas.internal import Rewards, unpack
from ..streams.topics import BATCH, REWARDS
from .runtime.adapter import App
from .runtime.assignment import Assignment
from .runtime.worker import Worker

LEAST_FOR_THREADS = 32  # events; waking threads costs as much as answering a few
# Sending and reading a record cost much the same for one event as for hundreds. So positives wait for company, and the
# topics after them move only as often.
GATHER_SECONDS, GATHER_EVENTS = 0.5, 500


def declare(app: App, worker: Worker) -> None:
    @app.agent(app.raw_topic(REWARDS))
    async def relevance(stream: StreamT[Any]) -> None:
        async for assignment, fetch in worker.fetches(stream):
            async with assignment.step():
                for home, records in assignment.unapplied(fetch):
                    parts = [unpack(record.value or b"", Rewards).rows for record in records]
                    home.relevance.reward(Rewards(home.number, rows.joined(parts)))

    worker.background += [publish_positives, publish_snapshots]


async def answer(assignment: Assignment) -> None:
    """Sessions calls this within its step: a topic between an event and its answer would add delay."""
    services = assignment.services
    homes = sorted((home for home in assignment.homes.values() if home.unranked), key=lambda home: -home.waiting)
    if services.shared.independent and sum([home.waiting for home in homes]) >= LEAST_FOR_THREADS:
        for home, ranked in zip(homes, await services.guard.side_by_side([home.rank for home in homes]), strict=True):
            home.send_out(ranked)
    else:
        for home in homes:
            home.answer()
    if sum([home.gathered.events for home in assignment.homes.values()]) >= GATHER_EVENTS:
        _release(assignment)


async def publish_positives(assignment: Assignment) -> None:
    while True:
        await asyncio.sleep(GATHER_SECONDS)
        _release(assignment)


async def publish_snapshots(assignment: Assignment) -> None:
    """Events bring the snapshots about. On a quiet stream, whose batch runs go by wall time, this does."""
    while True:
        await asyncio.sleep(assignment.services.settings.batches.batch_hours * 3600 / 2)
        async with assignment.step():
            for home in assignment.homes.values():
                home.publish(BATCH, home.relevance.snapshots())


def _release(assignment: Assignment) -> None:
    for home in assignment.homes.values():
        home.release_positives()
