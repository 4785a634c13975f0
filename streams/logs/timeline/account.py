"""Completes a log's summary from its events."""

import polars as pl

from ..summary import Summary


def describe(events: pl.LazyFrame, summary: Summary) -> pl.Series:
    """Returns the listeners' names."""
    at = pl.col("at")
    spans, types, tracks = (
        query.collect(engine="streaming")
        for query in (
            events.group_by("listener", "evidence").agg(start=at.min(), end=at.max()),
            events.group_by("type").agg(pl.len(), pl.col("guessed").sum()).sort("type"),
            events.select("track").unique(),
        )
    )
    listeners, evidence = spans["listener"].unique(), spans["evidence"].unique()
    summary.types = dict(types.select("type", "len").iter_rows())
    summary.events, summary.listeners, summary.tracks = sum(summary.types.values()), len(listeners), len(tracks)
    summary.first, summary.last = spans.select(pl.col("start").min(), pl.col("end").max()).row(0)
    summary.skips = evidence[0] if len(evidence) == 1 else "mixed"
    if guessed := types["guessed"].sum():
        summary.note(
            f"{guessed:,} plays and skips rest on a guess of the track's length, and stay out of skip metrics; "
            "--lengths takes true ones."
        )
    overlap = (pl.col("start") < pl.col("end").shift()).over("listener").any()
    if len(evidence) > 1 and spans.sort("start").select(overlap).item():
        summary.note(
            "Files in different formats cover the same time for one listener. "
            "If they record the same plays, those count twice: read one of them."
        )
    return listeners
