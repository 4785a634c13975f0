"""What a listener's neighbouring rows say of a play: when it started, how long it had, and whether it went on."""

import numpy as np
import polars as pl

from ..summary import Summary
from ..times import MOMENT
from .estimates import LONGEST_MS
from .order import gather
from .verdicts import NOTICES

SESSION_GAP_MS = 3_600_000
USUAL_MS = 210_000  # how long before its end a play is put, if nothing tells

_PLAY = ~pl.col("type").is_in(NOTICES).fill_null(False)
_AT = pl.col("at").dt.epoch("ms")


def with_starts(events: pl.DataFrame) -> pl.DataFrame:
    """Moves ends to starts. Those rows get `room`, the time since the play before, if it was in the same session."""
    events = events.with_columns(pl.col("ends") & _PLAY)
    if not events["ends"].any():
        return events
    ends, known = pl.col("ends"), pl.coalesce("played_ms", "duration_ms")
    end = pl.when(ends).then(_AT).otherwise(_AT + known.fill_null(0))
    room = (_AT - pl.when(_PLAY).then(end).forward_fill().shift().over("listener")).clip(0)
    events = events.with_columns(room=pl.when(ends & (room <= SESSION_GAP_MS)).then(room).cast(pl.Int32))
    room = pl.col("room")
    longest = pl.coalesce("duration_ms", pl.when(room <= LONGEST_MS).then(room), USUAL_MS)
    start = _AT - pl.coalesce("played_ms", pl.min_horizontal(room, longest))
    # An end that was cut to the minute gives a start up to a minute early, perhaps before that of the play before.
    number = pl.int_range(pl.len())
    in_order = ((pl.col("start") - number).cum_max() + number).over("listener", "cut")
    events = events.with_columns(start=pl.when(ends).then(start).otherwise(_AT), cut=ends & ~pl.col("seconds"))
    events = events.with_columns(at=pl.when("cut").then(in_order).otherwise("start").cast(MOMENT)).drop("start", "cut")
    return gather(events, events.select(pl.arg_sort_by("at", "place")).to_series())


def join_pauses(events: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    """Makes one play of the rows that pauses and scrubs split it into. It keeps the id of the first."""
    if not (events["type"] == "paused").any():
        return events
    before = (pl.col("type") == "paused").shift() & (pl.col("track") == pl.col("track").shift())
    goes_on = (before & (_AT.diff() <= SESSION_GAP_MS)).fill_null(False).over("listener")
    events = events.with_columns(goes_on=goes_on).with_columns(play=(~pl.col("goes_on")).cum_sum().over("listener"))
    played = pl.col("played_ms")
    total = pl.when(played.count() > 0).then(played.cast(pl.Int64).sum()).cast(pl.Int32, strict=False)
    whole = (total, pl.col("^(type|chooses_next)$").last(), pl.col("duration_ms").max())
    summary.leave_out("the rest of a play, after a pause or a scrub", int(events["goes_on"].sum()))
    events = events.with_columns(each.over("listener", "play") for each in whole)
    return events.filter(~pl.col("goes_on")).drop("goes_on", "play")


def with_choices(events: pl.DataFrame) -> pl.DataFrame:
    """Marks as chosen the track that the listener left another for."""
    if "chooses_next" not in events.columns:
        return events
    follows = (pl.col("chooses_next").shift() & (_AT.diff() <= SESSION_GAP_MS)).fill_null(False).over("listener")
    return events.with_columns(pl.col("chosen") | follows).drop("chooses_next")


def with_gaps(events: pl.DataFrame) -> pl.DataFrame:
    """Adds `gap`, the milliseconds that a play had: until the next, or from the last for a row timed by its end."""
    gaps = np.full(events.height, -1, np.int32)
    if events.select(
        ((pl.col("evidence") != "true") | pl.col("type").is_in(["half_heard", "barely_heard"])).any()
    ).item():
        listeners = events["listener"].to_physical().to_numpy()
        order = np.argsort(listeners, kind="stable").astype(np.uint32)
        order = order[events.select(_PLAY).to_series().to_numpy()[order]]
        steps = np.diff(events["at"].to_physical().to_numpy()[order])
        steps[(np.diff(listeners[order]) != 0) | (steps > SESSION_GAP_MS)] = -1
        gaps[order[:-1]] = steps
    gap = pl.Series("gap", gaps).replace(-1, None)
    if "room" in events.columns:
        gap = events["room"].zip_with(events["ends"], gap).alias("gap")
    return events.with_columns(gap).drop("room", "seconds", strict=False)
