"""`skipwise lag`: a consumer group's lag by topic and partition."""

import argparse
import sys
import time
from typing import NoReturn

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..streams.lag import MAX_SECONDS, Lag, LagMonitor
from .options import add_settings, between, load_settings
from .terminal import columns, json_line, plain

EXIT_CODES = {"ok": 0, "behind": 3, "stalled": 4, "stopped": 5}
HEADINGS = "TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG SECONDS STATUS CONSUMER-ID HOST CLIENT-ID"
HOME_AND_CLEAR = "\x1b[H\x1b[J"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit code: " + ", ".join(f"{code} {status}" for status, code in EXIT_CODES.items()) + "."
    parser.add_argument("--group", metavar="NAME", help="any consumer group (the workers')")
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
    with LagMonitor(load_settings(args, Cluster), args.group, args.max_seconds) as monitor:
        if args.watch:
            _watch(monitor, args.interval, args.json)
        lag = monitor.read()
        if monitor.undecided(lag):
            print(f"Watching for up to {args.max_seconds:g} s, to tell behind from stalled.", file=sys.stderr)
            deadline = time.monotonic() + args.max_seconds + 1
            while monitor.undecided(lag) and time.monotonic() < deadline:
                time.sleep(0.5)
                lag = monitor.read()
    print(json_line(lag) if args.json else _text(lag))
    return EXIT_CODES[lag.status]


def _watch(monitor: LagMonitor, interval: float, as_json: bool) -> NoReturn:
    before = HOME_AND_CLEAR if sys.stdout.isatty() else "\n"
    while True:
        try:
            lag = monitor.read()
            print(json_line(lag) if as_json else before + _text(lag), flush=True)
        except SkipwiseError as error:  # a watch outlasts a broker's restart, and waits for the first worker
            print(f"skipwise: {error}", file=sys.stderr)
        time.sleep(interval)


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
