"""`skipwise replay`: a listening log into the events topic."""

import argparse
import asyncio
import time
from pathlib import Path

from ..schemas.cluster import Cluster
from ..schemas.settings import Batches
from ..schemas.wire import Event
from ..streams.connection import admin
from ..streams.layout import check_partitions
from ..streams.replay import replay
from ..streams.topics import EVENTS, LISTENERS, TRACKS, ensure_topics
from .log_options import add_log, open_log
from .options import add_settings, between, load_settings
from .progress import Steps
from .terminal import json_line


def configure(parser: argparse.ArgumentParser) -> None:
    add_log(parser)
    add_replay_flags(parser)
    parser.add_argument("--learn-only", action="store_true", help="workers learn from it, and send no recommendations")
    add_settings(parser, Cluster, Batches)


def add_replay_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speed", type=between(0.001, 1e12), metavar="X", help="at most X times real time")
    parser.add_argument("--limit", type=between(0), metavar="N", help="send only the first N events")
    parser.add_argument("--no-pace", action="store_true", help="do not wait for the workers' models")
    parser.add_argument("--json", action="store_true", help="the summary as JSON")


def run(args: argparse.Namespace) -> int:
    cluster, batches = load_settings(args, Cluster), load_settings(args, Batches)
    if Path(args.log).exists():
        with admin(cluster):  # a missing broker is reported before a long read, and a missing file before that
            pass
    log = open_log(args)
    check_partitions(cluster)
    ensure_topics(cluster, (EVENTS, LISTENERS, TRACKS) if log.tracks else (EVENTS, LISTENERS))
    total = log.events.slice(0, args.limit).height
    started, sent = time.monotonic(), 0

    def advance(events: list[Event]) -> None:
        nonlocal sent
        sent += len(events)
        steps.show("Sent", sent, total, f"events, up to {events[-1].at:%Y-%m-%d}")

    options = {"limit": args.limit, "speed": args.speed, "batches": None if args.no_pace else batches}
    with Steps() as steps:
        asyncio.run(replay(cluster, log, **options, learn_only=args.learn_only, on_sent=advance, notify=steps.say))
    seconds, topic = time.monotonic() - started, EVENTS.name(cluster)
    if args.json:
        counts = {"events": sent, "profiles": len(log.listeners), "topic": topic}
        print(json_line(counts | {"seconds": round(seconds, 3), "log": log.summary}))
    else:
        print(f"Sent {sent:,} events to {topic} in {seconds:.1f} s.")
    return 0
