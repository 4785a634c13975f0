"""The JSON records of the public topics."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Name = Annotated[str, Meta(min_length=1, max_length=512)]
Text = Annotated[str, Meta(max_length=1024)]
Moment = Annotated[datetime, Meta(tz=True)]
Milliseconds = Annotated[int, Meta(ge=0, lt=2**31)]
EventType = Literal["play", "skip", "stop", "like", "touch"]


class Event(Struct, omit_defaults=True, gc=False):
    """Something that a listener did with a track. `at` is when the track started."""

    id: Name
    listener: Name
    track: Name
    type: EventType
    at: Moment
    artist: Text | None = None
    title: Text | None = None
    played_ms: Milliseconds | None = None
    duration_ms: Milliseconds | None = None
    recommendation: Name | None = None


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


class Track(Struct, omit_defaults=True, gc=False):
    """An entry of the catalogue."""

    track: Name
    artist: Text | None = None
    title: Text | None = None
    duration_ms: Milliseconds | None = None
    released: Moment | None = None
    class_: Text | None = field(default=None, name="class")
    category: Text | None = None
    priority: bool = False


class Listener(Struct, omit_defaults=True, gc=False):
    """A listener's profile."""

    listener: Name
    gender: Text | None = None
    age: Annotated[int, Meta(ge=0, le=150)] | None = None
    country: Text | None = None
    joined: Moment | None = None


class DeadLetter(Struct):
    """A refused record: its bytes (base64 in JSON), where they came from, and why."""

    topic: str
    partition: int
    offset: int
    cause: str
    key: bytes | None
    value: bytes | None
    truncated: bool = False
