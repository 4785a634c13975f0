"""What all listeners together have shown about each track, as kernels read it."""

from typing import NamedTuple

import numpy as np

from ..kernels import Record, inlined
from .sparse import Sparse

FOLLOWERS, PAIRS, NEIGHBOURS, ARTIST_TRACKS, POPULAR = 16, 16, 64, 32, 512
EMBEDDING = 16
PAIR_BASE = 2**32
SLOTS = 3  # temporal signals: a slot is one batch run
LEAD = 1.4  # votes by which a guess at an artist must lead to be used

TOP_PAIRS = np.dtype([("track", "i8"), ("weight", "f4")])  # as TOP_K, with `track` = first × PAIR_BASE + second
TOTALS = np.dtype(
    [
        ("heard", "f4"),  # plays weighted by attention
        ("skipped", "f4"),
        ("fans", "f4"),  # like `heard`, but a listener's n-th play counts 1/n
        ("trend", "f4"),  # `fans`, fading
        ("arrivals", "f4"),
        ("openings", "f4"),  # arrivals from another artist, or at the start of a session
        ("departures", "f4"),  # all the weight that its followers were given
        ("company", "f4"),  # all the weight that its neighbours were given
        ("shares", "f4", (SLOTS,)),
        ("guess", "i4"),  # for a track with no artist: the artist's row that its neighbours vote for
        ("lead", "f4"),  # by how many votes
    ]
)


class TrackStatistics(NamedTuple):
    """By catalogue row, but `artist_tracks` by artist's row. A track that no model has counted reads as zeros."""

    totals: Sparse  # TOTALS
    followers: Sparse  # TOP_K [FOLLOWERS]
    pairs: Sparse  # TOP_PAIRS [PAIRS]: the next two tracks, which tell apart the playlists that a track is on
    neighbours: Sparse  # TOP_K [NEIGHBOURS]
    embedding: Sparse  # float32 [EMBEDDING], of length 1
    artist_tracks: Sparse  # TOP_K [ARTIST_TRACKS]
    popular: np.ndarray
    share_range: np.ndarray  # [slot, (mean, maximum)] over the tracks with streams
    slot_ends: np.ndarray  # event time, newest first


@inlined
def artist_of(track: Record, totals: Record) -> int:
    """The row of a track's artist or, since events need not name one, of the artist that it is played amid; or 0.

    A guess serves candidates and features only: the rules on artists go by what is stated.
    """
    return track.artist_row if track.artist_row else totals.guess if totals.lead >= LEAD else 0
