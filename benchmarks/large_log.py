"""Generates a log with the size and layout of Last.fm 1K, and measures reading it.

python benchmarks/large_log.py write large.tsv     # 19 million rows, about 2.4 GB
python benchmarks/large_log.py read large.tsv      # any log: time, peak memory, and a ratio to a plain reader
python benchmarks/large_log.py stream large.tsv    # the same, sorted on disk
"""

import argparse
import csv
import resource
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import polars as pl

from skipwise.streams.logs import read_log, stream_log

START = 1_108_339_200  # February 2005


def catalogue(tracks: int, random: np.random.Generator) -> pl.DataFrame:
    """Six tracks to an artist. As in the original, about one in nine has no MBID."""
    artists = [(str(uuid.UUID(bytes=random.bytes(16))), f"Artist Nº {number}") for number in range(tracks // 6 + 1)]
    rows = [
        (
            *artists[number // 6],
            str(uuid.UUID(bytes=random.bytes(16))) if number % 9 else None,
            f'Track {number} (12" Mix)' if number % 500 == 0 else f"Track Number {number}",
        )
        for number in range(tracks)
    ]
    return pl.DataFrame(rows, ["artist_mbid", "artist", "track_mbid", "track"], orient="row")


def write(path: Path, rows: int, tracks: int, listeners: int) -> None:
    random = np.random.default_rng(0)
    names, lengths = catalogue(tracks, random), random.integers(120, 420, tracks)
    # A long tail, in which every track is played at least once.
    played = np.concatenate([np.arange(tracks), (tracks * random.random(rows - tracks) ** 4).astype(np.int64)])
    random.shuffle(played)
    with path.open("wb") as file:
        for listener, history in enumerate(np.array_split(played, listeners), 1):
            size = len(history)
            gaps = np.where(random.random(size) < 0.12, random.integers(0, 100, size), lengths[history])
            gaps += random.integers(0, 3, size) + (random.random(size) < 0.05) * random.integers(3600, 200_000, size)
            starts = pl.from_epoch(pl.Series(START + np.cumsum(gaps) - gaps), "s").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
            frame = names[history].select(pl.lit(f"user_{listener:06}"), starts.alias("timestamp"), pl.all())
            frame.reverse().write_csv(file, separator="\t", include_header=False, quote_style="never")


def read(path: Path, stream: bool) -> None:
    started = time.process_time()
    log = stream_log(path) if stream else read_log(path)
    reading, started = time.process_time() - started, time.process_time()
    events = sum(len(batch) for batch in log.batches(1000))
    iterating = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(*log.summary.lines(), sep="\n")
    print(f"reading    {reading:8.1f} CPU seconds")
    print(f"batches    {iterating / events * 1e6:8.2f} µs an event")
    print(f"peak       {peak / 1e9:8.2f} GB")
    if path.suffix == ".tsv":
        started = time.process_time()
        with path.open(encoding="utf-8", newline="") as file:
            for _ in csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                pass
        print(f"ratio      {reading / (time.process_time() - started):8.2f} times csv.reader, which only splits rows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["write", "read", "stream"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--rows", type=int, default=19_150_868)
    parser.add_argument("--tracks", type=int, default=1_100_000)
    parser.add_argument("--listeners", type=int, default=992)
    args = parser.parse_args()
    if args.action != "write":
        read(args.path, args.action == "stream")
    elif args.rows >= args.tracks > 0 and args.listeners > 0:
        write(args.path, args.rows, args.tracks, args.listeners)
    else:
        parser.error("needs a listener, a track, and at least as many rows as tracks")
