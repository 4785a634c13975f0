"""What an event costs the single batch agent, in CPU time, when runs are as large as they get.

uv run python benchmarks/batch_agent.py LOG [--events N]

The other three steps run beforehand, in this process. Their records then go to a worker that has nothing else to do,
once for each size of record, as if the log were heard again. Each time makes one model.
"""

import argparse
import asyncio
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace
from pipeline import MB, alive, serving_worker

from skipwise.cli.terminal import columns
from skipwise.models.shared import Shared
from skipwise.models.steps.batch import MAX_INBOX
from skipwise.models.steps.loop import Loop
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.internal import CountDeltas, Snapshot, pack
from skipwise.schemas.settings import Batches, Settings
from skipwise.streams.broker import Broker
from skipwise.streams.logs import read_log
from skipwise.streams.model_store import ModelIndex
from skipwise.streams.outbox import Outbox, new_producer
from skipwise.streams.topics import BATCH, DAY_MS

# The first time, every track is new and the model is a whole one. A busy worker sends large records, an idle one small.
RECORD_EVENTS = (64, 64, 8)
IDLE_SECONDS = 15


def gathered(path: str, events: int) -> tuple[list[Snapshot], list[CountDeltas]]:
    """What the batch agent would be sent for the first events of a log, if no model came meanwhile."""
    loop, records = Loop(Settings(batches=Batches(batch_events=2**62))), []
    loop.batch.receive = records.append
    for batch in read_log(path).batches(20_000, events):
        loop.feed(batch)
    counts = [record for record in records if isinstance(record, CountDeltas) and len(record.rows)]
    counts[-1].rows["at"][-1] += 2 * DAY_MS  # past a boundary, so that the last event starts the run
    return [record for record in records if isinstance(record, Snapshot)], counts


def repeated(snapshots: list[Snapshot], counts: list[CountDeltas], turn: int, size: int) -> Iterator[object]:
    """The same records at later offsets and times, cut to at most `size` events."""
    times = np.concatenate([record.rows["at"] for record in counts])
    later, further = turn * int(np.ptp(times) + 1), turn * 2 * len(times)
    yield from (replace(snapshot, number=snapshot.number + further) for snapshot in snapshots)
    for record in counts:
        rows, tracks, sessions = record.rows.copy(), [] if turn else record.tracks, record.sessions
        rows["offset"] += further
        rows["at"] += later
        for start in range(0, len(rows), size):
            yield replace(record, rows=rows[start : start + size], tracks=tracks, sessions=sessions)
            tracks, sessions = [], sessions[:0].copy()


def cpu(worker: psutil.Process) -> np.ndarray:
    """Seconds so far, of the worker and of its training process."""
    times = worker.cpu_times()  # its third and fourth are of children that have ended
    return np.array([sum(times[:2]), sum(times[2:4]) + sum(sum(each.cpu_times()[:2]) for each in worker.children())])


async def idle_rate(worker: psutil.Process) -> np.ndarray:
    """Waits until the worker has no work left, and returns the share of a core that it uses even then."""
    while True:
        before = cpu(worker)
        await asyncio.sleep(IDLE_SECONDS)
        if (rate := (cpu(worker) - before) / IDLE_SECONDS)[1] == 0 and rate[0] < 0.1:
            return rate


async def measure(
    cluster: Cluster, folder: Path, snapshots: list[Snapshot], counts: list[CountDeltas]
) -> list[list[object]]:
    events, rows = sum(len(record.rows) for record in counts), []
    shared = Shared(Settings())  # stands for any other worker
    with serving_worker(cluster, folder, "--batch-events", str(events - 1)) as child:
        worker = psutil.Process(child.pid)
        async with new_producer(cluster) as producer, ModelIndex(cluster) as index:
            outbox = Outbox(producer)
            idle = await idle_rate(worker)
            for turn, size in enumerate(RECORD_EVENTS):
                values = [(None, pack(record)) for record in repeated(snapshots, counts, turn, size)]
                started, before = time.monotonic(), cpu(worker)
                outbox.put(BATCH.name(cluster), 0, values)
                await outbox.flush()
                while not index.chain(shared.latest):
                    alive(child)
                    await index.refresh(1)
                await idle_rate(worker)
                used = cpu(worker) - before - idle * (time.monotonic() - started)
                [entry] = index.chain(shared.latest)
                taking = time.process_time()
                shared.take_up(model := await index.read(entry))
                taking = time.process_time() - taking
                each = (round(seconds / events * 1e6, 1) for seconds in (*used, taking))
                rows.append([len(model.counts), size, len(pack(model)) // MB, *each])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", metavar="LOG")
    parser.add_argument("--events", type=int, default=MAX_INBOX)
    parser.add_argument("--brokers", help="instead of an embedded broker")
    args = parser.parse_args()
    records = gathered(args.log, args.events)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = args.brokers or stack.enter_context(Broker(folder / "broker")).address
        rows = asyncio.run(measure(Cluster(brokers, f"bench-{uuid.uuid4().hex[:8]}."), folder, *records))
    print(columns([["EVENTS", "IN A RECORD", "MODEL MB", "ITS WORKER", "TRAINING", "ANY OTHER WORKER"], *rows]))
    print("The last three are µs of CPU an event.")


if __name__ == "__main__":
    main()
