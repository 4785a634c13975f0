"""Joins what a log names in two ways: a song with and without its id, and names that only look the same.

A name that the log spells in one way is left as it is, since stored state may know it by that spelling.
"""

from dataclasses import dataclass

import polars as pl

from ..summary import Summary
from ..values import tidy


@dataclass(frozen=True)
class Renames:
    """For `listener` and `track`, a frame of the `old` names and the `new`."""

    columns: dict[str, pl.DataFrame]

    def apply(self, rows: pl.DataFrame) -> None:
        for column, names in self.columns.items():
            if names.height:
                codes = rows[column].to_physical().replace(*(name.to_physical() for name in names))
                rows.replace_column(rows.get_column_index(column), codes.cat.to(pl.Categorical))

    def concern(self) -> pl.Expr:
        """The rows whose listener or track has had several names."""
        return pl.any_horizontal(pl.col(column).is_in(names["new"].implode()) for column, names in self.columns.items())


def find_renames(rows: pl.LazyFrame, summary: Summary) -> Renames:
    songs = rows.select("track", "artist", "title", "unnamed").unique().collect(engine="streaming")
    listeners = _respelt(rows.select("listener").unique().collect(engine="streaming").to_series())
    by_id = _with_ids(songs)
    tracks = pl.concat([by_id, _respelt(songs.join(by_id, left_on="track", right_on="old", how="anti")["track"])])
    if by_id.height:
        summary.note(f"Tracks that appear with and without their id are read as one: {by_id.height:,}.")
    if respelt := listeners.height + tracks.height - by_id.height:
        summary.note(f"Names that differ only in how an accent or a space is stored are read as one: {respelt:,}.")
    if untitled := songs.filter(pl.col("unnamed") & pl.col("artist").is_null()).height:
        summary.note(f"{untitled:,} tracks have a title and no artist or id, so songs that share a title are one.")
    return Renames({"listener": listeners, "track": tracks})


def _with_ids(songs: pl.DataFrame) -> pl.DataFrame:
    """Songs with no id take that of the same artist and title. Two ids may be two recordings, and neither is taken."""
    song = ("artist", "title")
    unnamed = songs.filter("unnamed")
    named = songs.filter(~pl.col("unnamed")).join(unnamed, song, how="semi")
    pairs = unnamed.join(named.filter(pl.struct(song).is_unique()), song).select(old="track", new="track_right")
    return pairs.filter(pl.col("old") != pl.col("new"))


def _respelt(names: pl.Series) -> pl.DataFrame:
    """Of the names that look the same, the tidy one is kept, or else the first."""
    names = names.unique()
    odd = names.filter(names.cat.len_bytes() != names.cat.len_chars()).cast(pl.String)  # not ASCII
    untidy = pl.DataFrame({"old": odd, "tidy": tidy(odd)}).filter(pl.col("old") != pl.col("tidy"))
    present = pl.col("tidy").cast(pl.Categorical).is_in(names.implode())
    pairs = untidy.select("old", new=pl.when(present).then("tidy").otherwise(pl.col("old").min().over("tidy")))
    return pairs.filter(pl.col("old") != pl.col("new")).cast(pl.Categorical)
