"""One Skipwise worker beside programs that do nothing: a stock Faust agent, the same on our fast path, Quix Streams.

    uv run python benchmarks/pipeline.py LOG [--limit N] [--policy NAME] [--only skipwise,stock,limit,quix]

Throughput is counted in the recommendations topic. Skipwise gets a paced `skipwise replay`, and shares the machine
with it; the others find all their events waiting. Each then gets the log's next events at 500 a second. Last, the
worker is asked over HTTP for those listeners' next tracks, and so is an aiohttp route that returns a fixed list.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import uvloop
from pipeline_http import requests_per_second
from pipeline_peers import reply
from pipeline_probe import Progress, cpu_seconds, delays, load, machine_seconds, watch

from skipwise.cli.options import as_environment
from skipwise.cli.terminal import columns
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.wire import Event
from skipwise.streams.broker import Broker, free_port
from skipwise.streams.child import Child
from skipwise.streams.logs import Log, read_log
from skipwise.streams.model_store import list_models
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, ensure_topics

SKIPWISE = str(Path(sys.executable).with_name("skipwise"))
PEER_EVENTS = {"stock": 60_000, "limit": 600_000, "quix": 200_000}
RATE = 500
HTTP_SECONDS = 8
COMPARED = ("events_per_second", "cpu_us_per_live_event", "median_ms", "p99_ms")
MB = 2**20


@contextmanager
def running(command: list[str], cluster: Cluster, log: Path) -> Iterator[Child]:
    child = Child(command, log, os.environ | as_environment(cluster))
    try:
        yield child
    finally:
        child.stop(5)


def alive(child: Child, may_finish: bool = False) -> None:
    if not child.running and (child.wait() or not may_finish):
        raise RuntimeError(f"a process ended:\n{child.output()}")


@contextmanager
def serving_worker(cluster: Cluster, folder: Path, *flags: str) -> Iterator[Child]:
    command = [SKIPWISE, "worker", "--data-dir", str(folder / "worker"), *flags]
    with running(command, cluster, folder / "worker.log") as worker:
        while "serving partitions" not in worker.output():
            alive(worker)
            time.sleep(0.2)
        yield worker


def at_full_rate(progress: Progress) -> dict[str, Any]:
    return {
        "events": progress.answers[-1],
        "events_per_second": round(progress.rate()),
        "by_tenth": [round(progress.rate(n / 10, (n + 1) / 10)) for n in range(10)],
        "cpu_us_per_event": round(progress.cpu_per_event * 1e6, 1),
        "memory_mb": max(progress.memory) // MB,
        "children_memory_mb": max(progress.children_memory) // MB,
    }


def at_live_rate(cluster: Cluster, pid: int, live: list[Event]) -> dict[str, Any]:
    time.sleep(3)
    used, by_all = cpu_seconds(pid), machine_seconds()
    due, waits = uvloop.run(delays(cluster, live, RATE))
    used, by_all = cpu_seconds(pid) - used, machine_seconds() - by_all
    figures = {"cpu_us_per_live_event": round(used / len(live) * 1e6)} | quantiles(waits)
    figures["machine_us_per_live_event"] = round(by_all / len(live) * 1e6)
    if models := list_models(cluster)[0]:
        ends = np.array([entry.published / 1000 for entry in models if entry.published / 1000 > due[0]])
        training = (np.abs(due[:, None] - ends) < 0.5).any(axis=1)  # training, publishing and taking up
        figures |= {"models": models[-1].number, "models_during_latency": len(ends)}
        figures |= quantiles(waits[training], "_around_models") if training.any() else {}
    return figures


def quantiles(waits: np.ndarray, suffix: str = "") -> dict[str, float]:
    median, p99 = (np.quantile(waits, [0.5, 0.99]) * 1000).round(1).tolist()
    return {f"median_ms{suffix}": median, f"p99_ms{suffix}": p99}


def over_http(cluster: Cluster, folder: Path, port: int, live: list[Event]) -> dict[str, Any]:
    listeners, peer_port = list(dict.fromkeys(event.listener for event in live)), free_port()
    with running([sys.executable, beside("pipeline_http.py"), str(peer_port)], cluster, folder / "http.log") as peer:
        ours = requests_per_second(port, listeners, HTTP_SECONDS)
        alive(peer)
        fixed = requests_per_second(peer_port, listeners, HTTP_SECONDS)
    return {"next_per_second": round(ours), "fixed_route_per_second": round(fixed), "  ratio": round(ours / fixed, 2)}


def beside(name: str) -> str:
    return str(Path(__file__).with_name(name))


def peer_command(kind: str, cluster: Cluster, data_dir: str) -> list[str]:
    if kind != "quix":
        return [sys.executable, beside("pipeline_peers.py"), kind, cluster.brokers, cluster.prefix, data_dir]
    uv, script = os.environ.get("UV", "uv"), beside("pipeline_quix.py")
    subprocess.run([uv, "sync", "--quiet", "--python", sys.executable, "--script", script], check=True)
    python = subprocess.check_output([uv, "python", "find", "--script", script], text=True).strip()
    topics = [topic.name(cluster) for topic in (EVENTS, RECOMMENDATIONS)]
    return [python, script, cluster.brokers, *topics, data_dir, json.dumps(reply({"id": "", "listener": ""}))]


def measure_peer(kind: str, cluster: Cluster, folder: Path, log: Log, count: int, live: list[Event]) -> dict[str, Any]:
    count = min(count, PEER_EVENTS[kind])
    asyncio.run(load(cluster, log.batches(5000, count)))
    with running(peer_command(kind, cluster, str(folder / kind)), cluster, folder / f"{kind}.log") as peer:
        progress = watch(cluster, peer.pid, count, lambda: alive(peer))
        return at_full_rate(progress) | at_live_rate(cluster, peer.pid, live)


def measure_skipwise(
    args: argparse.Namespace, cluster: Cluster, folder: Path, count: int, live: list[Event]
) -> dict[str, Any]:
    flags = "--policy", args.policy, "--web-port", str(port := free_port()), "--web-rate", "100000"
    with serving_worker(cluster, folder, *flags) as worker:
        with running([SKIPWISE, "replay", args.log, "--limit", str(count)], cluster, folder / "replay.log") as replay:
            progress = watch(cluster, worker.pid, count, lambda: alive(worker) or alive(replay, may_finish=True))
        return at_full_rate(progress) | at_live_rate(cluster, worker.pid, live) | over_http(cluster, folder, port, live)


def table(results: dict[str, dict[str, Any]]) -> str:
    stock = results.get("stock", {})
    rows: list[list[object]] = [["", *results]]
    for name in max(results.values(), key=len):
        if name != "by_tenth":
            rows.append([name, *(result.get(name) for result in results.values())])
        if stock and (theirs := name.removesuffix("_around_models")) in COMPARED:
            ratios = (f"{result[name] / stock[theirs]:.2f}" if name in result else None for result in results.values())
            rows.append(["  times stock", *ratios])
    return "\n".join([columns(rows), *(f"{kind}, by tenth: {result['by_tenth']}" for kind, result in results.items())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", metavar="LOG")
    parser.add_argument("--limit", type=int, help="events to replay (all but those kept for the latency)")
    parser.add_argument("--policy", default="skipwise")
    parser.add_argument("--only", default="skipwise,stock,limit,quix", help="in this order")
    parser.add_argument("--seconds", type=int, default=60, help="of each latency measurement")
    parser.add_argument("--brokers", help="instead of an embedded broker")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    log = read_log(args.log)
    count = min(args.limit or len(log.events), len(log.events) - RATE * args.seconds)
    if count < 10_000:
        parser.error("too few events: give a longer log, a higher --limit or fewer --seconds")
    live = next(replace(log, events=log.events[count:]).batches(RATE * args.seconds))
    log = replace(log, events=log.events[: max(PEER_EVENTS.values())].clone())
    results = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = args.brokers or stack.enter_context(Broker(folder / "broker")).address
        for kind in args.only.split(","):
            print(f"Measuring {kind}", file=sys.stderr)
            cluster = Cluster(brokers=brokers, prefix=f"bench-{uuid.uuid4().hex[:8]}.")
            ensure_topics(cluster)
            if kind == "skipwise":
                results[kind] = measure_skipwise(args, cluster, folder, count, live)
            else:
                results[kind] = measure_peer(kind, cluster, folder, log, count, live)
    print(json.dumps(results) if args.json else table(results))


if __name__ == "__main__":
    main()
