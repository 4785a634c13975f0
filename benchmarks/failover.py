"""How long a killed worker's partitions go unanswered, with a standby copy and without.

uv run python benchmarks/failover.py [--listeners N]

Two workers hold the listeners. One is killed, events go to every partition, and the last answer is timed.
"""

import argparse
import asyncio
import json
import os
import signal
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from urllib.request import urlopen

import msgspec
from failover_listeners import multiply, name
from pipeline import MB, SKIPWISE, alive, running, serving_worker
from pipeline_memory import START, simulated
from pipeline_probe import cpu_seconds, load

from skipwise.cli.terminal import columns
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.wire import Event
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import Broker, free_port
from skipwise.streams.connection import consumer, producer
from skipwise.streams.lag import LagMonitor
from skipwise.streams.records import whole_topic
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, ensure_topics

ORIGINALS, EVENTS_EACH = 2000, 2  # the listeners whom a worker really hears; the others are copies
ASKED = 200


class Worker:
    def __init__(self, stack: ExitStack, cluster: Cluster, folder: Path, standbys: int) -> None:
        self.port = free_port()
        flags = ["--data-dir", folder, "--web-port", self.port, "--standbys", standbys, "--keep-seconds", 0]
        command = [SKIPWISE, "worker", *map(str, flags)]
        self.child = stack.enter_context(running(command, cluster, folder.with_suffix(".log")))

    def get(self, path: str) -> str:
        with urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30) as page:
            return page.read().decode()

    def metric(self, metric: str) -> float | None:
        alive(self.child)
        try:
            return float(self.get("/metrics").partition(f"\nskipwise_{metric} ")[2].split()[0])
        except OSError:
            return None


def wait(condition: Callable[[], bool]) -> None:
    """For a condition to hold three times in a row, since a standby's lag is known only once it has read."""
    held = 0
    while (held := held + 1 if condition() else 0) < 3:
        time.sleep(1)


def fill(cluster: Cluster, folder: Path, listeners: int) -> None:
    ensure_topics(cluster)
    asyncio.run(load(cluster, simulated(ORIGINALS, ORIGINALS * EVENTS_EACH)))
    with serving_worker(cluster, folder) as worker, LagMonitor(cluster) as monitor:
        wait(lambda: alive(worker) or monitor.read().total == 0)
    asyncio.run(multiply(cluster, ORIGINALS, listeners))


def seconds_to_answer(cluster: Cluster, victim: Worker, asked: list[str]) -> float:
    at = START + timedelta(0, ORIGINALS * EVENTS_EACH)
    events = [Event(uuid.uuid4().hex, listener, "t-1", "play", at) for listener in asked]
    with consumer(cluster, fetch_max_wait_ms=20) as reader, producer(cluster) as writer:
        spans = whole_topic(reader, RECOMMENDATIONS.name(cluster))
        reader.assign(list(spans))
        for partition, (_, end) in spans.items():
            reader.seek(partition, end)
        killed = time.monotonic()
        os.kill(victim.child.pid, signal.SIGKILL)
        for event in events:
            writer.send(EVENTS.name(cluster), msgspec.json.encode(event), event.listener.encode())
        waiting = {event.id for event in events}
        while waiting:
            waiting -= {json.loads(each.value)["after"] for records in reader.poll(50).values() for each in records}
        return time.monotonic() - killed


def fail_over(cluster: Cluster, folder: Path, listeners: int, standbys: int) -> list[object]:
    asked = [name(number) for number in range(listeners - ASKED, listeners)]
    with ExitStack() as stack:
        survivor, victim = workers = [Worker(stack, cluster, folder / role, standbys) for role in ("worker", "victim")]
        monitor, half = stack.enter_context(LagMonitor(cluster)), cluster.partitions / 2
        settled = {"partitions": half, "standby_partitions": half * standbys, "standby_lag": 0}
        wait(lambda: all(worker.metric(metric) == value for worker in workers for metric, value in settled.items()))
        wait(lambda: monitor.read().total == 0 and survivor.metric("standby_lag") == 0)
        records, used = survivor.metric("recovered_records_total") or 0, cpu_seconds(survivor.child.pid)
        seconds = seconds_to_answer(cluster, victim, asked)
        used = cpu_seconds(survivor.child.pid) - used
        records = (survivor.metric("recovered_records_total") or 0) - records
        for listener in asked[:20]:
            if len(json.loads(survivor.get(f"/v1/listeners/{listener}/session"))["steps"]) < 2:
                raise RuntimeError(f"{listener} was answered without their history")
    return [standbys, round(seconds, 1), round(seconds - Hosting().session_timeout, 1), round(used, 1), round(records)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--listeners", type=int, default=1_000_000)
    parser.add_argument("--standbys", type=int, nargs="+", choices=(0, 1), default=(1, 0), help="one kill for each")
    parser.add_argument("--brokers", help="instead of an embedded broker")
    args = parser.parse_args()
    if args.listeners < ORIGINALS:
        parser.error(f"needs at least {ORIGINALS} listeners")
    rows: list[list[object]] = [["STANDBYS", "SECONDS", "AFTER THE SESSION TIMEOUT", "CPU SECONDS", "RECORDS READ"]]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = args.brokers or stack.enter_context(Broker(folder / "broker")).address
        cluster = Cluster(brokers=brokers, prefix=f"bench-{uuid.uuid4().hex[:8]}.")
        fill(cluster, folder, args.listeners)
        for standbys in args.standbys:
            print(f"Measuring with {standbys} standbys", file=sys.stderr)
            rows.append(fail_over(cluster, folder, args.listeners, standbys))
        disk = sum(path.stat().st_size for path in (folder / "worker").rglob("*.sqlite*"))
    print(columns(rows))
    print(f"{args.listeners:,} listeners, in {disk // MB:,} MB of tables")


if __name__ == "__main__":
    main()
