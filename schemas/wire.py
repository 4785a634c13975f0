"""The JSON records of the public topics."""

import re
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, convert, field

MAX_NAME, MAX_TEXT, MAX_TAG, MAX_PATH = 512, 1024, 128, 4096  # characters
MAX_CREDITS = 64

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Timestamp = Annotated[datetime, Meta(tz=True)]
Milliseconds = Annotated[int, Meta(ge=0, lt=2**31)]
EventType = Literal["play", "skip", "stop", "like", "touch", "dislike", "start", "unrate"]
ANSWERED = ("play", "skip", "stop", "start")
Tag = Annotated[str, Meta(min_length=1, max_length=MAX_TAG)]
Tags = Annotated[list[Tag], Meta(max_length=256)]
Blocked = Annotated[list[Name], Meta(max_length=1000)]
Seeds = Annotated[list[Name], Meta(max_length=100)]
Count = Annotated[int, Meta(ge=1, le=100)]
Credits = Annotated[list[Text], Meta(max_length=MAX_CREDITS)]
Position = Annotated[int, Meta(ge=0, lt=2**15)]

_DAY = r"^(\d{4})(?:-(\d\d)(?:-(\d\d))?)?$"
_RELEASES = [
    {"type": "string", "format": "date-time"},
    {"type": "string", "pattern": _DAY},
    {"type": "integer", "minimum": 1, "maximum": 9999},
    {"type": "null"},
]
Release = Annotated[Any, Meta(extra_json_schema={"anyOf": _RELEASES})]  # msgspec has no union of a time and a date

_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def _storable(moment: datetime) -> datetime:
    """Times are stored in UTC, which has none for the first hour of year 1 in Paris: .NET's value for "unset"."""
    return min(max(moment, _FIRST), _LAST) if moment.tzinfo else moment


def _release(value: object) -> datetime:
    """A date, a month or a year stands for its first moment in UTC."""
    try:
        if type(value) is int:
            return datetime(value, 1, 1, tzinfo=UTC)
        if isinstance(value, date):
            return datetime(value.year, value.month, value.day, tzinfo=UTC)
        if isinstance(value, str) and (day := re.match(_DAY, value)):
            return datetime(int(day[1]), int(day[2] or 1), int(day[3] or 1), tzinfo=UTC)
        return convert(value, Timestamp)
    except (ValueError, OverflowError):
        raise ValueError(f"`released` is not a year, a date or a time with a timezone: {value!r:.40}") from None


class Event(Struct, omit_defaults=True, gc=False):
    """Something that a listener did with a track. `at` is when it started; `chosen`, that they started it by hand."""

    id: Name
    listener: Name
    track: Name
    type: EventType
    at: Timestamp
    artist: Text | None = None
    title: Text | None = None
    played_ms: Milliseconds | None = None
    duration_ms: Milliseconds | None = None
    recommendation: Name | None = None
    chosen: bool = False
    artists: Credits | None = None
    album: Text | None = None
    disc_number: Position | None = None
    track_number: Position | None = None
    arm: Name | None = None


class Pick(Struct, omit_defaults=True, gc=False):
    """One track of a recommendation, and why it is there."""

    track: str
    score: float
    reason: str


class Recommendation(Struct, gc=False):
    """The answer to a start or an outcome. `probability` is the chance that the first track had of coming first."""

    id: str
    listener: str
    after: str
    policy: str
    model: int
    attention: float
    tracks: list[Pick]
    probability: float = 1.0
    unknown_seeds: list[str] | UnsetType = UNSET  # of a query, if it had any


class SimilarArtist(Struct, gc=False):
    """An artist, and how like another they are, from 0 to 1."""

    artist: str
    score: float


class Mix(Struct):
    """A playlist for one side of a listener's taste, and the artists of theirs that it is built around."""

    name: str
    artists: list[str]
    tracks: list[Pick]


class Track(Struct, omit_defaults=True, gc=False):
    """An entry of the catalogue. `artist` is the credit as shown, and `artists` everyone in it, the main one first."""

    track: Name
    artist: Text | None = None
    title: Text | None = None
    duration_ms: Milliseconds | None = None
    released: Release = None  # always a datetime or None, once the record is made
    class_: Text | None = field(default=None, name="class")
    category: Text | None = None
    priority: bool = False
    tags: Tags | None = None
    vector: Annotated[list[float], Meta(min_length=1, max_length=1024)] | None = None
    artists: Credits | None = None
    album: Text | None = None
    disc_number: Position | None = None
    track_number: Position | None = None
    song: Name | None = None
    album_artist: Text | None = None
    path: Annotated[str, Meta(max_length=MAX_PATH)] | None = None  # or a URI: what a player opens

    def __post_init__(self) -> None:
        if self.released is None:
            return
        if not isinstance(self.released, datetime):
            self.released = _release(self.released)
        if self.released.year in (1, 9999):
            self.released = _storable(self.released)


class Listener(Struct, omit_defaults=True, gc=False):
    """A listener's profile, and the filters that hold for every list that they get."""

    listener: Name
    gender: Text | None = None
    age: Annotated[int, Meta(ge=0, le=150)] | None = None
    country: Text | None = None
    joined: Timestamp | None = None
    blocked_tracks: Blocked = []
    blocked_artists: Blocked = []
    require_tags: Tags = []
    exclude_tags: Tags = []
    any_tags: Tags = []
    min_duration_ms: Milliseconds | None = None
    max_duration_ms: Milliseconds | None = None
    artists: Seeds = []  # whom they say they like

    def __post_init__(self) -> None:
        if isinstance(self.joined, datetime):
            self.joined = _storable(self.joined)


class Filters(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """How many are asked for, and what they may be. These filters add to the listener's own."""

    count: Count | None = None
    blocked_tracks: Blocked = []
    blocked_artists: Blocked = []
    require_tags: Tags = []
    exclude_tags: Tags = []
    any_tags: Tags = []
    min_duration_ms: Milliseconds | None = None
    max_duration_ms: Milliseconds | None = None


class Query(Filters):
    """What a list should sound like, what it may hold, and when it is for. Its filters add to the listener's own."""

    seed_tracks: Seeds = []
    seed_artists: Seeds = []
    seed_tags: Tags = []
    playlist: bool = False
    at: Timestamp | None = None
    discoveries: Annotated[float, Meta(ge=0, le=1)] | None = None  # these three override the settings of their names
    per_artist: Annotated[int, Meta(ge=0, le=100)] | None = None
    focus: Annotated[float, Meta(ge=0, le=10)] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.at, datetime):
            self.at = _storable(self.at)


class DeadLetter(Struct):
    """A refused record: its bytes (base64 in JSON), where they came from, why, and when they were sent (`at`)."""

    topic: str
    partition: int
    offset: int
    cause: str
    key: bytes | None
    value: bytes | None
    truncated: bool = False
    at: Timestamp | None = None
    listener: str | UnsetType = UNSET  # whom a mapping found in it, so that their erasure covers it
