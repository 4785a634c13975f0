"""The HTTP side: its settings and limits, the bodies of its routes, and what workers tell each other."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta, Struct, json

from .cluster import is_loopback
from .players import check_url
from .wire import Event, Filters, Name, Pick, Query, Recommendation, Text, Track

MAX_BODY_BYTES = 1024 * 1024
MAX_PROFILE_BYTES = 16 * MAX_BODY_BYTES  # its longest filters, in escapes
MAX_EVENTS = 1000
MAX_TRACKS = 10_000
MAX_CANDIDATES = 100
MAX_IGNORED = 20


class Web(Struct, frozen=True, forbid_unknown_fields=True):
    """HTTP and the dashboard."""

    web_port: Annotated[int, Meta(ge=0, le=65535, description="port for HTTP and the dashboard; 0 for none")] = 0
    web_host: Annotated[str, Meta(description="address to listen on; any but loopback needs a token")] = "127.0.0.1"
    web_token: Annotated[str, Meta(description="bearer token that clients must send", extra={"secret": True})] = ""
    web_rate: Annotated[int, Meta(ge=1, description="most HTTP requests a second that one worker takes")] = 500
    web_idle_seconds: Annotated[
        float, Meta(gt=0, le=86400, description="seconds after which an HTTP connection with no request is closed")
    ] = 75.0  # longer than the minute for which load balancers commonly keep one
    metrics_token: Annotated[str, Meta(description="a token that opens /metrics alone", extra={"secret": True})] = ""
    listenbrainz_url: Annotated[str, Meta(description="a ListenBrainz server to which scrobbles are passed on")] = ""

    def __post_init__(self) -> None:
        if self.listenbrainz_url:
            check_url(self.listenbrainz_url, "--listenbrainz-url")
        for variable, token in (("WEB", self.web_token), ("METRICS", self.metrics_token)):
            if token and not re.fullmatch(r"[!-~]{16,512}", token):
                raise ValueError(f"SKIPWISE_{variable}_TOKEN must be 16 to 512 ASCII characters, with no spaces")
        if self.metrics_token and self.web_token in ("", self.metrics_token):
            raise ValueError("SKIPWISE_METRICS_TOKEN needs a SKIPWISE_WEB_TOKEN that differs from it")
        if self.web_port and not self.web_token and not is_loopback(self.web_host):
            raise ValueError(
                f"--web-host {self.web_host!r} is not loopback, so it needs a token: set SKIPWISE_WEB_TOKEN"
            )


Events = Event | Annotated[list[Event], Meta(min_length=1, max_length=MAX_EVENTS)]
TrackList = Track | Annotated[list[Track], Meta(min_length=1, max_length=MAX_TRACKS)]


class Candidates(Struct):
    """Tracks to put in order."""

    tracks: Annotated[list[Name], Meta(min_length=1, max_length=MAX_CANDIDATES)]


class Accepted(Struct):
    """How many records Kafka has confirmed."""

    accepted: int


class Ignored(Struct):
    """Names the fields of a request's body that Skipwise does not know, if there were any."""

    ignored: list[str] = []


class Health(Struct):
    """The worker is alive, or ready."""

    status: Literal["ok"]


class Problem(Struct):
    """Why a request failed."""

    error: str


class Step(Struct):
    """One event of a session. Attention and weight are null until the attention agent has scored it."""

    track: str
    type: str
    at: datetime
    attention: float | None
    weight: float | None


class Session(Struct):
    """A listener's latest events, their next tracks, and the catalogue's entry for each track named.

    A track that is playing is the last step, of the type "start".
    A listener with no step is not `known`, and has the attention and the picks of any new listener.
    """

    listener: str
    recommendation: str
    policy: str
    attention: float
    steps: list[Step]
    picks: list[Pick]
    tracks: dict[str, Track]
    known: bool = True


class TopTrack(Struct):
    """One of a listener's tracks. `heard` counts each play by the chance that somebody was listening."""

    track: str
    plays: int
    heard: float
    rank_by_plays: int
    rank_by_heard: int


class Summary(Struct):
    """The totals and top tracks of all that is kept of a listener's history, with the catalogue's entry for each."""

    listener: str
    plays: int
    skips: int
    heard: float
    first: datetime | None
    last: datetime | None
    by_plays: list[TopTrack]
    by_heard: list[TopTrack]
    tracks: dict[str, Track] = {}


class RatedTrack(Struct):
    """A track that a listener has liked or disliked, and when."""

    track: str
    artist: str | None
    title: str | None
    at: datetime


class Ratings(Struct):
    """A listener's latest likes and dislikes, newest first."""

    likes: list[RatedTrack]
    dislikes: list[RatedTrack]


class Lookup(Filters):
    """With a `listener`, the filters of their profile and their dislikes hold too."""

    listener: Name | None = None


class Search(Lookup):
    """`q` holds the words to find."""

    q: Text = ""


