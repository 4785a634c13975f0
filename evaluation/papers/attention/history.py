"""A listening log as the attention-bias paper cuts it: sessions, six subsets, and a held-out rest."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
from scipy.cluster.vq import kmeans2

from ....models.catalogue.statistics import EMBEDDING
from ....models.clock import SESSION_GAP_MS
from ....schemas.errors import SkipwiseError

SUBSETS = ("I", "II", "III", "IV", "V", "VI")
STEPS = 100  # picks in a session; only sessions with more events than this are replayed
CANDIDATES = 100
CATEGORIES = 24

_HALF_YEARS = [int(datetime(2006 + n // 2, 1 + 6 * (n % 2), 1, tzinfo=UTC).timestamp()) * 1000 for n in range(7)]


class History(NamedTuple):
    """Listeners, tracks and artists are numbered in the order of their names."""

    listeners: list[str]
    tracks: list[str]
    artists: list[str]
    artist_of: np.ndarray  # by track; a track with no artist has a number of its own, past the names
    # One entry an event, by listener and then by time:
    listener: np.ndarray
    track: np.ndarray
    played: np.ndarray
    labelled: np.ndarray
    streak: np.ndarray  # untouched plays just before it, in its session
    session: np.ndarray
    period: np.ndarray  # -1 before the subsets, 0 to 5 within them, 6 after
    # The sessions that are long enough to replay, in time order:
    openings: np.ndarray  # index of the first event
    boundaries: np.ndarray  # of the periods, in milliseconds


def cut(events: pl.DataFrame) -> History:
    events = events.filter(pl.col("type").is_in(["play", "skip", "stop"]))
    listeners, listener = _numbered(events["listener"])
    tracks, track = _numbered(events["track"])
    artists, artist = _numbered(events["artist"])
    if len(tracks) < CANDIDATES:
        raise SkipwiseError(f"the log has {len(tracks)} tracks; the simulation needs at least {CANDIDATES}")
    artist_of = len(artists) + np.arange(len(tracks))
    artist_of[track[artist >= 0]] = artist[artist >= 0]

    order = np.argsort(listener, kind="stable")
    listener, track, at = listener[order], track[order], events["at"].dt.epoch("ms").to_numpy()[order]
    opens = np.r_[True, (np.diff(listener) != 0) | (np.diff(at) > SESSION_GAP_MS)]
    session = np.cumsum(opens, dtype=np.int32) - 1
    openings = np.flatnonzero(opens)[np.bincount(session) > STEPS]
    openings = openings[np.argsort(at[openings], kind="stable")]
    boundaries = _boundaries(at[openings])
    period = (np.searchsorted(boundaries, at, side="right") - 1).astype(np.int8)

    played, labelled = (events["type"] == "play").to_numpy()[order], events["labelled"].to_numpy()[order]
    for part in ((period >= 0) & (period < len(SUBSETS)), period == len(SUBSETS)):
        if len(np.unique(played[labelled & part])) < 2:
            raise SkipwiseError("the log has too few skips to learn tastes from; give another, or no LOG at all")
    places = np.arange(len(played), dtype=np.int32)
    restarts = opens | np.r_[False, (events["type"] == "skip").to_numpy()[order][:-1]]
    streak = places - np.maximum.accumulate(places * restarts)
    names, rows = (listeners, tracks, artists, artist_of), (listener, track, played, labelled, streak, session, period)
    return History(*names, *rows, openings, boundaries)


def _numbered(column: pl.Series) -> tuple[list[str], np.ndarray]:
    """The distinct names in order, and each row's place among them, or -1 for a null."""
    names = column.unique().drop_nulls().cast(pl.String).sort()
    return names.to_list(), column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _boundaries(starts: np.ndarray) -> np.ndarray:
    """The paper's half-years if the log covers them, and otherwise eight parts with as many long sessions each:
    one before the subsets, and one after."""
    parts = len(SUBSETS) + 2
    equal = starts[np.arange(1, parts) * len(starts) // parts] if len(starts) >= parts else np.array(_HALF_YEARS)
    for boundaries in (np.array(_HALF_YEARS), equal):
        if np.bincount(np.searchsorted(boundaries, starts, side="right"), minlength=parts)[1:].all():
            return boundaries
    raise SkipwiseError(
        f"the log has {len(starts)} sessions of over {STEPS} events, and the simulation needs {parts} that start at "
        "different times; give a longer log, or no LOG at all"
    )


def sound_alike(history: History, seed: int) -> dict[str, np.ndarray]:
    """A unit vector for each track, from the sessions that it is heard in, and a cluster of such vectors.

    They stand in for the paper's audio features, which no log holds. They know nothing of skips.
    """
    random = np.random.default_rng(seed)
    heard = scipy.sparse.csr_array((np.ones(len(history.track), np.float32), (history.track, history.session)))
    heard.data[:] = 1
    heard = (heard * (heard.sum(axis=1) ** -0.5)[:, None] * heard.sum(axis=0) ** -0.5).tocsr().astype(np.float32)
    # A few rounds of subspace iteration are a short random walk. Run to the end, they would find only the
    # smallest cliques, the albums that one listener plays alone.
    vectors = random.standard_normal((len(history.tracks), EMBEDDING + 1), np.float32)
    for _ in range(8):
        vectors = np.linalg.qr(heard @ (heard.T @ vectors))[0]
    vectors = vectors[:, 1:]  # the first direction is popularity
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return {"vectors": vectors, "category": kmeans2(vectors, CATEGORIES, minit="points", rng=random)[1]}
