"""`skipwise restore`: a saved state into a pipeline's topics."""

import argparse
import asyncio
from dataclasses import asdict
from pathlib import Path

from ..agents.state.restore import restore
from ..schemas.cluster import Cluster
from ..schemas.settings import Learning
from ..streams.saved import StateFile
from .options import add_settings, load_settings
from .progress import Steps
from .terminal import counted, json_line, plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("state", metavar="STATE", type=Path, help="from `learn`, `backup` or Recommender.save")
    parser.add_argument("--replace", action="store_true", help="first delete the state that the topics hold")
    parser.add_argument("--json", action="store_true", help="the summary as JSON")
    add_settings(parser, Cluster)


def run(args: argparse.Namespace) -> int:
    cluster = load_settings(args, Cluster)
    with StateFile(args.state) as state, Steps() as steps:

        def show() -> None:
            steps.show("Restored", state.position, state.size, "bytes")

        report = asyncio.run(restore(cluster, state, args.replace, show))
        if report.superseded:
            steps.say(f"{report.superseded:,} tracks and profiles were already in their topics, which keep their own.")
        if report.erased:
            steps.say(f"Left out {report.erased:,} listeners who have been erased since the state was saved.")
        if report.expired:
            steps.say(f"Retention has removed {report.expired:,} records of events that came after the backup.")
    if args.json:
        print(json_line(asdict(report)))
        return 0
    learning, flags = state.header.settings.learning, f"--partitions {cluster.partitions}"
    for role in ("policy", "challenger"):
        if (name := getattr(learning, role)) != getattr(Learning(), role):
            flags += f" --{role} {plain(name)}"
    resumed = " They will go on with the events that came after the backup." * report.resumed
    held = f"{counted(report.listeners, 'listener')} and model {report.model}"
    print(f"Restored {held}. Start the workers with {flags}.{resumed}")
    return 0
