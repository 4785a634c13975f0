"""A core in this process that has learnt a listening log, on a schedule that suits the log."""

import argparse
import sys

import msgspec

from ..evaluation.schedule import fitted
from ..models.steps.loop import Loop
from ..schemas.settings import Batches, Settings
from ..streams.logs import Log
from .options import given_settings


def scheduled(settings: Settings, log: Log, args: argparse.Namespace) -> Settings:
    """Fits to the log whichever of the two settings of the schedule the user has left alone."""
    given, times = given_settings(args, Batches), log.events["at"].dt.epoch("ms").to_numpy()
    batches = fitted(settings.batches, times, events="batch_events" not in given, hours="batch_hours" not in given)
    if batches != settings.batches:
        flags = f"--batch-events {batches.batch_events} --batch-hours {batches.batch_hours:g}"
        print(f"The log is short, so models come sooner: {flags}.", file=sys.stderr)
    return msgspec.structs.replace(settings, batches=batches)


def learnt(log: Log, settings: Settings) -> Loop:
    loop = Loop(settings)
    loop.introduce(log.tracks, log.listeners)
    for events in log.batches(20_000):
        loop.feed(events)
    return loop
