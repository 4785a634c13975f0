"""`skipwise replay`: a listening log into the events topic."""

import argparse
import asyncio
import time
from pathlib import Path
from typing import Any

from ..schemas.cluster import Cluster
from ..schemas.settings import Batches, Settings
from ..schemas.wire import Event
from ..streams.connection import admin
from ..streams.layout import check_partitions, create_topics
from ..streams.replay import replay
from ..streams.settings import recorded_settings
from ..streams.topics import EVENTS, LISTENERS, TRACKS
from .log_options import add_log, open_log
from .options import add_settings, between, given_settings, load_settings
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
    cluster, given = load_settings(args, Cluster), given_settings(args, Batches)
    if Path(args.log).exists():
        with admin(cluster):  # a missing broker is reported before a long read, and a missing file before that
            pass
    log = open_log(args)
    check_partitions(cluster)
    batches = Settings.of(recorded_settings(cluster) | given).batches
    create_topics(cluster, (EVENTS, LISTENERS, TRACKS) if log.tracks else (EVENTS, LISTENERS))
    total = log.events.slice(0, args.limit).height
    started, sent = time.monotonic(), 0

    def advance(events: list[Event]) -> None:
        nonlocal sent
        sent += len(events)
        steps.show("Sent", sent, total, f"events, up to {events[-1].at:%Y-%m-%d}")

    options: dict[str, Any] = {"limit": args.limit, "speed": args.speed, "batches": None if args.no_pace else batches}
    with Steps() as steps:
        options |= {"learn_only": args.learn_only, "on_sent": advance, "notify": steps.say}
        sent = asyncio.run(replay(cluster, log, **options))
    seconds, topic = time.monotonic() - started, EVENTS.name(cluster)
    if args.json:
        counts = {"events": sent, "profiles": len(log.listeners), "topic": topic}
        print(json_line(counts | {"seconds": round(seconds, 3), "log": log.summary}))
    else:
        print(f"Sent {sent:,} events to {topic} in {seconds:.1f} s.")
    return 0