class Found(Struct):
    """The artists and tracks that match a search, best first."""

    artists: list[str]
    tracks: list[Track]


class Served(Struct):
    """The owner's reply to a query: the list as it is to be recorded, and the session around it if that was asked."""

    recommendation: Recommendation
    session: Session | None = None


class Series(Struct):
    """One value a second, oldest first; null where nothing happened."""

    events_per_second: list[float]
    latency_median_ms: list[float | None]
    latency_99_ms: list[float | None]
    observed_reward: list[float | None]
    weighted_reward: list[float | None]


class PartitionLag(Struct):
    """How far the workers are behind on one partition of the events topic."""

    partition: int
    lag: int
    seconds: float
    status: str


class ModelSummary(Struct):
    """A published model. `movement` is how far its weights are from the previous model's.

    `attention` is its mean over the run's events, and `attention_error` how far predicted skips are from those seen.
    """

    number: int
    at: datetime
    movement: float
    refused: str
    attention: float | None = None
    attention_error: float | None = None


class Refusal(Struct):
    """A dead letter, without its bytes."""

    topic: str
    partition: int
    offset: int
    cause: str
    at: datetime | None = None  # when it was sent


class Estimate(Struct):
    """A mean with its 95% interval over listeners; the bounds are null while there are too few."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Results(Struct):
    """Means over plays and skips."""

    skip_rate: Estimate
    weighted_reward: Estimate


class Arm(Struct):
    """The listeners that one policy serves or, with `arm`, those whose events name it. `policy` is then that name."""

    policy: str
    events: int
    results: Results
    arm: str | None = None


class Comparison(Struct):
    """The results of the `second` arm less those of the `first`. Both are places in `arms`."""

    first: int
    second: int
    difference: Results


class GroupLag(Struct):
    """The lag that `skipwise lag` reports: records, on all topics that the workers read, whose work is not saved."""

    total: int
    status: str
    topics: dict[str, int]  # by name, without the prefix


class AllTime(Struct):
    """Figures of all events so far. `weighted_plays` counts each play by its weight."""

    plays: int
    skips: int
    weighted_plays: float
    latency_median_ms: float | None
    latency_99_ms: float | None


class Overview(Struct):
    """The whole pipeline, as the dashboard shows it.

    `difference` is that of the first of `comparisons`: the challenger's results less the other policy's, if there are
    two. `history` counts the plays and skips that are in no arm.
    `events` counts those applied. `lag` is of the events topic. `problems` says in words what is wrong. While Kafka
    does not answer, `stale_since` is when it last did, and what is unknown is null. `pinned` is the number of a model
    that is pinned, which stops all learning.
    """

    model: int
    events: int
    series: Series
    lag: list[PartitionLag] | None
    models: list[ModelSummary]
    dead_letters: int | None
    refusals: list[Refusal]
    arms: list[Arm]
    difference: Results | None
    listeners: list[str]
    group_lag: GroupLag | None
    all_time: AllTime
    problems: list[str]
    stale_since: datetime | None
    pinned: int | None = None
    comparisons: list[Comparison] = []
    history: int = 0


class Question(Struct):
    """Any worker to a listener's owner. With `after`, the reply waits until that event has been applied."""

    kind: Literal[
        "profile",
        "standing",
        "change",
        "export",
        "ratings",
        "summary",
        "rank",
        "next",
        "session",
        "serve_next",  # like "next", but the list explores, and is returned for the served topic
        "serve_session",
        "steps",  # a session with no list
        "wait",  # only for `after`
        "recent",  # names no listener: whom the partition's owner has heard from lately
        "search",
        "similar",
        "mixes",
    ]
    listener: str
    tracks: list[str] | None = None
    after: str | None = None
    query: Query | None = None  # of "serve_next" and "serve_session"
    changes: dict[str, Any] | None = None  # of "change": the profile's fields, as in JSON
    lookup: Lookup | None = None  # of "mixes", and of "search" and "similar", whose subject is in `tracks`


class Reply(Struct):
    """The owner's answer, as the status and JSON body of an HTTP response."""

    status: int
    body: bytes

    @classmethod
    def of(cls, status: int, value: object) -> Self:
        return cls(status, json.encode(value))


class Totals(Struct):
    """All that has been counted on one partition, by whichever workers have owned it."""

    number: int  # rises with each record, so that a worker's own older records do not set it back
    experiment: str  # the policies and the split that `arms` was counted under
    latency: np.ndarray  # records in each bucket
    arms: np.ndarray  # [arm, group of listeners, (plays and skips, skips, weighted plays)]
    events: int = 0  # applied
    earlier: tuple[float, float, float] = (0, 0, 0)  # the same three sums, of earlier experiments and of history
    named: dict[str, np.ndarray] = {}  # as one of `arms`, for each arm that events name
    history: int = 0  # plays and skips that count in no arm
