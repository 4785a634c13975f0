"""Turns a listening log into the robust bandit's setting: consecutive runs, each with a basket of promoted tracks."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
import scipy.sparse.linalg
from scipy.cluster.vq import kmeans, vq

from ....models.candidates.recency import HOUR, SIGNALS
from ....schemas.errors import SkipwiseError
from ....schemas.wire import Track

BASKET = 50
TURNOVER = 5  # tracks that leave, and enter, at each run
LAUNCHES = 3  # of those that enter, at most this many are new to the log
REST = 20  # runs before a track may come back
RUN_HOURS = 72
CATEGORIES = 8
CLASSES = ((0.02, "star"), (0.2, "known"), (1.0, "niche"))  # by the artist's rank in listeners, as a share


class Campaign(NamedTuple):
    """Run `n` promotes `baskets[n]` from `boundaries[n]` to `boundaries[n + 1]`."""

    boundaries: np.ndarray
    baskets: list[list[Track]]
    events: pl.DataFrame  # listener, track, type, artist and at (milliseconds), in order, from three runs earlier


def rotate_basket(events: pl.DataFrame, runs: int) -> Campaign:
    """The last runs of a log. What is promoted in a run, and how it is labelled, comes from before that run."""
    events = events.filter(pl.col("type").is_in(["play", "skip", "stop"]))
    events = events.select("listener", "track", "type", "artist", pl.col("at").dt.epoch("ms"))
    boundaries = _boundaries(events["at"].to_numpy(), runs)
    known = events.group_by("track").agg(pl.col("artist").drop_nulls().first(), released=pl.col("at").min())
    known = known.cast({"track": pl.String, "artist": pl.String})
    history = between(events, 0, boundaries[0]).select("artist", "listener").drop_nulls().unique()
    known = known.join(_label_artists(history.cast(pl.String)), on="artist", how="left").with_columns(
        pl.col("class").fill_null(pl.when(pl.col("artist").is_not_null()).then(pl.lit("debut")))
    )
    length = boundaries[1] - boundaries[0]
    events = between(events, boundaries[0] - SIGNALS * length, boundaries[-1]).with_columns(
        pl.exclude("at").cast(pl.String)
    )

    baskets: list[list[Track]] = []
    last_promoted: dict[str, int] = {}
    for run, start in enumerate(boundaries[:-1]):
        since = start - length
        staying = baskets[-1][TURNOVER:] if baskets and len(baskets[-1]) == BASKET else (baskets or [[]])[-1]
        resting = [track for track, last in last_promoted.items() if run - last <= REST]
        recent = between(events, since, start).filter(pl.col("type") == "play", ~pl.col("track").is_in(resting))
        chart = recent.group_by("track").agg(listeners=pl.col("listener").n_unique()).join(known, on="track")
        chart = chart.sort("listeners", "track", descending=[True, False])
        new = pl.col("released") >= since
        entering = pl.concat([chart.filter(new).head(LAUNCHES), chart.filter(~new).head(BASKET)])
        baskets.append(staying + [_track(row) for row in entering.head(BASKET - len(staying)).iter_rows(named=True)])
        last_promoted |= {track.track: run for track in baskets[-1]}
    return Campaign(boundaries, baskets, events)


def between(events: pl.DataFrame, start: int, end: int) -> pl.DataFrame:
    first, last = events["at"].search_sorted(pl.Series([start, end]), side="left")
    return events[first:last]


def _boundaries(times: np.ndarray, runs: int) -> np.ndarray:
    """Runs are shortened if they would take up more than four fifths of the log: labels need a history."""
    if len(times) < 100 * runs or times[-1] - times[0] < runs * HOUR:
        raise SkipwiseError(
            f"the log is too short for {runs} runs: give one with at least {100 * runs:,} plays over {runs} hours"
        )
    # A log collected listener by listener thins out at its end.
    first, end = times[0], times[int(0.99 * len(times))]
    length = min(RUN_HOURS * HOUR, (end - first) * 4 // 5 // runs + 1)
    return end - length * np.arange(runs, -1, -1)


def _label_artists(pairs: pl.DataFrame) -> pl.DataFrame:
    """A class from each artist's number of listeners, and a category from who those listeners are."""
    pairs = pairs.sort("artist", "listener")
    artists = pairs.group_by("artist", maintain_order=True).len()
    rank = artists["len"].rank("min", descending=True).to_numpy() - 1
    classes = np.searchsorted([share * len(artists) for share, _ in CLASSES], rank, side="right")
    return artists.select(
        "artist",
        pl.Series("class", [CLASSES[index][1] for index in classes], pl.String),
        pl.Series("category", [f"cluster {index + 1}" for index in _clusters(pairs)], pl.String),
    )


def _clusters(pairs: pl.DataFrame) -> np.ndarray:
    artist, listener = (pairs[name].rank("dense").to_numpy().astype(int) - 1 for name in ("artist", "listener"))
    artists = pairs["artist"].n_unique()
    if min(artists, pairs["listener"].n_unique()) <= CATEGORIES + 1:
        return np.zeros(artists, int)
    scale = (np.bincount(artist)[artist] * np.bincount(listener)[listener]) ** -0.5
    matrix = scipy.sparse.csr_array((scale, (artist, listener)))
    # The largest direction, which comes last, is popularity: that is the class's business.
    directions = np.asarray(scipy.sparse.linalg.svds(matrix, CATEGORIES + 1, rng=0)[0])[:, :-1]
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
    return vq(directions, kmeans(directions, CATEGORIES, iter=5, rng=0)[0])[0]


def _track(row: dict) -> Track:
    return Track(
        row["track"],
        row["artist"],
        released=moment(row["released"]),
        class_=row["class"],
        category=row["category"],
        priority=row["class"] == "star",
    )


def moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)
