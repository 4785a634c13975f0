"""The attention agent: turns each finished play into a weight for relevance, and into counts for batch."""

from collections.abc import Iterable, Iterator
from typing import Any

from faust import StreamT

from ..models import rows
from ..schemas.internal import Positives, unpack
from ..streams.topics import BATCH, POSITIVES, REWARDS
from .runtime.adapter import MAX_RECORDS, App, RecordBatch
from .runtime.home import Home, through
from .runtime.worker import Worker

BASKET_ROWS = 16  # that take about as much room in a record as an event


def declare(app: App, worker: Worker) -> None:
    @app.agent(app.raw_topic(POSITIVES))
    async def attention(stream: StreamT[Any]) -> None:
        async for assignment, fetch in worker.fetches(stream):
            with assignment.guard():
                for home, records in assignment.unapplied(fetch):
                    weigh(home, records)


def weigh(home: Home, records: RecordBatch) -> None:
    deltas = []
    for positives in joined_positives(unpack(record.value or b"", Positives) for record in records):
        rewards, counts = home.attention.step(positives)
        home.publish(REWARDS, [rewards] if len(rewards.rows) else [])
        home.meter.rewarded(rewards, positives.arms)
        deltas.append(counts)
    home.weighed = max(home.weighed, *map(through, records))
    home.publish(BATCH, deltas[:-1])
    home.publish(BATCH, deltas[-1:], home.weighed)


def joined_positives(parts: Iterable[Positives]) -> Iterator[Positives]:
    """A step costs much the same for one row as for twenty, so records are joined. But the core looks for repeats
    only at the start of a step, and erases only at its end, so a step ends before the one and after the other."""
    held: list[Positives] = []
    newest, count, erasing = -1, 0, False
    for part in parts:
        offsets = part.rows["offset"][part.rows["kind"] != rows.END]
        if held and (erasing or count > MAX_RECORDS or (len(offsets) and offsets[0] <= newest)):
            yield _join(held)
            held, newest, count = [], -1, 0
        held.append(part)
        newest, count = offsets[-1] if len(offsets) else newest, count + len(part.rows)
        count += len(part.baskets) // BASKET_ROWS
        erasing = len(part.rows) > 0 and part.rows["kind"][-1] == rows.FORGET
    if held:
        yield _join(held)


def _join(parts: list[Positives]) -> Positives:
    tracks = [track for part in parts for track in part.tracks]
    baskets = rows.joined([part.baskets for part in parts if len(part.baskets)] or [parts[0].baskets])
    arms = {offset: arm for part in parts for offset, arm in part.arms.items()}
    return Positives(parts[0].partition, rows.joined([part.rows for part in parts]), tracks, baskets, arms)
