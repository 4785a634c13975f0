"""The JSON records of the public topics."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

Name = Annotated[str, Meta(min_length=1, max_length=512)]
Text = Annotated[str, Meta(max_length=1024)]
Timestamp = Annotated[datetime, Meta(tz=True)]
Milliseconds = Annotated[int, Meta(ge=0, lt=2**31)]
EventType = Literal["play", "skip", "stop", "like", "touch", "dislike"]
Tag = Annotated[str, Meta(min_length=1, max_length=128)]
Tags = Annotated[list[Tag], Meta(max_length=256)]
Blocked = Annotated[list[Name], Meta(max_length=1000)]
Seeds = Annotated[list[Name], Meta(max_length=100)]
Count = Annotated[int, Meta(ge=1, le=100)]

_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def _storable(moment: datetime) -> datetime:
    """Times are stored in UTC, which has none for the first hour of year 1 in Paris: .NET's value for "unset"."""
    return min(max(moment, _FIRST), _LAST) if moment.tzinfo else moment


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


class Pick(Struct, omit_defaults=True, gc=False):
    """One track of a recommendation, and why it is there."""

    track: str
    score: float
    reason: str


class Recommendation(Struct, gc=False):
    """The answer to a play, skip or stop. `probability` is the chance that the first track had of coming first."""

    id: str
    listener: str
    after: str
    policy: str
    model: int
    attention: float
    tracks: list[Pick]
    probability: float = 1.0
    unknown_seeds: list[str] | UnsetType = UNSET  # of a query, if it had any


class Track(Struct, omit_defaults=True, gc=False):
    """An entry of the catalogue."""

    track: Name
    artist: Text | None = None
    title: Text | None = None
    duration_ms: Milliseconds | None = None
    released: Timestamp | None = None
    class_: Text | None = field(default=None, name="class")
    category: Text | None = None
    priority: bool = False
    tags: Tags | None = None
    vector: Annotated[list[float], Meta(min_length=1, max_length=1024)] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.released, datetime) and self.released.year in (1, 9999):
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

    def __post_init__(self) -> None:
        if isinstance(self.joined, datetime):
            self.joined = _storable(self.joined)


class Query(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What a list should sound like, what it may hold, and when it is for. Its filters add to the listener's own."""

    count: Count | None = None
    seed_tracks: Seeds = []
    seed_artists: Seeds = []
    seed_tags: Tags = []
    blocked_tracks: Blocked = []
    blocked_artists: Blocked = []
    require_tags: Tags = []
    exclude_tags: Tags = []
    playlist: bool = False
    at: Timestamp | None = None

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
