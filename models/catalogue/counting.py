"""Keeps the statistics of the tracks that have some.

The batch agent folds each run's counts into its own copy, and the model carries those same counts to the workers,
which fold them alike. That keeps a model as small as its run, however large the catalogue.
"""

from functools import cached_property
from operator import attrgetter

import numpy as np

from ...schemas.internal import Arrays
from ..kernels import distinct, grown
from ..kernels.top_k import TOP_K
from ..pausing import Pausing
from ..rows import SKIP
from .folding import fold_counts, shift_shares
from .sparse import Places, Sparse
from .statistics import (
    ARTIST_TRACKS,
    EMBEDDING,
    FOLLOWERS,
    NEIGHBOURS,
    PAIR_BASE,
    PAIRS,
    POPULAR,
    SLOTS,
    TOP_PAIRS,
    TOTALS,
    TrackStatistics,
)
from .table import TrackTable

TREND_FADE = 0.97  # each run
FOLDED_AT_ONCE = 1024  # counts: a millisecond or two of work
BY_TRACK = ("counts", "totals", "followers", "pairs", "neighbours", "embedding")
_viewed = attrgetter(*TrackStatistics._fields)


class Statistics:
    """The arrays of `TrackStatistics`, and `counts`: raw and exact, indexed by SKIP and PLAY."""

    def __init__(self) -> None:
        self._clear()

    @property
    def shares(self) -> Sparse:
        """[track, slot]: the track's share of the slot's distinct streams (Bayar et al., Eq. 1), newest first."""
        return self.totals["shares"]

    def __setattr__(self, name: str, value: object) -> None:
        vars(self)[name] = value
        vars(self).pop("view", None)

    @cached_property
    def view(self) -> TrackStatistics:
        """The same object until an array is replaced."""
        return TrackStatistics(*_viewed(self))

    def admit(self, rows: np.ndarray) -> None:
        """Gives distinct tracks room for statistics."""
        self.tracks.admit(rows)
        for name in BY_TRACK:
            setattr(self, name, Sparse(self.tracks.of_row, grown(getattr(self, name).values, self.tracks.size)))

    def admit_artists(self, rows: np.ndarray) -> None:
        self.artists.admit(rows)
        self.artist_tracks = Sparse(self.artists.of_row, grown(self.artist_tracks.values, self.artists.size))

    def put(self, name: str, rows: np.ndarray, stored: np.ndarray) -> None:
        """Fills admitted rows of one array. Format 1 kept shorter lists, which leaves free places at their ends."""
        target = getattr(self, name)
        Sparse(target.places, target.values[(slice(None), *map(slice, stored.shape[1:]))])[rows] = stored

    def fold(self, catalogue: TrackTable, counts: np.ndarray, boundary: int) -> Pausing[None]:
        """Takes in one run's COUNT rows. At a pause the statistics can be read, with a part of the run in them."""
        tracks = catalogue.rows_of(counts["track"])
        self.totals.values["trend"][: self.tracks.size] *= TREND_FADE
        for start in range(0, len(counts), FOLDED_AT_ONCE):
            yield
            part = slice(start, start + FOLDED_AT_ONCE)
            before = catalogue.rows_of(counts["before"][part])
            touched = distinct(np.append(tracks[part], before[before >= 0]))
            self.admit(touched)
            self.admit_artists(distinct(catalogue.table["artist_row"][touched]))
            fold_counts(counts[part], tracks[part], before, tracks, catalogue.table, self.counts, self.view)
        yield
        self.add_slot(tracks[(counts["fresh"] & counts["influence"] > 0) & (counts["kind"] != SKIP)], boundary)
        yield
        self.rank(catalogue)

    def add_slot(self, streams: np.ndarray, end: int) -> None:
        """Starts the temporal signals anew from the tracks of a slot's distinct streams."""
        tracks, streamed = np.unique(streams, return_counts=True)
        shares = streamed / max(len(streams), 1)
        self.admit(tracks)
        shift_shares(self.totals.values[: self.tracks.size])
        self.shares.values[self.tracks.of_row[tracks], 0] = shares
        self.share_range[1:], self.slot_ends[1:] = self.share_range[:-1].copy(), self.slot_ends[:-1].copy()
        self.share_range[0] = (shares.mean(), shares.max()) if len(shares) else 0
        self.slot_ends[0] = end

    def export(self, catalogue: TrackTable) -> Arrays:
        """For a whole model: every track's statistics, with the keys by which another process can renumber them."""
        return {name: getattr(self, name)[np.arange(len(catalogue))] for name in BY_TRACK} | {
            "keys": catalogue.track_rows.keys.copy(),
            "artist_keys": catalogue.artist_rows.keys.copy(),
            "artist_tracks": self.artist_tracks[np.arange(len(catalogue.artist_rows))],
            "share_range": self.share_range.copy(),
            "slot_ends": self.slot_ends.copy(),
        }

    def restore(self, catalogue: TrackTable, arrays: Arrays) -> None:
        rows, artists = catalogue.rows_of(arrays["keys"]), catalogue.artist_rows.number_all(arrays["artist_keys"])
        self._clear()
        self.admit(rows)
        self.admit_artists(artists)
        for name, places in [*((name, rows) for name in BY_TRACK if name in arrays), ("artist_tracks", artists)]:
            target = getattr(self, name)
            self.put(name, places, arrays[name])
            if target.values.dtype == TOP_K and len(rows):
                target["track"][places] = rows[target["track"][places]]
        if "pairs" in arrays and len(rows):  # format 1 has none
            first, second = divmod(arrays["pairs"]["track"], PAIR_BASE)
            self.pairs["track"][rows] = rows[first].astype(np.int64) * PAIR_BASE + rows[second]
        self.totals["guess"][rows] = artists[arrays["totals"]["guess"]]
        self.share_range[:], self.slot_ends[:] = arrays["share_range"], arrays["slot_ends"]
        self.rank(catalogue)

    def rank(self, catalogue: TrackTable) -> None:
        """Finds the `popular` tracks."""
        trend = self.totals.values["trend"][1 : self.tracks.size]
        least = np.partition(trend, -POPULAR)[-POPULAR] if len(trend) > POPULAR else 0
        places = np.flatnonzero((trend >= least) & (trend > 0))
        rows = self.tracks.rows[places]
        self.popular = rows[np.lexsort((catalogue.table["key"][rows], -trend[places]))][:POPULAR]

    def _clear(self) -> None:
        self.tracks, self.artists = Places(), Places()
        self.counts = Sparse(self.tracks.of_row, np.zeros((1, 2), np.int64))
        self.totals = Sparse(self.tracks.of_row, np.zeros(1, TOTALS))
        self.followers = Sparse(self.tracks.of_row, np.zeros((1, FOLLOWERS), TOP_K))
        self.pairs = Sparse(self.tracks.of_row, np.zeros((1, PAIRS), TOP_PAIRS))
        self.neighbours = Sparse(self.tracks.of_row, np.zeros((1, NEIGHBOURS), TOP_K))
        self.embedding = Sparse(self.tracks.of_row, np.zeros((1, EMBEDDING), np.float32))
        self.artist_tracks = Sparse(self.artists.of_row, np.zeros((1, ARTIST_TRACKS), TOP_K))
        self.popular = np.zeros(0, np.int32)
        self.share_range = np.zeros((SLOTS, 2), np.float32)
        self.slot_ends = np.zeros(SLOTS, np.int64)
