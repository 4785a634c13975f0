"""`skipwise broker`: Apache Kafka on loopback, in the foreground."""

import argparse
import sys
import time
from pathlib import Path

from ..schemas.errors import SkipwiseError
from ..streams.broker import Broker
from .options import between
from .terminal import interrupt_on_signals


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=between(0, 65535), default=9092, metavar="N", help="0 for a free one (9092)")
    parser.add_argument(
        "--data-dir", type=Path, default=Path(".skipwise/broker"), metavar="DIR", help="its topics (.skipwise/broker)"
    )


def run(args: argparse.Namespace) -> int:
    interrupt_on_signals()
    try:
        with Broker(args.data_dir, args.port) as broker:
            print(f"Kafka is ready at {broker.address}", flush=True)
            print(f"Its data and log are in {args.data_dir}. Ctrl-C stops it.", file=sys.stderr)
            while broker.running:
                time.sleep(0.5)
            raise SkipwiseError(f"Kafka stopped by itself: see {broker.log}")
    except KeyboardInterrupt:
        return 0
