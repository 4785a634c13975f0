"""`skipwise events`: a log as the JSON lines that `replay` would send."""

import argparse
import sys

import msgspec

from .log_options import add_log, open_stream
from .options import between


def configure(parser: argparse.ArgumentParser) -> None:
    add_log(parser)
    parser.add_argument("--limit", type=between(0), metavar="N", help="print only the first N events")
    parser.add_argument("--summary", action="store_true", help="print the account of the rows as JSON, not the events")


def run(args: argparse.Namespace) -> int:
    log, encoder, output = open_stream(args), msgspec.json.Encoder(), sys.stdout.buffer
    if args.summary:
        output.write(msgspec.json.format(encoder.encode(log.summary)) + b"\n")
    else:
        for events in log.batches(4096, args.limit):
            output.write(encoder.encode_lines(events))
    output.flush()
    return 0
