"""The library: the pipeline's core in one process, fed by hand or from a listening log."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from .models.steps.loop import Loop
from .schemas.errors import SkipwiseError
from .schemas.parsing import check_time
from .schemas.reading import Reading
from .schemas.settings import Batches, Learning, Rules, Settings
from .schemas.wire import Event, Listener, Recommendation, Track
from .streams.logs import read_log

T = TypeVar("T")

_BATCH = 20_000


class Recommender:
    """Learns and answers as a worker does, with no broker. It keeps everything in memory.

    Keywords are the core's settings, named as in the TOML file.

    >>> recommender = Recommender(tracks=5)
    >>> event = {"id": "e-1", "listener": "ana", "track": "t-4", "type": "play", "at": "2009-05-04T23:08:57Z"}
    >>> recommender.hear(event).after
    'e-1'
    """

    def __init__(self, **settings: Any) -> None:
        groups: list[Any] = [
            _checked({name: settings.pop(name) for name in group.__struct_fields__ if name in settings}, group)
            for group in (Learning, Rules, Batches)
        ]
        if settings:
            raise SkipwiseError(f"there is no setting {next(iter(settings))!r}")
        self._loop = Loop(Settings(*groups))

    def hear(self, event: Event | Mapping[str, Any]) -> Recommendation | None:
        """Learns from one event and answers it. A like, a touch and a repeat have no answer."""
        checked = _checked(event, Event)
        check_time(checked, time.time())
        return next(iter(self._loop.feed([checked]).recommendations()), None)

    def replay(self, log: str | Path, **reading: str) -> str:
        """Learns from a listening log in any format that `replay` reads, and returns the account of its rows."""
        opened = read_log(log, _checked(reading, Reading))
        for track in opened.tracks:
            self._loop.catalogue.put(track)
        for profile in opened.listeners:
            self._loop.set_profile(profile)
        for events in opened.batches(_BATCH):
            self._loop.feed(events)
        return "\n".join(opened.summary.lines())

    def next(self, listener: str) -> Recommendation:
        """The listener's next tracks."""
        return self._loop.partition_of(listener).relevance.rank(listener)

    def rank(self, listener: str, tracks: Sequence[str]) -> Recommendation:
        """The given tracks, best first."""
        return self._loop.partition_of(listener).relevance.rank(listener, _checked(tracks, list[str]))

    def put_track(self, track: Track | Mapping[str, Any]) -> None:
        self._loop.catalogue.put(_checked(track, Track))

    def retire_track(self, track: str) -> None:
        self._loop.catalogue.retire(track)

    def track(self, track: str) -> Track:
        """What is known of a track, such as its artist and title."""
        return self._loop.catalogue.describe(track)

    def put_listener(self, profile: Listener | Mapping[str, Any]) -> None:
        self._loop.set_profile(_checked(profile, Listener))

    def forget(self, listener: str) -> None:
        self._loop.forget(listener)


def _checked(value: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(msgspec.to_builtins(value), kind)
    except (msgspec.ValidationError, TypeError) as error:
        raise SkipwiseError(f"not a valid {kind.__name__}: {error}") from None
