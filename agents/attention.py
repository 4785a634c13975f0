"""The attention agent: turns each finished play into a weight for relevance, and into counts for batch."""

from typing import Any

from faust import StreamT

from ..schemas.internal import Positives, unpack
from ..streams.topics import BATCH, POSITIVES, REWARDS
from .runtime.adapter import App, RecordBatch
from .runtime.home import Home, through
from .runtime.worker import Worker


def declare(app: App, worker: Worker) -> None:
    @app.agent(app.raw_topic(POSITIVES))
    async def attention(stream: StreamT[Any]) -> None:
        async for assignment, fetch in worker.fetches(stream):
            with assignment.failing():
                for home, records in assignment.unapplied(fetch):
                    weigh(home, records)


def weigh(home: Home, records: RecordBatch) -> None:
    for record in records:
        positives = unpack(record.value or b"", Positives)
        rewards, counts = home.attention.step(positives)
        home.watermark = max(home.watermark, through(record))
        home.publish(REWARDS, [rewards] if len(rewards.rows) else [])
        home.publish(BATCH, [counts], home.watermark)
        home.meter.rewarded(rewards, positives.arms)
