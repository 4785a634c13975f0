"""Infers skips and session ends from the gaps between a listener's events."""

import numpy as np
import polars as pl

TYPES = pl.Enum(["play", "skip", "stop", "like", "touch", "dislike"])
EVIDENCE = pl.Enum(["true", "inferred", "absent"])

SESSION_GAP_MS = 3_600_000
SHORTEST_MS, LONGEST_MS = 30_000, 1_200_000
LEAST_GAPS = 3
MODE_GAPS = 10  # with fewer, the commonest gap is mostly chance, and the median is used
PLAYED_SHARE = 0.9
SCROBBLE_MS = 240_000  # a scrobbler records a track after half its length, or after this long


def label(events: pl.DataFrame) -> pl.DataFrame:
    """Completes type, played_ms and duration_ms and adds `labelled` and `too_short`. `events` are in time order."""
    evidence, given = pl.col("evidence"), pl.col("type")
    if (events["evidence"] == "true").all():
        return events.with_columns(
            given.fill_null("stop"), labelled=given.is_in(["play", "skip"]).fill_null(False), too_short=False
        )
    events = events.with_columns(gap=_gaps(events))
    events = events.with_columns(estimate=_estimates(events))
    events = events.with_columns(known=pl.coalesce("duration_ms", pl.when(evidence == "inferred").then("estimate")))
    inferred, last = evidence == "inferred", pl.col("gap").is_null()
    length = pl.coalesce("known", pl.when(inferred).then(pl.lit(_typical(events), pl.Int32)))
    heard = pl.coalesce("played_ms", pl.when(inferred).then("gap"))
    verdict = (
        pl.when(evidence == "true")
        .then(given.fill_null("stop"))
        .when(heard.is_null() & last)
        .then(pl.lit("stop", TYPES))
        .when(inferred & (heard < PLAYED_SHARE * length))
        .then(pl.lit("skip", TYPES))
        .when(~inferred & (heard < SHORTEST_MS))  # it did not run to the end, but nothing says why
        .then(pl.lit("stop", TYPES))
        .otherwise(pl.lit("play", TYPES))
    )
    # Beyond the track's length, the gap is the pause after it, which nobody knew when the track ended.
    played = pl.coalesce(
        "played_ms", pl.when(heard.is_not_null() & length.is_not_null()).then(heard.clip(None, length))
    )
    sure = (evidence == "true") | (inferred & pl.col("known").is_not_null())
    shortest = (pl.col("duration_ms") // 2).clip(None, SCROBBLE_MS)
    too_short = (pl.col("from_gap") & (given == "skip") & (pl.col("gap") < shortest)).fill_null(False)
    return (
        events.lazy()
        .with_columns(
            type=verdict, played_ms=played, duration_ms=length, from_gap=inferred & pl.col("played_ms").is_null()
        )
        .with_columns(labelled=sure & given.is_in(["play", "skip"]), too_short=too_short)
        .drop("gap", "estimate", "known", "from_gap")
        .collect(engine="streaming")
    )


def _gaps(events: pl.DataFrame) -> pl.Series:
    """Milliseconds until the listener's next event; null at the end of a session."""
    listeners = events["listener"].to_physical().to_numpy()
    order = np.argsort(listeners, kind="stable")
    steps = np.diff(events["at"].to_physical().to_numpy()[order])
    steps[(np.diff(listeners[order]) != 0) | (steps > SESSION_GAP_MS)] = -1
    gaps = np.full(events.height, -1, np.int32)
    gaps[order[:-1]] = steps
    return pl.Series(gaps).replace(-1, None)


def _estimates(events: pl.DataFrame) -> pl.Series:
    """The length of each event's track, from the gaps after it; null where there are too few."""
    tracks = events["track"].to_physical()
    usable = events.select(pl.col("gap").is_between(SHORTEST_MS, LONGEST_MS) & (pl.col("evidence") != "absent"))
    gaps = pl.DataFrame([tracks, (events["gap"] + 500) // 1000]).filter(usable.to_series())
    lengths = np.zeros(int(tracks.to_numpy().max()) + 1, np.int32)
    # A share of the tracks at a time, or grouping takes more memory than the whole log.
    shares = 1 + gaps.height // 1_000_000
    for share in range(shares):
        gap = pl.col("gap")
        found = (
            gaps.filter(pl.col("track") % shares == share)
            .group_by("track")
            .agg(n=pl.len(), length=pl.when(pl.len() >= MODE_GAPS).then(gap.mode().min()).otherwise(gap.median()))
            .filter(pl.col("n") >= LEAST_GAPS)
        )
        lengths[found["track"].to_numpy()] = found["length"].to_numpy() * 1000
    return pl.Series(lengths[tracks.to_numpy()]).replace(0, None)


def _typical(events: pl.DataFrame) -> int | None:
    """The median of all lengths. In a history too short to give any, the median gap."""
    lengths = events.lazy().select("track", "known").drop_nulls().group_by("track").agg(pl.col("known").max())
    median = lengths.select(pl.col("known").median()).collect(engine="streaming").item()
    if median is None:
        gap = pl.col("gap")
        median = events.select(gap.filter(gap.is_between(SHORTEST_MS, LONGEST_MS)).median()).item()
    return None if median is None else round(median)
