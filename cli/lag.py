"""`skipwise lag`: a consumer group's lag by topic and partition."""

import argparse
import sys
import time
from contextlib import ExitStack
from typing import NoReturn

from msgspec.structs import replace

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..streams.lag import MAX_SECONDS, Lag, LagMonitor, ingest_groups
from .options import add_settings, between, load_settings
from .terminal import columns, json_line, plain

EXIT_CODES = {"ok": 0, "behind": 3, "stalled": 4, "stopped": 5}
HEADINGS = "TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG SECONDS STATUS CONSUMER-ID HOST CLIENT-ID"
HOME_AND_CLEAR = "\x1b[H\x1b[J"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit code: " + ", ".join(f"{code} {status}" for status, code in EXIT_CODES.items()) + "."
    parser.add_argument("--group", metavar="NAME", help="any consumer group (the workers', and those of ingest)")
    parser.add_argument("--watch", action="store_true", help="keep showing it")
    parser.add_argument("--interval", type=between(0.1, 3600), default=2.0, metavar="S", help="between readings (2)")
    parser.add_argument(
        "--max-seconds",
        type=between(0.1),
        default=MAX_SECONDS,
        metavar="S",
        help=f"how long a record may wait before its partition is behind ({MAX_SECONDS:g})",
    )
    parser.add_argument("--json", action="store_true", help="one JSON object for each reading")
    add_settings(parser, Cluster)


def run(args: argparse.Namespace) -> int:
    cluster = load_settings(args, Cluster)
    with ExitStack() as stack:
        groups = [args.group] if args.group else [None, *ingest_groups(cluster)]
        monitors = [stack.enter_context(LagMonitor(cluster, group, args.max_seconds)) for group in groups]
        if args.watch:
            _watch(monitors, args.interval, args.json)
        lags = [monitor.read() for monitor in monitors]
        if any(map(LagMonitor.undecided, monitors, lags)):
            print(f"Watching for up to {args.max_seconds:g} s, to tell behind from stalled.", file=sys.stderr)
            deadline = time.monotonic() + args.max_seconds + 1
            while any(map(LagMonitor.undecided, monitors, lags)) and time.monotonic() < deadline:
                time.sleep(0.5)
                lags = [monitor.read() for monitor in monitors]
    print(_shown(lags, args.json))
    return max(EXIT_CODES[lag.status] for lag in lags)


def _watch(monitors: list[LagMonitor], interval: float, as_json: bool) -> NoReturn:
    before = "" if as_json else HOME_AND_CLEAR if sys.stdout.isatty() else "\n"
    while True:
        try:
            print(before + _shown([monitor.read() for monitor in monitors], as_json), flush=True)
        except SkipwiseError as error:  # a watch outlasts a broker's restart, and waits for the first worker
            print(f"skipwise: {error}", file=sys.stderr)
        time.sleep(interval)


def _shown(lags: list[Lag], as_json: bool) -> str:
    return json_line(replace(lags[0], ingest=lags[1:])) if as_json else "\n\n".join(map(_text, lags))


def _text(lag: Lag) -> str:
    rows = [
        (r.topic, r.partition, r.committed, r.end, r.lag, f"{r.seconds:.1f}", r.status, r.consumer, r.host, r.client)
        for r in lag.partitions
    ]
    lines = [columns([HEADINGS.split(), *rows])]
    if lag.expired:
        lines.append(f"Retention deleted {lag.expired:,} records before the group read them.")
    members = "no members" if lag.state in ("Empty", "Dead") else lag.state
    lines.append(f"Group {plain(lag.group)} ({members}): total lag {lag.total:,}, {lag.seconds:.1f} s, {lag.status}")
    return "\n".join(lines)
