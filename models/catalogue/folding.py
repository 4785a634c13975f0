"""The kernels that fold a batch run's counts into the track statistics."""

import numpy as np

from ..kernels import Rows, inlined, leaf, normal, scramble, sigmoid
from ..kernels.top_k import credit
from ..rows import BEFORE, PLAY, SKIP
from .sparse import Sparse
from .statistics import EMBEDDING, PAIR_BASE, TrackStatistics, artist_of

FADE = 0.998  # of a top-k list, each time that it is credited
UNHEARD = 0.25  # what a play that nobody heard still says about order: autoplay follows albums and playlists
BACKWARD, FARTHER = 0.7, 0.85  # the weight of a neighbour that came before the track, and of each step between them
EMBEDDING_STEP = 0.05


@inlined
def _vote(table: Rows, totals: Sparse, track: int, voter: int, weight: float) -> None:
    """One step of Boyer and Moore's majority vote, with a guessed artist counting half."""
    artist, votes = artist_of(table[voter], totals[voter]), totals[track]
    if artist and not table[track].artist_row and track != voter:
        weight *= 1.0 if table[voter].artist_row else 0.5
        votes.lead += weight if votes.guess == artist else -weight
        if votes.lead < 0:
            votes.guess, votes.lead = artist, -votes.lead


@leaf
def shift_shares(totals: Rows) -> None:
    for row in range(len(totals)):
        shares = totals[row].shares
        shares[2], shares[1], shares[0] = shares[1], shares[0], 0.0


@leaf
def fold_counts(
    counts: Rows,
    tracks: np.ndarray,
    before: np.ndarray,
    strangers: np.ndarray,
    table: Rows,
    raw: Sparse,
    statistics: TrackStatistics,
) -> None:
    """`tracks` and `before` are the counts' rows in the catalogue. Negative samples are drawn from `strangers`."""
    for i in range(len(counts)):
        count, track = counts[i], tracks[i]
        if count.kind in (PLAY, SKIP):
            raw[track][count.kind] += 1
        if not count.influence:
            continue
        # A listener's repeats count for less and less: their own history already speaks for them.
        anew = 1 - count.worn
        totals, verdict, novelty = statistics.totals[track], 4 / (4 + count.familiarity), anew / (1 + count.familiarity)
        if count.kind == SKIP:
            totals.skipped += verdict * count.heard
        else:
            totals.heard += verdict * count.heard * (count.kind == PLAY)
            totals.fans += novelty * count.heard
            totals.trend += novelty * count.heard
        if not anew:
            continue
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
            weight_in_order = anew * (0.5 + weight / 2) / (1 + count.habit) ** 1.5
            statistics.totals[previous].departures += weight_in_order
            credit(statistics.followers[previous], track, weight_in_order, FADE)
            if before[i, 1] >= 0:
                credit(statistics.pairs[before[i, 1]], np.int64(previous) * PAIR_BASE + track, weight_in_order, FADE)
        _join(statistics, before[i], track, (0.5 + weight / 2) * np.sqrt(anew * novelty))
        _seed(statistics.embedding[track], count.track)
        draw = scramble(count.offset ^ count.track)
        partner = before[i, np.int64(draw % np.uint64(BEFORE))]
        if partner >= 0 and count.kind != SKIP:
            stranger = strangers[np.int64((draw >> np.uint64(8)) % np.uint64(len(strangers)))]
            _pull(statistics.embedding[track], statistics.embedding[partner], 1.0, weight * verdict)
            _pull(statistics.embedding[track], statistics.embedding[stranger], 0.0, weight * verdict)


@leaf
def _join(statistics: TrackStatistics, before: np.ndarray, track: int, weight: float) -> None:
    """Makes a track and those just before it each other's neighbours."""
    for other in before:
        if other >= 0 and other != track:
            statistics.totals[other].company += weight
            credit(statistics.neighbours[other], track, weight, FADE)
            statistics.totals[track].company += BACKWARD * weight
            credit(statistics.neighbours[track], other, BACKWARD * weight, FADE)
        weight *= FARTHER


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
