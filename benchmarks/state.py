"""`learn` beside a paced replay, and the lists after `restore` beside those of the loaded library.

    uv run python benchmarks/state.py LOG [--limit N] [--partitions 3,16] [--no-replay]

Both times include reading the log. That of `learn` includes its start and writing the state; that of the replay runs
from its start, with a worker that is already serving, until the worker has committed all its input.
"""

import argparse
import asyncio
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl
from pipeline import SKIPWISE, alive, serving_worker
from pipeline_probe import cpu_seconds, load

from skipwise import Event, Recommender
from skipwise.cli.options import as_environment
from skipwise.cli.terminal import columns
from skipwise.schemas.cluster import Cluster
from skipwise.streams.audit import audit
from skipwise.streams.broker import Broker, free_port
from skipwise.streams.child import Child
from skipwise.streams.lag import LagMonitor
from skipwise.streams.logs import read_log

OLD_EVENTS = 25  # of each sampled listener, drawn from their whole history
Lists = dict[str, list[tuple[str, float]]]


def command(*words: object, cluster: Cluster | None = None) -> tuple[dict[str, Any], float, float]:
    """Its summary, and the seconds that it took: on the wall, and of CPU."""
    env = os.environ | (as_environment(cluster) if cluster else {})
    began, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([SKIPWISE, *map(str, words), "--json"], env=env, stdout=subprocess.PIPE, check=True)
    return (
        json.loads(done.stdout),
        time.monotonic() - began,
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used,
    )


def await_rest(cluster: Cluster, worker: Child) -> None:
    with LagMonitor(cluster) as monitor:
        while monitor.read().total != 0:
            alive(worker)
            time.sleep(0.2)


def paced_replay(cluster: Cluster, folder: Path, source: list[object]) -> tuple[float, float]:
    with serving_worker(cluster, folder) as worker:
        began, used = time.monotonic(), cpu_seconds(worker.pid)
        *_, sending = command("replay", *source, cluster=cluster)
        await_rest(cluster, worker)
        return time.monotonic() - began, sending + cpu_seconds(worker.pid) - used


def sample(path: str, limit: int | None, count: int) -> list[list[Event]]:
    """For each sampled listener, some old events, and last of all their latest."""
    log, draw = read_log(path), random.Random(0)
    events = log.events.slice(0, limit).filter(pl.col("type").is_in(["play", "skip", "stop"]))
    names = sorted(events["listener"].unique().to_list())
    owns = (events.filter(pl.col("listener") == name) for name in draw.sample(names, min(count, len(names))))
    picked = (own[[*sorted(draw.sample(range(len(own)), min(OLD_EVENTS, len(own)))), -1]] for own in owns)
    return [next(replace(log, events=own).batches(len(own))) for own in picked]


def after_restore(cluster: Cluster, folder: Path, state: Path, old: list[list[Event]], wanted: Lists) -> dict[str, Any]:
    def served(listener: str) -> list[tuple[str, float]]:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/listeners/{quote(listener, safe='')}/next") as answer:
            return [(pick["track"], pick["score"]) for pick in json.load(answer)["tracks"]]

    port, (_, seconds, _) = free_port(), command("restore", state, cluster=cluster)
    with serving_worker(cluster, folder, "--web-port", str(port), "--web-rate", "100000") as worker:
        lists = {listener: served(listener) for listener in wanted}
        asyncio.run(load(cluster, old))
        await_rest(cluster, worker)
        read_back = asyncio.run(audit(cluster))
        _, backup_seconds, _ = command("backup", folder / "backup", cluster=cluster)
    return {
        "listeners sampled": len(wanted),
        "same tracks in the same order": sum([t for t, _ in lists[n]] == [t for t, _ in wanted[n]] for n in wanted),
        "same scores too": sum(lists[name] == wanted[name] for name in wanted),
        "old events sent again": read_back.events,
        "answered": read_back.recommendations,
        "dead letters": read_back.dead_letters,
        "restore seconds": round(seconds, 1),
        "backup seconds": round(backup_seconds, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", metavar="LOG")
    parser.add_argument("--limit", type=int, help="take only the log's first events")
    parser.add_argument("--partitions", default="3,16", help="to restore on")
    parser.add_argument("--listeners", type=int, default=200, help="to sample")
    parser.add_argument("--no-replay", action="store_true")
    parser.add_argument("--brokers", help="instead of an embedded broker")
    args = parser.parse_args()
    source = [args.log, *(["--limit", args.limit] if args.limit else [])]

    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        command("learn", args.log, "--limit", 20_000, "--output", state := root / "state")  # compiles the kernels
        learnt, seconds, cpu = command("learn", *source, "--output", state)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
        print(f"learn: {learnt['events']:,} events in {seconds:.1f} s ({cpu:.1f} s of CPU, at most {peak} MB)")
        print(f"state: {learnt['bytes'] / 1e6:.1f} MB, model {learnt['model']}", flush=True)
        brokers = args.brokers or stack.enter_context(Broker(root / "broker")).address

        def fresh(partitions: int) -> tuple[Cluster, Path]:
            cluster = Cluster(brokers, f"bench-{uuid.uuid4().hex[:8]}.", partitions)
            (root / cluster.prefix).mkdir()
            print(f"Measuring on {partitions} partitions", file=sys.stderr)
            return cluster, root / cluster.prefix

        if not args.no_replay:
            theirs, their_cpu = paced_replay(*fresh(Cluster().partitions), source)
            print(f"paced replay: {theirs:.1f} s ({their_cpu:.1f} s of CPU, less the broker's and training's)")
            print(f"learn is {theirs / seconds:.2f} times as fast", flush=True)
        old, recommender = sample(args.log, args.limit, args.listeners), Recommender.load(state)
        asked = (recommender.next(own[-1].listener, at=own[-1].at) for own in old)
        wanted = {each.listener: [(pick.track, pick.score) for pick in each.tracks] for each in asked}
        counts = [int(count) for count in args.partitions.split(",") if count]
        results = [after_restore(*fresh(count), state, old, wanted) for count in counts]
    if results:
        print(columns([["partitions", *counts], *([name, *(each[name] for each in results)] for name in results[0])]))


if __name__ == "__main__":
    main()
