"""`skipwise learn`: a listening log into a saved state, with no broker."""

import argparse
import time

from ..models.saving.save import records_of
from ..schemas.saved import Parameters
from ..streams.saved import check_replaceable, write_state
from .history import add_history, open_history
from .terminal import json_line, plain


def configure(parser: argparse.ArgumentParser) -> None:
    add_history(parser, "STATE", "the saved state to write")


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    check_replaceable(args.output)
    with open_history(args) as history:
        loop = history.loop
        for _ in history.feed("Learnt"):
            pass
        # With all that was learnt in one model, lists do not depend on how listeners are then partitioned.
        loop.run_batch(boundary := loop.batch.due(overdue=True))
        # A partition whose last step made a snapshot can send no other, and is ahead of the model by that one step.
        records = (each for each in records_of(loop, exact=False) if boundary is None or type(each) is not Parameters)
        write_state(args.output, records)
    seconds, size = time.monotonic() - started, args.output.stat().st_size
    if args.json:
        counts = {"events": history.events, "dropped": history.dropped(), "model": loop.shared.latest}
        written = {"output": str(args.output), "bytes": size, "seconds": round(seconds, 3)}
        print(json_line(counts | written | {"log": history.log.summary}))
    else:
        learnt = f"Learnt {history.events:,} events in {seconds:.1f} s, up to model {loop.shared.latest}."
        print(f"{learnt}{history.dropped_in_words()} Saved {size / 1e6:,.1f} MB in {plain(str(args.output))}.")
    return 0
