"""All that a partition holds of one listener, by name."""

from datetime import UTC, datetime
from functools import cache

import numpy as np

from ...schemas.listener_data import Export, HeardTrack
from ...schemas.web import RatedTrack
from ...schemas.wire import Listener
from ..catalogue.tracks import Catalogue
from ..listeners.history import CHOSEN, FULL, OURS, OWN
from ..listeners.pages import times_of
from ..listeners.preferences import Rating
from ..rows import KINDS, SKIP, key_of
from .relevance import Relevance
from .sessions import Sessions

_TYPES = {kind: name for name, kind in KINDS.items()}
_STARTED_BY: dict = {OWN: "queue", CHOSEN: "hand", OURS: "recommendation"}


def export(sessions: Sessions, relevance: Relevance, profile: Listener) -> Export:
    """The history ends in any tracks that have started and not ended."""
    listener, catalogue, key = profile.listener, relevance.ranker.shared.catalogue, key_of(profile.listener)

    @cache
    def names(row: int) -> tuple[str, str | None, str | None]:
        track = catalogue.describe(catalogue.names[row], content=False)
        return track.track, track.artist, track.title

    history, entries = [], relevance.history(listener)
    fields = entries[["track", "kind", "origin", "share", "attention", "weight"]].tolist()
    for (row, kind, origin, share, attention, weight), time in zip(fields, times_of(entries).tolist(), strict=True):
        at, played = _moment(time), _share(share) if kind == SKIP and share else None
        scored = (_share(attention), _share(weight)) if weight else (None, None)
        history.append(HeardTrack(*names(row), _TYPES[kind], at, _STARTED_BY[origin], played, *scored))
    for row, at, chosen, ours in relevance.ranker.playing.get(key)[["track", "at", "chosen", "ours"]].tolist():
        started_by = _STARTED_BY[CHOSEN if chosen else OURS if ours else OWN]
        history.append(HeardTrack(*names(row), "start", _moment(at), started_by, None, None, None))
    ratings = relevance.ranker.preferences.get(key).ratings
    likes, dislikes = (rated_tracks(catalogue, ratings, liked, None) for liked in (True, False))
    return Export(listener, profile, likes, dislikes, history, list(sessions.merged(listener)))


def rated_tracks(catalogue: Catalogue, ratings: dict[int, Rating], liked: bool, limit: int | None) -> list[RatedTrack]:
    """Newest first."""
    keys = [key for key, rating in reversed(ratings.items()) if rating.liked == liked][:limit]
    rows = catalogue.rows_of(np.array(keys, np.int64)).tolist()
    tracks = (catalogue.describe(catalogue.names[row], content=False) for row in rows)
    return [
        RatedTrack(track.track, track.artist, track.title, _moment(ratings[key].at))
        for track, key in zip(tracks, keys, strict=True)
    ]


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def _share(out_of_full: int) -> float:
    return round(out_of_full / FULL, 2)
