"""What `skipwise serve` costs while nobody listens: the broker, the worker and any child together.

python benchmarks/idle.py [--tracks 50000] [--events 20000] [--seconds 120]

It loads a library and a history, waits until models have been trained and the training process has ended, and measures.
The exit code is 1 if that takes over 5% of a core or 1 GB.
"""

import argparse
import random
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import psutil

from skipwise.cli.terminal import columns
from skipwise.players.transport import request
from skipwise.schemas.wire import Event, Track
from skipwise.streams.broker import free_port
from skipwise.streams.child import Child

MOST_CORES, MOST_BYTES = 0.05, 10**9
SETTLE_SECONDS = 20


def post(url: str, path: str, records: list[Track] | list[Event]) -> None:
    for start in range(0, len(records), 1000):
        body = msgspec.json.encode(records[start : start + 1000])
        status, reply = request(url, "POST", path, body, {"Content-Type": "application/json"})
        assert status == 202, reply


def load(url: str, tracks: int, events: int) -> None:
    """Twelve tracks to an album and three albums to an artist; a play every twenty minutes, up to now."""
    library = [
        Track(f"t{n}", f"Artist {n // 36}", f"Song {n}", 200_000, tags=[f"genre {n // 36 % 40}"], album=f"A{n // 12}")
        for n in range(tracks)
    ]
    post(url, "/v1/tracks", library)
    draw, now = random.Random(0), datetime.now(UTC)
    times = (now - timedelta(minutes=20 * (events - n)) for n in range(events))
    played = (
        (f"t{int(tracks * draw.random() ** 3)}", "skip" if draw.random() < 0.2 else "play") for _ in range(events)
    )
    post(url, "/v1/events", [Event(str(at), "ana", *what, at) for at, what in zip(times, played, strict=True)])


def family(serve: Child) -> list[psutil.Process]:
    assert serve.running, serve.output()
    return [parent := psutil.Process(serve.pid), *parent.children(recursive=True)]


def is_training(serve: Child) -> bool:
    return any(each.children() for each in psutil.Process(serve.pid).children())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, default=50_000)
    parser.add_argument("--events", type=int, default=20_000, help="at least 1,000, or no model is due")
    parser.add_argument("--seconds", type=float, default=120)
    args, port = parser.parse_args(), free_port()
    with TemporaryDirectory() as folder:
        command = [str(Path(sys.executable).with_name("skipwise")), "serve", "--web-port", str(port)]
        serve = Child([*command, "--data-dir", f"{folder}/data"], Path(folder, "log"))
        try:
            while family(serve) and "is ready" not in serve.output():
                time.sleep(1)
            load(f"http://127.0.0.1:{port}", args.tracks, args.events)
            peak = 0
            while "published model" not in serve.output() or is_training(serve):
                peak = max(peak, sum(each.memory_info().rss for each in family(serve)))
                time.sleep(1)
            time.sleep(SETTLE_SECONDS)
            before = {each: sum(each.cpu_times()[:4]) for each in family(serve)}
            time.sleep(args.seconds)
            costs = [
                (each.name(), (sum(each.cpu_times()[:4]) - before.get(each, 0)) / args.seconds, each.memory_info().rss)
                for each in family(serve)
            ]
        finally:
            serve.stop(60)
    _, cores, memory = total = "all", sum(cost[1] for cost in costs), sum(cost[2] for cost in costs)
    rows = [(name, f"{share:.1%}", size // 10**6) for name, share, size in [*costs, total] if name != "sh"]
    print(columns([("PROCESS", "OF A CORE", "RESIDENT MB"), *rows, ("all, while training", None, peak // 10**6)]))
    return int(cores > MOST_CORES or memory > MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
