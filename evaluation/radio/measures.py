"""Measures of listening that apply alike to a log and to a run of our picks."""

from datetime import timedelta

import msgspec
import polars as pl

AHEAD = 10  # tracks after a seed or after skips
SKIPS = 4  # in a row, of one artist


class Measures(msgspec.Struct):
    """Null where there is nothing to measure."""

    repeats: float | None  # the share of a day's tracks that were also played the day before
    worst_repeats: float | None  # the same, for the listener with the most
    seed_artist: float | None  # of the ten tracks after one started by hand, those by its artist
    seed_artist_at_all: float | None  # the share of such starts with at least one
    artist_run: float | None  # mean tracks in a row by one artist
    new_tracks: float | None  # the share that the listener had never had
    skipped_artist_first: float | None = None  # after four skips of an artist, how often the next track is theirs
    skipped_artist_places: float | None = None  # and how many of the next ten are
    skipped_artist_most: int | None = None
    liked_artist_places: float | None = None  # of a new listener's ten, after five likes of an artist
    liked_artist_fewest: int | None = None


def measure(plays: pl.DataFrame) -> Measures:
    """`plays` has listener, at, track, artist, type, chosen and `scored`; the other rows are only the past."""
    plays = plays.sort("listener", "at", maintain_order=True).with_columns(day=pl.col("at").dt.date())
    opens = (pl.col("at").diff().over("listener") > timedelta(hours=1)).fill_null(True)
    plays = plays.with_columns(
        session=opens.cum_sum(), opens=opens, new=pl.struct("listener", "track").is_first_distinct()
    )
    plays = plays.filter("scored").with_columns(run=pl.struct("session", "artist").rle_id())
    same = [pl.col("artist").shift(-step).eq_missing(pl.col("artist")) for step in range(1, AHEAD + 1)]
    plays = plays.with_columns(
        next_same=same[0],
        ahead=pl.when(pl.col("session").shift(-AHEAD) == pl.col("session")).then(pl.sum_horizontal(same)),
        skips=(pl.col("type") == "skip").cast(pl.Int32).rolling_sum(SKIPS).over("run"),
    )
    named = plays.drop_nulls("artist")
    # A log that does not say what was started by hand is measured from the start of each session.
    seeds = named.filter("chosen" if plays["chosen"].any() else "opens").drop_nulls("ahead")
    skipped, repeats = named.filter(pl.col("skips") == SKIPS).drop_nulls("ahead"), _repeats(plays)
    figures = (
        repeats["repeat"].mean(),
        repeats.group_by("listener").agg(pl.col("repeat").mean())["repeat"].max(),
        seeds["ahead"].mean(),
        (seeds["ahead"] > 0).mean(),
        named.group_by("run").len()["len"].mean(),
        plays["new"].mean(),
        skipped["next_same"].mean(),
        skipped["ahead"].mean(),
        skipped["ahead"].max(),
    )
    return msgspec.convert(dict(zip(Measures.__struct_fields__, figures, strict=False)), Measures)


def _repeats(plays: pl.DataFrame) -> pl.DataFrame:
    """The plays of days that follow a day of listening, and whether each track was played on that day."""
    before = plays.select("listener", "track", day=pl.col("day") + timedelta(days=1), repeat=True).unique()
    following = plays.join(before, on=["listener", "day"], how="semi")
    return following.join(before, on=["listener", "day", "track"], how="left").with_columns(
        pl.col("repeat").fill_null(False)
    )
