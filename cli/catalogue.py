"""`skipwise catalogue`: a library, or a table of tracks, into the tracks topic."""

import argparse
import asyncio
import sys
import time
from pathlib import Path

import msgspec

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.reading import Reading
from ..streams.connection import admin
from ..streams.layout import check_partitions, create_topics
from ..streams.logs import read_catalogue, read_mapped_catalogue
from ..streams.replay import SLICE, amend_tracks
from ..streams.topics import TRACKS
from .options import add_settings, load_settings
from .progress import Steps


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a table of tracks, iTunes' library, an M3U playlist, or a folder of music")
    add("--print", action="store_true", help="write the tracks as JSON lines, with no broker")
    add("--columns", metavar="TEXT", help="which column is which, as in title=Titel,tags=Stil")
    add("--mapping", metavar="FILE", default="", help="or a TOML file that says so, as for `ingest`")
    add("--time-format", metavar="TEXT", help="the strftime pattern of dates that are ambiguous without one")
    add("--encoding", metavar="TEXT", help="the encoding of text files (utf-8)")
    add_settings(parser, Cluster)


def run(args: argparse.Namespace) -> int:
    cluster = None if args.print else load_settings(args, Cluster)
    if cluster and Path(args.file).exists():
        with admin(cluster):  # a missing broker is reported before a long read, and a missing file before that
            pass
    reading = Reading(time_format=args.time_format or "", encoding=args.encoding or "utf-8", mapping=args.mapping)
    tracks = (read_mapped_catalogue if args.mapping else read_catalogue)(args.file, reading, args.columns or "")
    print(*tracks.lines(), sep="\n", file=sys.stderr)
    if not tracks.records:
        raise SkipwiseError(
            f"{args.file} has only artists: give it as --catalogue beside a log, or name its titles with --columns"
        )
    if not cluster:
        for start in range(0, len(tracks.records), SLICE):
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(tracks.records[start : start + SLICE]))
        sys.stdout.buffer.flush()
        return 0
    check_partitions(cluster)
    create_topics(cluster, (TRACKS,))
    started = time.monotonic()
    with Steps() as steps:

        def advance(done: int) -> None:
            steps.show("Sent", done, len(tracks.records), "tracks")

        sent = asyncio.run(amend_tracks(cluster, tracks.records, tracks.stated, advance, steps.say))
    print(f"Sent {sent:,} new or changed tracks to {TRACKS.name(cluster)} in {time.monotonic() - started:.1f} s.")
    return 0
