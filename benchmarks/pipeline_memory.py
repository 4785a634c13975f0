"""A worker's memory as ever more listeners come and go, or as one listener floods it.

uv run python benchmarks/pipeline_memory.py [--listeners N] [--events N]
"""

import argparse
import asyncio
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from pipeline import MB, alive, serving_worker
from pipeline_probe import load, watch

from skipwise.cli.terminal import columns
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.wire import Event
from skipwise.streams.broker import Broker
from skipwise.streams.topics import ensure_topics

START = datetime(2010, 1, 1, tzinfo=UTC)
ACTIVE = 2000
TRACKS = 20_000


def simulated(listeners: int, events: int) -> Iterator[list[Event]]:
    """Listeners come in waves of ACTIVE, play a few popular tracks, and never return."""
    random, active = np.random.default_rng(0), min(ACTIVE, listeners)
    for start in range(0, events, 5000):
        numbers = np.arange(start, min(start + 5000, events))
        who = numbers * listeners // events // active * active + numbers % active
        drawn = numbers, who, random.zipf(1.2, len(numbers)) % TRACKS, random.random(len(numbers)) < 0.2
        yield [
            Event(f"e-{n}", f"listener-{one}", f"t-{track}", "skip" if skip else "play", START + timedelta(0, n))
            for n, one, track, skip in zip(*(column.tolist() for column in drawn), strict=True)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--listeners", type=int, default=1_000_000)
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--brokers", help="instead of an embedded broker")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = args.brokers or stack.enter_context(Broker(folder / "broker")).address
        cluster = Cluster(brokers=brokers, prefix=f"bench-{uuid.uuid4().hex[:8]}.")
        ensure_topics(cluster)
        asyncio.run(load(cluster, simulated(args.listeners, args.events)))
        with serving_worker(cluster, folder) as worker:
            progress = watch(cluster, worker.pid, args.events, lambda: alive(worker))
        disk = sum(path.stat().st_size for path in (folder / "worker").rglob("*.sqlite*"))
    rows: list[list[object]] = [["EVENTS", "LISTENERS", "PEAK MB", "EVENTS/S"]]
    for tenth in range(1, 11):
        events = args.events * tenth // 10
        samples = zip(progress.answers, progress.memory, strict=True)
        peak = max((used for answers, used in samples if answers <= events), default=0)
        rate = round(progress.rate((tenth - 1) / 10, tenth / 10))
        rows.append([events, max(args.listeners * tenth // 10, 1), peak // MB, rate])
    print(columns(rows))
    print(f"{progress.cpu_per_event * 1e6:.0f} µs of CPU an event; {disk // MB} MB of tables on disk")


if __name__ == "__main__":
    main()
