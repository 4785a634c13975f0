"""The lengths of tracks whose rows give none, from all the listeners of a log."""

from dataclasses import dataclass

import numpy as np
import polars as pl

SHORTEST_MS, LONGEST_MS = 30_000, 1_200_000
LEAST_GAPS = 3
MODE_GAPS = 10  # with fewer, the commonest gap is mostly chance, and the median is used
_GROUPED_ROWS, _MOST_PASSES = 2_000_000, 16

_TRACK = pl.col("track").to_physical()
_USABLE = pl.col("gap").is_between(SHORTEST_MS, LONGEST_MS)


@dataclass(frozen=True)
class Estimates:
    from_gaps: np.ndarray  # by a track's code; 0 where there are too few
    finished: pl.DataFrame  # each `track` that was played to its end: its `full_ms`, and `first_finished`
    typical: int | None  # for the tracks that have neither


def estimate(events: pl.LazyFrame, rows: int) -> Estimates:
    """`events` have their `gap`."""
    unknown = (pl.col("evidence") == "inferred") & pl.col("duration_ms").is_null()
    tracks = events.group_by(_TRACK).agg(pl.col("duration_ms").max(), unknown=unknown.any()).collect(engine="streaming")
    codes = tracks["track"].to_numpy()
    from_gaps = np.zeros(int(codes.max()) + 1, np.int32)
    if tracks["unknown"].any():
        _from_gaps(events, min(1 + rows // _GROUPED_ROWS, _MOST_PASSES), from_gaps)
    known = np.maximum(tracks["duration_ms"].fill_null(0).to_numpy(), from_gaps[codes] * tracks["unknown"].to_numpy())
    typical = np.median(known[known > 0]) if known.any() else None
    if typical is None and tracks["unknown"].any():  # the history is too short to give any length
        typical = events.filter(_USABLE).select(pl.col("gap").median()).collect(engine="streaming").item()
    return Estimates(from_gaps, _finished(events), None if typical is None else round(typical))


def _from_gaps(events: pl.LazyFrame, passes: int, lengths: np.ndarray) -> None:
    """A share of the tracks at a time, or grouping takes more memory than the whole log."""
    gap = pl.col("gap")
    for share in range(passes):
        found = (
            events.filter(_USABLE & (pl.col("evidence") != "absent") & (_TRACK % passes == share))
            .select(_TRACK, (gap + 500) // 1000)
            .collect(engine="streaming")
            .group_by("track")
            .agg(n=pl.len(), length=pl.when(pl.len() >= MODE_GAPS).then(gap.mode().min()).otherwise(gap.median()))
            .filter(pl.col("n") >= LEAST_GAPS)
        )
        lengths[found["track"].to_numpy()] = found["length"].to_numpy() * 1000


def _finished(events: pl.LazyFrame) -> pl.DataFrame:
    """Seeking makes some full plays shorter or longer than the track, so the commonest is taken, then the longest."""
    played = pl.col("played_ms")
    whole = (pl.col("type") == "finished") & (played >= SHORTEST_MS)
    if "resumed" in events.collect_schema():
        whole &= ~pl.col("resumed").fill_null(False)
    return (
        events.filter(whole)
        .group_by("track", second=(played + 500) // 1000)
        .agg(pl.len(), played.max(), pl.col("at").min())
        .group_by("track")
        .agg(full_ms=played.sort_by("len", "second").last(), first_finished=pl.col("at").min())
        .collect(engine="streaming")
    )
