"""The relevance agent: answers each event with a list, learns from rewards, and publishes snapshots."""

import asyncio
from typing import Any

import msgspec
from faust import StreamT

from ..models import rows
from ..schemas.internal import Rewards, unpack
from ..streams.topics import BATCH, POSITIVES, RECOMMENDATIONS, REWARDS
from .runtime.adapter import App, RecordBatch
from .runtime.assignment import Assignment
from .runtime.home import Handoff, Home
from .runtime.worker import Worker

FEW_ANSWERS = 4  # compressing so few would save little, and delay them

_encode = msgspec.json.Encoder().encode


def declare(app: App, worker: Worker) -> None:
    @app.agent(app.raw_topic(REWARDS))
    async def relevance(stream: StreamT[Any]) -> None:
        """Actions come from sessions in process: a topic between an event and its answer would add delay."""
        async for assignment, work in worker.with_handoffs(stream):
            with assignment.guard():
                if isinstance(work, Handoff):
                    answer(work)
                else:
                    for home, records in assignment.unapplied(work):
                        reward(home, records)

    worker.duties.append(publish_snapshots)


def answer(handoff: Handoff) -> None:
    home, actions = handoff.home, handoff.actions
    answers, positives, snapshots = home.relevance.step(actions)
    lists = [(each.listener.encode(), _encode(each)) for each in answers.recommendations()] if handoff.answer else []
    home.send(RECOMMENDATIONS, lists, compress=len(lists) > FEW_ANSWERS)
    home.publish(BATCH, snapshots)
    home.publish(POSITIVES, [positives], handoff.through)
    home.track_names.keep(positives.tracks)
    home.meter.answered(
        home.number, handoff.sent_ms, len(lists), actions.events[-1].listener if actions.events else None
    )


def reward(home: Home, records: RecordBatch) -> None:
    parts = [unpack(record.value or b"", Rewards).rows for record in records]
    home.relevance.reward(Rewards(home.number, rows.joined(parts)))


async def publish_snapshots(assignment: Assignment) -> None:
    """Events bring the snapshots about. On a quiet stream, whose batch runs go by wall time, this does."""
    while True:
        await asyncio.sleep(assignment.services.settings.batches.batch_hours * 3600 / 2)
        for home in assignment.homes.values():
            home.publish(BATCH, home.relevance.snapshots())
