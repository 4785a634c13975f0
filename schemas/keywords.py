"""The keywords of the library's calls, so that an editor can complete and check them. Records validate the values."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, TypedDict


class SettingsKeywords(TypedDict, total=False):
    """The fields of the groups in settings.py."""

    policy: str | type
    challenger: str | type
    challenger_share: float
    weighting: Literal["attention", "none", "cutoff"]
    augmentation: bool | None
    temporal_signals: bool
    seed: int
    tracks: int
    allow_repeats: bool
    per_artist: int
    discoveries: float
    explore: float
    blocked_tracks: Sequence[str]
    blocked_artists: Sequence[str]
    artist_skips: int
    focus: float
    fatigue_hours: float
    release_share: float
    batch_hours: float
    batch_events: int
    smoothing: bool
    smoothing_runs: int
    smoothing_lambda: float


class FilterKeywords(TypedDict, total=False):
    blocked_tracks: Sequence[str]
    blocked_artists: Sequence[str]
    require_tags: Sequence[str]
    exclude_tags: Sequence[str]
    any_tags: Sequence[str]
    min_duration_ms: int | None
    max_duration_ms: int | None


class QueryKeywords(FilterKeywords, total=False):
    count: int | None
    seed_tracks: Sequence[str]
    seed_artists: Sequence[str]
    seed_tags: Sequence[str]
    playlist: bool
    at: datetime | str | None
    discoveries: float | None
    per_artist: int | None
    focus: float | None
