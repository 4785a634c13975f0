"""Joins what a log names in two ways: a song with and without its id, and names that only look the same.
Also parts what it names in one way: different pieces of one title.

A name that the log spells in one way is left as it is, since stored state may know it by that spelling.
"""

from dataclasses import dataclass
from itertools import islice

import polars as pl

from ..pieces import are_one_piece, free_name
from ..summary import Summary
from ..values import tidy

_MOST_PIECES = 64  # of one name, that a track is compared with


@dataclass(frozen=True)
class Renames:
    """For `listener` and `track`, a frame of the `old` names and the `new`. `pieces` has the `new` name of a `track`
    on an `album`, for those that are not the piece that first had the name."""

    columns: dict[str, pl.DataFrame]
    pieces: pl.DataFrame

    def apply(self, rows: pl.DataFrame) -> None:
        for column, names in self.columns.items():
            if names.height:
                rows.replace_column(rows.get_column_index(column), _renamed(rows[column], names))
        if self.pieces.height:
            found = rows.select("track", "album").join(self.pieces, ("track", "album"), "left", maintain_order="left")
            rows.replace_column(rows.get_column_index("track"), found["new"].fill_null(rows["track"]).alias("track"))

    def concern(self) -> pl.Expr:
        """The rows whose listener or track has had several names."""
        return pl.any_horizontal(pl.col(column).is_in(names["new"].implode()) for column, names in self.columns.items())


NO_RENAMES = Renames({}, pl.DataFrame())


def find_renames(rows: pl.LazyFrame, summary: Summary) -> Renames:
    first = rows.group_by("track", "artist", "title", "unnamed").agg(pl.col("at").min())
    songs = first.collect(engine="streaming")
    listeners = _respelt(rows.select("listener").unique().collect(engine="streaming").to_series())
    by_id = _with_ids(songs)
    left = songs.join(by_id, left_on="track", right_on="old", how="anti")
    recased = _recased(left.filter("unnamed"))
    respelt = _respelt(left.filter(~pl.col("track").is_in(pl.concat(recased).implode()))["track"])
    tracks = pl.concat([by_id, recased, respelt])
    if by_id.height:
        summary.note(f"Tracks that appear with and without their id are read as one: {by_id.height:,}.")
    if count := listeners.height + tracks.height - by_id.height:
        summary.note(
            f"Names that differ only in letter case or in how an accent or a space is stored are one: {count:,}."
        )
    if untitled := songs.filter(pl.col("unnamed") & pl.col("artist").is_null()).height:
        summary.note(f"{untitled:,} tracks have a title and no artist or id, so songs that share a title are one.")
    pieces = _pieces(rows, tracks, summary) if "album" in rows.collect_schema() else pl.DataFrame()
    if "alias" in rows.collect_schema():
        tracks = pl.concat([tracks, _aliases(rows, songs["track"], tracks)])
    return Renames({"listener": listeners, "track": tracks}, pieces)


def _renamed(names: pl.Series, renames: pl.DataFrame) -> pl.Series:
    return names.to_physical().replace(*(name.to_physical() for name in renames)).cat.to(pl.Categorical)


def _folded(names: pl.Series) -> pl.Series:
    return tidy(names.cast(pl.String)).str.to_lowercase()


def _recased(songs: pl.DataFrame) -> pl.DataFrame:
    """Of the names that differ in letter case, the first that was played is kept, as a longer export would keep it."""
    names = songs.select(old=pl.col("track").cast(pl.String), at="at", key=_folded(songs["track"]))
    names = (
        names.filter(pl.col("key").is_duplicated()).sort("at", "old").unique("old", keep="first", maintain_order=True)
    )
    cased = names.with_columns(tidy=tidy(names["old"])).filter(pl.col("tidy").n_unique().over("key") > 1)
    pairs = cased.select("old", new=pl.col("old").first().over("key"))
    return pairs.filter(pl.col("old") != pl.col("new")).cast(pl.Categorical)


def _aliases(rows: pl.LazyFrame, tracks: pl.Series, renames: pl.DataFrame) -> pl.DataFrame:
    """A rating may know a track only by the `alias` that its plays have."""
    plays = rows.filter(pl.col("alias").is_in(tracks.implode())).sort("at").select(old="alias", new="track")
    pairs = plays.unique("old", keep="first").collect(engine="streaming")
    return pairs.with_columns(_renamed(pairs["new"], renames)).filter(pl.col("old") != pl.col("new"))


def _pieces(rows: pl.LazyFrame, renames: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    facts = pl.col("at").min(), pl.col("title").first(), pl.col("duration_ms").max()
    found = rows.filter(pl.col("unnamed") & pl.col("album").is_not_null()).group_by("track", "album").agg(facts)
    found = found.collect(engine="streaming")
    found = found.with_columns(_renamed(found["track"], renames)).group_by("track", "album").agg(facts)
    several = found.filter(pl.col("track").is_duplicated()).cast({pl.Categorical: pl.String}).sort("at", "album")
    parted, lengths = [], dict[str, dict[str, int | None]]()  # for each name, its pieces' names and lengths
    by_album: dict[tuple[str, str], str] = {}
    for track, album, _, title, length in several.iter_rows():
        pieces = lengths.setdefault(track, {})
        same = (name for name, known in islice(pieces.items(), _MOST_PIECES) if are_one_piece(title, length, known))
        name = by_album.get((track, album.lower())) or next(same, None) or free_name(track, album, pieces)
        by_album[track, album.lower()] = name
        pieces.setdefault(name, length)
        if name != track:
            parted.append((track, album, name))
    if parted:
        count = len({name for _, _, name in parted})
        summary.note(f"Tracks that share a name with another piece, and are told apart by their album: {count:,}.")
    return pl.DataFrame(parted, dict.fromkeys(("track", "album", "new"), pl.Categorical), orient="row")


def _with_ids(songs: pl.DataFrame) -> pl.DataFrame:
    """Songs with no id take that of the same artist and title. Two ids may be two recordings, and neither is taken."""
    song = ("artist", "title")
    if songs["unnamed"].n_unique() > 1:
        songs = songs.with_columns(_folded(songs[name]) for name in song).unique(("track", *song))
    unnamed = songs.filter("unnamed")
    named = songs.filter(~pl.col("unnamed")).join(unnamed, song, how="semi")
    pairs = unnamed.join(named.filter(pl.struct(song).is_unique()), song).select(old="track", new="track_right")
    return pairs.filter(pl.col("old") != pl.col("new")).unique("old")


def _respelt(names: pl.Series) -> pl.DataFrame:
    """Of the names that look the same, the tidy one is kept, or else the first."""
    names = names.unique()
    odd = names.filter(names.cat.len_bytes() != names.cat.len_chars()).cast(pl.String)  # not ASCII
    untidy = pl.DataFrame({"old": odd, "tidy": tidy(odd)}).filter(pl.col("old") != pl.col("tidy"))
    present = pl.col("tidy").cast(pl.Categorical).is_in(names.implode())
    pairs = untidy.select("old", new=pl.when(present).then("tidy").otherwise(pl.col("old").min().over("tidy")))
    return pairs.filter(pl.col("old") != pl.col("new")).cast(pl.Categorical)
