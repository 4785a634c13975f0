"""A log that has been read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain, islice, repeat

import numpy as np
import polars as pl

from ...schemas.amending import Stated
from ...schemas.wire import Event, Listener, Track
from .identity import id_texts
from .summary import Summary

_BLOCK = 16_384  # rows turned into Python objects at once, however small the batches


@dataclass(frozen=True)
class Log:
    """Events in time order, the profiles of their listeners, and an account of every row.

    `events` has listener, track, artist, title (categoricals), type, at, played_ms, duration_ms, chosen,
    `labelled` (whether the event counts in skip metrics) and `digest`, from which its id is made.
    `too_short` marks the inferred skips whose gap is shorter than a scrobble can be.
    `tracks` are the records of the catalogue file, to be put before the events, and `stated` has the fields
    that the file gave for each.
    """

    events: pl.DataFrame
    listeners: list[Listener]
    summary: Summary
    tracks: list[Track] = field(default_factory=list)
    stated: Stated = field(default_factory=dict)

    def batches(self, size: int, limit: int | None = None) -> Iterator[list[Event]]:
        """The first `limit` events, `size` at a time."""
        return _batches([self.events], size, limit)

    def times(self, limit: int | None = None) -> Iterator[np.ndarray]:
        return _times([self.events], limit)

    def without_starts(self) -> "Log":
        """For evaluation, which scores one list for each track. As in the core, an outcome takes `chosen` and
        `recommendation` from its start: here, the nearest of that track."""
        starts = self.events.filter(pl.col("type") == "start")
        if starts.is_empty():
            return self
        carried = [name for name in ("chosen", "recommendation") if name in starts.columns]
        events = self.events.filter(pl.col("type") != "start").join_asof(
            starts.select("listener", "track", "at", *carried),
            on="at",
            by=["listener", "track"],
            strategy="nearest",
            tolerance="1h",
            suffix="_start",
            check_sortedness=False,
        )
        events = events.with_columns(pl.col("chosen") | pl.col("chosen_start").fill_null(False))
        if "recommendation" in carried:
            events = events.with_columns(pl.col("recommendation").fill_null(pl.col("recommendation_start")))
        return replace(self, events=events.select(self.events.columns))


@dataclass(frozen=True)
class Stream:
    """A log that may be larger than memory. Each call of `frames` gives the rows of `Log.events`, a part at a time."""

    frames: Callable[[], Iterator[pl.DataFrame]]
    listeners: list[Listener]
    summary: Summary
    tracks: list[Track]
    stated: Stated

    def batches(self, size: int, limit: int | None = None) -> Iterator[list[Event]]:
        """The first `limit` events, `size` at a time."""
        return _batches(self.frames(), size, limit)

    def times(self, limit: int | None = None) -> Iterator[np.ndarray]:
        return _times(self.frames(), limit)


def _times(frames: Iterable[pl.DataFrame], limit: int | None) -> Iterator[np.ndarray]:
    """Those of the first `limit` events, in milliseconds, a frame at a time."""
    for frame in frames:
        yield (times := frame["at"].dt.epoch("ms").to_numpy()[:limit])
        if limit is not None and not (limit := limit - len(times)):
            return


def _batches(frames: Iterable[pl.DataFrame], size: int, limit: int | None) -> Iterator[list[Event]]:
    rows = _BLOCK if limit is None else min(_BLOCK, max(1, limit))
    blocks = (events_of(block) for frame in frames for block in frame.iter_slices(rows))
    events = islice(chain.from_iterable(blocks), limit)
    while batch := list(islice(events, size)):
        yield batch


def events_of(block: pl.DataFrame) -> list[Event]:
    if "id" not in block.columns:
        ids = id_texts(block["digest"])
    elif block["id"].null_count():
        ids = block["id"].fill_null(pl.Series(id_texts(block["digest"]))).to_list()
    else:
        ids = block["id"].to_list()
    # Several times as fast as polars' own conversion of times with a zone.
    times = map(datetime.fromtimestamp, (block["at"].dt.epoch("ms").to_numpy() / 1000).tolist(), repeat(UTC))
    before = [block[name].to_list() for name in ("listener", "track", "type")]
    optional = ("artist", "title", "played_ms", "duration_ms", "recommendation", "chosen")
    optional += ("artists", "album", "disc_number", "track_number", "arm")
    after = [block[name].to_list() if name in block.columns else repeat(None) for name in optional]
    return list(map(Event, ids, *before, times, *after))
