"""Why a track is in a list. docs/policy.md defines each reason."""

import numpy as np

from ..candidates import features as f
from ..candidates.evidence import EVIDENCE, GAIN, INTENT_ARTIST, LIKED, PRERANK_WEIGHTS, SOURCES, TRENDING
from ..candidates.recency import BINS
from ..candidates.sources.popular import LAUNCH
from ..kernels import Record, inlined, leaf, quick_log

REASONS = ("catalogue", "new-release", *dict.fromkeys(kind.reason for kind in EVIDENCE))
CATALOGUE, NEW_RELEASE = 0, 1
_ARTIST, _FAVOURITE, _TRENDING = map(REASONS.index, ("same-artist", "favourite", "trending"))
_ORDERS = tuple(map(REASONS.index, ("your-order", "follows", "next-on-album")))  # these say more than "same-artist"
_REASON_OF = np.array([REASONS.index(kind.reason) for kind in EVIDENCE])


@leaf
def reason_for(features: np.ndarray, column: int, track: Record) -> int:
    """The source that did most to make the track a candidate, among those whose reason is true of it."""
    if features[LIKED, column]:
        return _REASON_OF[LIKED]
    reason, most = CATALOGUE, 0.0
    for source in range(SOURCES):
        priority = PRERANK_WEIGHTS[source] * features[source, column] * (1 + features[source, column])
        if priority > most and _is_true(_REASON_OF[source], features, column, track):
            reason, most = _REASON_OF[source], priority
    if features[INTENT_ARTIST, column] and reason not in _ORDERS and track.artist_row:
        return _ARTIST
    return NEW_RELEASE if reason in (_TRENDING, CATALOGUE) and is_release(features, column, track) else reason


@inlined
def is_release(features: np.ndarray, column: int, track: Record) -> bool:
    """Whether a candidate was offered as a release, and has priority or is not yet in the last recency bin."""
    launched = features[TRENDING, column] >= quick_log(GAIN * LAUNCH)
    return launched and (track.priority or not features[f.RECENCY + BINS - 1, column])


@inlined
def _is_true(reason: int, features: np.ndarray, column: int, track: Record) -> bool:
    if reason == _ARTIST:
        return track.artist_row != 0  # and not merely guessed
    if reason == _FAVOURITE:
        return not features[f.OWN_SKIPPED_LAST, column]
    return reason != _TRENDING or features[f.TREND, column] > 0
