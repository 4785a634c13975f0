"""A core in this process that has learnt a listening log, on a schedule that suits the log."""

import argparse
import sys
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from ..models.steps.loop import Loop
from ..models.training.schedule import fitted
from ..schemas.settings import Batches, Settings
from ..streams.logs import Log
from .options import given_settings


def scheduled(settings: Settings, times: Iterable[np.ndarray], args: argparse.Namespace) -> Settings:
    """Fits the schedule to events at these times, and says so. A saved state has its models already."""
    if getattr(args, "state", None):
        return settings
    batches = fitted(settings.batches, times, given_settings(args, Batches))
    if batches != settings.batches:
        flags = f"--batch-events {batches.batch_events} --batch-hours {batches.batch_hours:g}"
        print(f"The log is short, so models come sooner: {flags}.", file=sys.stderr)
    return replace(settings, batches=batches)


def learnt(log: Log, settings: Settings, args: argparse.Namespace) -> Loop:
    loop = Loop(settings)
    loop.introduce(log.tracks, log.listeners, log.stated)
    with loop.scheduled(scheduled(settings, log.times(), args).batches):
        for events in log.batches(20_000):
            loop.feed(events)
    return loop
