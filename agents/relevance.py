"""The relevance agent: answers each event with a list, learns from rewards, and publishes snapshots."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from faust import StreamT

from ..models import rows
from ..schemas.internal import Positives, Rewards, Snapshot, unpack
from ..streams.topics import BATCH, POSITIVES, RECOMMENDATIONS, REWARDS
from .runtime.adapter import App, Fetch, RecordBatch
from .runtime.assignment import Assignment
from .runtime.home import Handoff, Home
from .runtime.worker import Worker

FEW_ANSWERS = 4  # compressing so few would save little, and delay them
MAX_THREADS = 4  # a quarter of the work holds the interpreter's lock
LEAST_FOR_THREADS = 32  # events; waking threads costs as much as answering a few

_encode = msgspec.json.Encoder().encode


class Answered(NamedTuple):
    handoff: Handoff
    lists: list[tuple[bytes, bytes]]
    positives: Positives
    snapshots: list[Snapshot]


@dataclass
class Turn:
    """What waits for one home."""

    home: Home
    rewards: RecordBatch = field(default_factory=list)
    handoffs: list[Handoff] = field(default_factory=list)

    @property
    def events(self) -> int:
        return sum(len(handoff.actions.events) for handoff in self.handoffs)

    def take(self) -> list[Answered]:
        """It touches nothing of the worker but the home's relevance, so homes can take their turns side by side."""
        if self.rewards:
            parts = [unpack(record.value or b"", Rewards).rows for record in self.rewards]
            self.home.relevance.reward(Rewards(self.home.number, rows.joined(parts)))
        return [answer(handoff) for handoff in self.handoffs]


def declare(app: App, worker: Worker) -> None:
    cores = min(os.cpu_count() or 1, MAX_THREADS) if worker.shared.independent else 1
    threads = ThreadPoolExecutor(cores, "relevance") if cores > 1 else None

    @app.agent(app.raw_topic(REWARDS))
    async def relevance(stream: StreamT[Any]) -> None:
        """Actions come from sessions in process: a topic between an event and its answer would add delay."""
        async for assignment, waiting in worker.with_handoffs(stream):
            with assignment.guard():
                for answered in take_turns(turns_of(assignment, waiting), threads):
                    send(answered)

    worker.duties.append(publish_snapshots)


def turns_of(assignment: Assignment, waiting: list[Handoff | Fetch]) -> list[Turn]:
    turns: dict[Home, Turn] = {}
    for work in waiting:
        if isinstance(work, Handoff):
            turns.setdefault(work.home, Turn(work.home)).handoffs.append(work)
        else:
            for home, records in assignment.unapplied(work):
                turns.setdefault(home, Turn(home)).rewards.extend(records)
    return list(turns.values())


def take_turns(turns: list[Turn], threads: ThreadPoolExecutor | None) -> list[Answered]:
    """The event loop stands still until all threads are done, so that nothing changes the catalogue under them."""
    if threads and len(turns) > 1 and sum(turn.events for turn in turns) >= LEAST_FOR_THREADS:
        running = [threads.submit(turn.take) for turn in sorted(turns, key=lambda turn: -turn.events)]
        wait(running)
        return [answered for each in running for answered in each.result()]
    return [answered for turn in turns for answered in turn.take()]


def answer(handoff: Handoff) -> Answered:
    answers, positives, snapshots = handoff.home.relevance.step(handoff.actions)
    lists = [(each.listener.encode(), _encode(each)) for each in answers.recommendations()] if handoff.answer else []
    return Answered(handoff, lists, positives, snapshots)


def send(answered: Answered) -> None:
    handoff, lists, positives, snapshots = answered
    home, events = handoff.home, handoff.actions.events
    home.send(RECOMMENDATIONS, lists, compress=len(lists) > FEW_ANSWERS)
    home.publish(BATCH, snapshots)
    home.publish(POSITIVES, [positives], handoff.through)
    home.track_names.keep(positives.tracks)
    home.meter.answered(home.number, handoff.sent_ms, len(lists), events[-1].listener if events else None)


async def publish_snapshots(assignment: Assignment) -> None:
    """Events bring the snapshots about. On a quiet stream, whose batch runs go by wall time, this does."""
    while True:
        await asyncio.sleep(assignment.services.settings.batches.batch_hours * 3600 / 2)
        for home in assignment.homes.values():
            home.publish(BATCH, home.relevance.snapshots())
