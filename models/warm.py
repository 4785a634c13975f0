"""Compiles or loads the kernels that serving needs, so that no event has to wait for them."""

from datetime import UTC, datetime, timedelta

import msgspec

from ..schemas.settings import Settings
from ..schemas.wire import Event
from .loop import Loop


def warm(settings: Settings) -> None:
    """Runs a few made-up events through a core of its own. No session ends in it, so torch stays unimported."""
    for policy in filter(None, (settings.learning.policy, settings.learning.challenger)):
        loop = Loop(Settings(msgspec.structs.replace(settings.learning, policy=policy, challenger="")), partitions=1)
        start, [part] = datetime(2020, 1, 1, tzinfo=UTC), loop.partitions
        for i, kind in enumerate(("play", "skip", "play", "stop")):
            loop.feed([Event(f"e{i}", "listener", f"t{i % 3}", kind, start + timedelta(minutes=i))])
        part.relevance.rank("listener")
        part.relevance.timeline("listener")
        part.relevance.changes()
        loop.run_batch(loop.batch.due(overdue=True))
