"""`skipwise backup`: a pipeline into a saved state."""

import argparse
import asyncio
from dataclasses import asdict
from pathlib import Path

from ..agents.state.backup import backup
from ..schemas.cluster import Cluster
from .options import CORE, add_settings, core_settings, load_settings
from .progress import Steps
from .terminal import counted, interrupt_on_signals, json_line, plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The state gets the pipeline's settings. Flags stand in only for those that it has not recorded."
    parser.add_argument("state", metavar="STATE", type=Path, help="the saved state to write")
    parser.add_argument("--json", action="store_true", help="the summary as JSON")
    add_settings(parser, Cluster, *CORE)


def run(args: argparse.Namespace) -> int:
    cluster, settings = load_settings(args, Cluster), core_settings(args)
    interrupt_on_signals()
    with Steps() as steps:
        report = asyncio.run(backup(cluster, settings, args.state, steps.show))
        if report.inexact:
            steps.say(
                f"The track counts may be off by up to {report.inexact:,} events, which were between two agents when "
                "the workers stopped. A backup of running workers is exact."
            )
        if report.unnamed:
            steps.say(
                f"No topic has the ids of {report.unnamed:,} listeners of release 0.1. They are saved, and `restore` "
                "puts them in each partition that could be theirs."
            )
    size = args.state.stat().st_size
    if args.json:
        print(json_line(asdict(report) | {"output": str(args.state), "bytes": size}))
    else:
        held = f"{counted(report.listeners, 'listener')} and model {report.model}"
        read = f"{sum(report.offsets.values()):,} records of {counted(report.partitions, 'partition')}"
        print(f"Saved {held}, as of {read}: {size / 1e6:,.1f} MB in {plain(str(args.state))}.")
    return 0
