"""What all listeners together have shown about each track.

The batch agent folds each run's counts into its own copy, and the model carries those same counts to the workers,
which fold them alike. That keeps a model as small as its run, however large the catalogue.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...schemas.internal import Arrays
from ..kernels import Record, Rows, grown, inlined, leaf, normal, scramble, sigmoid
from ..kernels.top_k import TOP_K, credit
from ..rows import BEFORE, PLAY, SKIP

if TYPE_CHECKING:
    from .tracks import Catalogue

FOLLOWERS, NEIGHBOURS, ARTIST_TRACKS, POPULAR = 16, 32, 32, 512
EMBEDDING = 16
SLOTS = 3  # temporal signals: a slot is one batch run
FADE = 0.998  # of a top-k list, each time that it is credited
TREND_FADE = 0.97  # each run
UNHEARD = 0.25  # what a play that nobody heard still says about order: autoplay follows albums and playlists
EMBEDDING_STEP = 0.05
LEAD = 1.4  # votes by which a guess at an artist must lead to be used

TOTALS = np.dtype(
    [
        ("heard", "f4"),  # plays weighted by attention
        ("skipped", "f4"),
        ("fans", "f4"),  # like `heard`, but a listener's n-th play counts 1/n
        ("trend", "f4"),  # `fans`, fading
        ("arrivals", "f4"),
        ("openings", "f4"),  # arnegatives from another artist, or at the start of a session
        ("departures", "f4"),  # all the weight that its followers were given
        ("company", "f4"),  # all the weight that its neighbours were given
        ("shares", "f4", (SLOTS,)),
        ("guess", "i4"),  # for a track with no artist: the artist's row that its neighbours vote for
        ("lead", "f4"),  # by how many votes
    ]
)


class TrackStatistics(NamedTuple):
    """The statistics as kernels read them, by catalogue row."""

    totals: Rows
    followers: Rows
    neighbours: Rows
    embedding: np.ndarray
    artist_tracks: Rows
    popular: np.ndarray
    share_range: np.ndarray  # [slot, (mean, maximum)] over the tracks with streams
    slot_ends: np.ndarray


class Statistics:
    def __init__(self, rows: int) -> None:
        self.counts = np.zeros((rows, 2), np.int64)  # raw and exact, indexed by SKIP and PLAY
        self.totals = np.zeros(rows, TOTALS)
        self.followers = np.zeros((rows, FOLLOWERS), TOP_K)
        self.neighbours = np.zeros((rows, NEIGHBOURS), TOP_K)
        self.embedding = np.zeros((rows, EMBEDDING), np.float32)  # of length 1, or 0 before a track's first model
        self.artist_tracks = np.zeros((1, ARTIST_TRACKS), TOP_K)
        self.popular = np.zeros(0, np.int32)
        self.share_range = np.zeros((SLOTS, 2), np.float32)
        self.slot_ends = np.zeros(SLOTS, np.int64)  # event time, newest first

    @property
    def shares(self) -> np.ndarray:
        """[track, slot]: the track's share of the slot's distinct streams (Bayar et al., Eq. 1), newest first."""
        return self.totals["shares"]

    def view(self) -> TrackStatistics:
        return TrackStatistics(*(getattr(self, name) for name in TrackStatistics._fields))

    def reserve(self, rows: int) -> None:
        for name in _BY_TRACK:
            setattr(self, name, grown(getattr(self, name), rows))

    def reserve_artists(self, rows: int) -> None:
        self.artist_tracks = grown(self.artist_tracks, rows)

    def fold(self, catalogue: "Catalogue", counts: np.ndarray, boundary: int) -> None:
        """Takes in one run's COUNT rows."""
        tracks, before = catalogue.rows_of(counts["track"]), catalogue.rows_of(counts["before"])
        self.totals["trend"] *= TREND_FADE
        _fold(counts, tracks, before, catalogue.table, self.counts, self.view())
        self.add_slot(tracks[(counts["fresh"] & counts["influence"] > 0) & (counts["kind"] != SKIP)], boundary)
        self._rank(catalogue)

    def add_slot(self, streams: np.ndarray, end: int) -> None:
        """Starts the temporal signals anew from the tracks of a slot's distinct streams."""
        tracks, streamed = np.unique(streams, return_counts=True)
        shares = streamed / max(len(streams), 1)
        _shift(self.totals)
        self.shares[tracks, 0] = shares
        self.share_range[1:], self.slot_ends[1:] = self.share_range[:-1].copy(), self.slot_ends[:-1].copy()
        self.share_range[0] = (shares.mean(), shares.max()) if len(shares) else 0
        self.slot_ends[0] = end

    def export(self, catalogue: "Catalogue") -> Arrays:
        """Everything, with the keys by which another process can renumber it."""
        arrays = {name: getattr(self, name)[: len(catalogue)].copy() for name in _BY_TRACK}
        return arrays | {
            "keys": catalogue.table["key"][: len(catalogue)].copy(),
            "artist_keys": np.array(catalogue.artist_keys),
            "artist_tracks": self.artist_tracks[: len(catalogue.artist_keys)].copy(),
            "share_range": self.share_range.copy(),
            "slot_ends": self.slot_ends.copy(),
        }

    def restore(self, catalogue: "Catalogue", arrays: Arrays) -> None:
        rows = catalogue.rows_of(arrays["keys"])
        artists = [catalogue.artist_row(key) for key in arrays["artist_keys"].tolist()]
        for name, places in [*((name, rows) for name in _BY_TRACK), ("artist_tracks", artists)]:
            target = getattr(self, name)
            target[:] = 0
            target[places] = arrays[name]
            if target.dtype == TOP_K and len(rows):
                target["track"][places] = rows[arrays[name]["track"]]
        self.totals["guess"] = np.array(artists)[self.totals["guess"]]
        self.share_range[:], self.slot_ends[:] = arrays["share_range"], arrays["slot_ends"]
        self._rank(catalogue)

    def _rank(self, catalogue: "Catalogue") -> None:
        trend = self.totals["trend"][: len(catalogue)]
        least = np.partition(trend, -POPULAR)[-POPULAR] if len(trend) > POPULAR else 0
        rows = np.flatnonzero((trend >= least) & (trend > 0))
        self.popular = rows[np.lexsort((catalogue.table["key"][rows], -trend[rows]))][:POPULAR].astype(np.int32)


