"""The relevance agent: answers each event with a list, learns from rewards, and publishes snapshots."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from faust import StreamT

from ..models import rows
from ..schemas.internal import Positives, Rewards, Snapshot, unpack
from ..streams.topics import BATCH, POSITIVES, RECOMMENDATIONS, REWARDS
from .metrics.arms import arms_of
from .runtime.adapter import App, Fetch, RecordBatch
from .runtime.assignment import Assignment
from .runtime.home import Handoff, Home
from .runtime.quarantine import blaming
from .runtime.worker import Worker

LEAST_FOR_THREADS = 32  # events; waking threads costs as much as answering a few


class Answered(NamedTuple):
    handoff: Handoff
    lists: list[tuple[bytes, bytes]]
    positives: Positives
    snapshots: list[Snapshot]


@dataclass
class Work:
    """What waits for one home."""

    home: Home
    rewards: RecordBatch = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)

    @property
    def events(self) -> int:
        return sum([len(handoff.actions.events) for handoff in self.handoffs])

    def __call__(self) -> list[Answered]:
        """It changes nothing of the worker but the home's relevance, so it may run on a thread."""
        if self.rewards:
            parts = [unpack(record.value or b"", Rewards).rows for record in self.rewards]
            self.home.relevance.reward(Rewards(self.home.number, rows.joined(parts)))
        return [answer(handoff) for handoff in self.handoffs]


def declare(app: App, worker: Worker) -> None:
    @app.agent(app.raw_topic(REWARDS))
    async def relevance(stream: StreamT[Any]) -> None:
        """Actions come from sessions in process: a topic between an event and its answer would add delay."""
        async for assignment, waiting in worker.with_handoffs(stream):
            with assignment.guard():
                works = sorted(by_home(assignment, waiting), key=lambda work: -work.events)
                if worker.shared.independent and sum([work.events for work in works]) >= LEAST_FOR_THREADS:
                    results = await worker.services.threads.run(works)
                else:
                    results = [work() for work in works]
                for answered in chain.from_iterable(results):
                    send(answered)

    worker.duties.append(publish_snapshots)


def by_home(assignment: Assignment, waiting: list[Handoff | Fetch]) -> Iterable[Work]:
    works: dict[Home, Work] = {}
    for each in waiting:
        if isinstance(each, Handoff):
            works.setdefault(each.home, Work(each.home)).handoffs.append(each)
        else:
            for home, records in assignment.unapplied(each):
                works.setdefault(home, Work(home)).rewards.extend(records)
    return works.values()


def answer(handoff: Handoff) -> Answered:
    with blaming(handoff.records):
        answers, positives, snapshots = handoff.home.relevance.step(handoff.actions)
        keys = (event.listener.encode() for event in answers.events)
        lists = list(zip(keys, answers.as_json(), strict=True)) if handoff.answer else []
    positives.arms = arms_of(handoff.actions, time.time() if handoff.answer else None)
    return Answered(handoff, lists, positives, snapshots)


def send(answered: Answered) -> None:
    handoff, lists, positives, snapshots = answered
    home, events = handoff.home, handoff.actions.events
    home.send(RECOMMENDATIONS, lists)
    home.publish(BATCH, snapshots)
    home.publish(POSITIVES, [positives], handoff.through)
    home.track_names.keep(positives.tracks)
    home.meter.answered(home.number, handoff.sent_ms, len(lists), events[-1].listener if events else None)


async def publish_snapshots(assignment: Assignment) -> None:
    """Events bring the snapshots about. On a quiet stream, whose batch runs go by wall time, this does."""
    while True:
        await asyncio.sleep(assignment.services.settings.batches.batch_hours * 3600 / 2)
        assignment.services.threads.settle()
        for home in assignment.homes.values():
            home.publish(BATCH, home.relevance.snapshots())
