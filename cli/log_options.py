"""The LOG argument and its flags, shared by every command that reads a log."""

import argparse
import sys
from collections.abc import Callable

from ..schemas.reading import Reading
from ..streams.logs import Log, Stream, read_log, stream_log
from .options import add_settings, load_settings


def add_log(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "log", metavar="LOG", nargs="?" if optional else None, help="a listening history: a file, folder or archive"
    )
    add_settings(parser, Reading)


def open_log(args: argparse.Namespace) -> Log:
    """Reads the log, and says on standard error what it held and what was left out."""
    log = read_log(args.log, load_settings(args, Reading))
    print(*log.summary.lines(), sep="\n", file=sys.stderr)
    return log


def open_stream(args: argparse.Namespace, on_rows: Callable[[int], None] = lambda rows: None) -> Stream:
    """As `open_log`, for a command that only goes through the events in order. The log need not fit in memory."""
    stream = stream_log(args.log, load_settings(args, Reading), on_rows)
    print(*stream.summary.lines(), sep="\n", file=sys.stderr)
    return stream