_BY_TRACK = ("counts", "totals", "followers", "neighbours", "embedding")


@inlined
def artist_of(track: Record, totals: Record) -> int:
    """The row of a track's artist or, since events need not name one, of the artist that it is played amid; or 0.

    A guess serves candidates and features only: the rules on artists go by what is stated.
    """
    return track.artist_row if track.artist_row else totals.guess if totals.lead >= LEAD else 0


@inlined
def _vote(table: Rows, totals: Rows, track: int, voter: int, weight: float) -> None:
    """One step of Boyer and Moore's majority vote, with a guessed artist counting half."""
    artist, votes = artist_of(table[voter], totals[voter]), totals[track]
    if artist and not table[track].artist_row and track != voter:
        weight *= 1.0 if table[voter].artist_row else 0.5
        votes.lead += weight if votes.guess == artist else -weight
        if votes.lead < 0:
            votes.guess, votes.lead = artist, -votes.lead


@leaf
def _shift(totals: Rows) -> None:
    for row in range(len(totals)):
        shares = totals[row].shares
        shares[2], shares[1], shares[0] = shares[1], shares[0], 0.0


@leaf
def _fold(
    counts: Rows, tracks: np.ndarray, before: np.ndarray, table: Rows, raw: np.ndarray, statistics: TrackStatistics
) -> None:
    for i in range(len(counts)):
        count, track = counts[i], tracks[i]
        if count.kind in (PLAY, SKIP):
            raw[track, count.kind] += 1
        if not count.influence:
            continue
        # A listener's repeats count for less and less: their own history already speaks for them.
        totals, verdict, novelty = statistics.totals[track], 4 / (4 + count.familiarity), 1 / (1 + count.familiarity)
        if count.kind == SKIP:
            totals.skipped += verdict * count.heard
        else:
            totals.heard += verdict * count.heard * (count.kind == PLAY)
            totals.fans += novelty * count.heard
            totals.trend += novelty * count.heard
        weight = UNHEARD if count.kind == SKIP else UNHEARD + (1 - UNHEARD) * count.heard
        previous = before[i, 0]
        if previous >= 0:
            _vote(table, statistics.totals, track, previous, np.sqrt(novelty))
            _vote(table, statistics.totals, previous, track, np.sqrt(novelty))
        artist = artist_of(table[track], totals)
        totals.arrivals += novelty
        totals.openings += novelty * (previous < 0 or artist_of(table[previous], statistics.totals[previous]) != artist)
        if artist:
            credit(statistics.artist_tracks[artist], track, novelty * weight, 0.9995)
        if previous >= 0:
            weight_in_order = (0.5 + weight / 2) / (1 + count.habit) ** 1.5
            statistics.totals[previous].departures += weight_in_order
            credit(statistics.followers[previous], track, weight_in_order, FADE)
        _join(statistics, before[i], track, (0.5 + weight / 2) * np.sqrt(novelty))
        _seed(statistics.embedding[track], count.track)
        draw = scramble(count.offset ^ count.track)
        partner = before[i, np.int64(draw % np.uint64(BEFORE))]
        if partner >= 0 and count.kind != SKIP:
            stranger = tracks[np.int64((draw >> np.uint64(8)) % np.uint64(len(tracks)))]
            _pull(statistics.embedding[track], statistics.embedding[partner], 1.0, weight * verdict)
            _pull(statistics.embedding[track], statistics.embedding[stranger], 0.0, weight * verdict)


@leaf
def _join(statistics: TrackStatistics, before: np.ndarray, track: int, weight: float) -> None:
    """Makes a track a neighbour of those just before it, and the nearest two neighbours of it."""
    for distance in range(BEFORE):
        other = before[distance]
        if other < 0 or other == track:
            continue
        statistics.totals[other].company += weight
        credit(statistics.neighbours[other], track, weight, FADE)
        if distance < 2:
            statistics.totals[track].company += weight / 2
            credit(statistics.neighbours[track], other, weight / 2, FADE)


@leaf
def _seed(vector: np.ndarray, key: int) -> None:
    if vector[0] == 0 and vector[1] == 0:
        for i in range(EMBEDDING):
            vector[i] = normal(key, i)
        _normalise(vector)


@leaf
def _pull(a: np.ndarray, b: np.ndarray, label: float, weight: float) -> None:
    """One step of skip-gram with negative sampling, on the unit sphere."""
    cosine, length = 0.0, 0.0
    for i in range(EMBEDDING):
        cosine += a[i] * b[i]
        length += b[i] * b[i]
    if length == 0:
        return
    step = np.float32(6 * EMBEDDING_STEP * weight * (label - sigmoid(6 * cosine - 3)))
    for i in range(EMBEDDING):
        a[i], b[i] = a[i] + step * b[i], b[i] + step * a[i]
    _normalise(a)
    _normalise(b)


@leaf
def _normalise(vector: np.ndarray) -> None:
    length = np.float32(1e-12)
    for i in range(EMBEDDING):
        length += vector[i] * vector[i]
    scale = np.float32(1.0) / np.sqrt(length)
    for i in range(EMBEDDING):
        vector[i] *= scale
