"""Runs a whole listening log through the core, on all cores and in bounded memory: for `learn` and `weigh`."""

import argparse
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from ..models.steps.fed import Fed
from ..models.steps.loop import Loop
from ..schemas.errors import SkipwiseError
from ..schemas.reading import Reading
from ..streams.disk_table import DiskTables
from ..streams.files import scratch_beside
from ..streams.logs import Stream, stream_log
from ..streams.saved import is_state
from .learning import scheduled
from .log_options import add_log
from .options import CORE, add_settings, between, core_settings, load_settings
from .progress import Steps
from .state_options import add_state, load_loop
from .terminal import interrupt_on_signals

FEED = 16_384  # events at a time
FLUSH_EVENTS = 16 * FEED  # after so many, listeners who had none of them may leave memory for the disk


def add_history(parser: argparse.ArgumentParser, output: str, description: str) -> None:
    add_log(parser)
    parser.add_argument("--output", required=True, type=Path, metavar=output, help=description)
    add_state(parser)
    parser.add_argument("--limit", type=between(0), metavar="N", help="take only the first N events")
    parser.add_argument("--json", action="store_true", help="the summary as JSON")
    add_settings(parser, *CORE)


class History:
    def __init__(self, loop: Loop, log: Stream, limit: int | None, steps: Steps, scratch: Path) -> None:
        self.loop, self.log, self.steps, self.scratch = loop, log, steps, scratch
        self.events = log.summary.events if limit is None else min(limit, log.summary.events)

    def feed(self, verb: str) -> Iterator[Fed]:
        loop, done = self.loop, 0
        loop.introduce(self.log.tracks, self.log.listeners, self.log.stated)
        with ThreadPoolExecutor(os.cpu_count()) as loop.threads:
            for events in self.log.batches(FEED, self.events):
                yield loop.feed(events)
                done += len(events)
                self.steps.show(verb, done, self.events, "events")
                if done % FLUSH_EVENTS == 0:
                    for part in loop.partitions:
                        part.flush()
        loop.threads = None

    def dropped(self) -> dict[str, int]:
        return dict(sorted(self.loop.dropped().items()))

    def dropped_in_words(self) -> str:
        causes = ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in self.dropped().items())
        return f" Not learnt: {causes}." if causes else ""


@contextmanager
def open_history(args: argparse.Namespace) -> Iterator[History]:
    """Mistakes in the output and the settings are reported before the long read."""
    if is_state(args.log):
        raise SkipwiseError(f"{args.log} is a saved state, not a log: to go on from it, give a log and --state")
    if args.output.exists() and os.path.exists(args.log) and args.output.samefile(args.log):
        raise SkipwiseError(f"--output is the log itself, {args.output}: give it another name")
    interrupt_on_signals()  # so that the scratch files go
    with scratch_beside(args.output) as scratch, DiskTables(scratch) as tables, Steps() as steps:
        loop = (
            load_loop(args, args.state, tables.new) if args.state else Loop(core_settings(args), new_table=tables.new)
        )
        log = stream_log(args.log, load_settings(args, Reading), lambda rows: steps.show("Read", rows, None, "rows"))
        steps.say(*log.summary.lines())
        with loop.scheduled(scheduled(loop.shared.settings, log.times(args.limit), args).batches):
            yield History(loop, log, args.limit, steps, scratch)
