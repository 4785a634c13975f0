"""The HTTP side: its settings and limits, the bodies of its routes, and what workers tell each other."""

import re
from datetime import datetime
from ipaddress import ip_address
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from .wire import Event, Name, Pick, Track

MAX_BODY_BYTES = 1024 * 1024
MAX_EVENTS = 1000
MAX_CANDIDATES = 100


class Web(Struct, frozen=True, forbid_unknown_fields=True):
    """HTTP and the dashboard."""

    web_port: Annotated[int, Meta(ge=0, le=65535, description="port for HTTP and the dashboard; 0 for none")] = 0
    web_host: Annotated[str, Meta(description="address to listen on; any but loopback needs a token")] = "127.0.0.1"
    web_token: Annotated[str, Meta(description="bearer token that clients must send", extra={"secret": True})] = ""
    web_rate: Annotated[int, Meta(ge=1, description="most HTTP requests a second that one worker takes")] = 500

    def __post_init__(self) -> None:
        if self.web_token and not re.fullmatch(r"[!-~]{16,512}", self.web_token):
            raise ValueError("SKIPWISE_WEB_TOKEN must be 16 to 512 ASCII characters, with no spaces")
        if self.web_port and not self.web_token and not is_loopback(self.web_host):
            raise ValueError(
                f"--web-host {self.web_host!r} is not loopback, so it needs a token: set SKIPWISE_WEB_TOKEN"
            )


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


Events = Event | Annotated[list[Event], Meta(min_length=1, max_length=MAX_EVENTS)]


class Candidates(Struct):
    """Tracks to put in order."""

    tracks: Annotated[list[Name], Meta(min_length=1, max_length=MAX_CANDIDATES)]


class Accepted(Struct):
    """How many records Kafka has confirmed."""

    accepted: int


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
    """A listener's latest events, their next tracks, and the catalogue's entry for each track named."""

    listener: str
    recommendation: str
    policy: str
    attention: float
    steps: list[Step]
    picks: list[Pick]
    tracks: dict[str, Track]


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
    """A published model. `movement` is how far its weights are from the previous model's."""

    number: int
    at: datetime
    movement: float
    refused: str


class Refusal(Struct):
    """A dead letter, without its bytes."""

    topic: str
    partition: int
    offset: int
    cause: str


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
    """The listeners that one policy serves."""

    policy: str
    events: int
    results: Results


class Overview(Struct):
    """The whole pipeline, as the dashboard shows it. `difference` is the challenger's results less the other's."""

    model: int
    events: int
    series: Series
    lag: list[PartitionLag] | None
    models: list[ModelSummary]
    dead_letters: int
    refusals: list[Refusal]
    arms: list[Arm]
    difference: Results | None
    listeners: list[str]


class Question(Struct):
    """Any worker to a listener's owner. With `after`, the reply waits until that event has been applied."""

    kind: Literal["rank", "session"]
    listener: str
    tracks: list[str] | None = None
    after: str | None = None


class Reply(Struct):
    """The owner's answer, as the status and JSON body of an HTTP response."""

    status: int
    body: bytes


class Totals(Struct):
    """All that has been counted on one partition, by whichever workers have owned it."""

    number: int  # rises with each record, so that a worker's own older records do not set it back
    experiment: str  # the policies and the split that `arms` was counted under
    latency: np.ndarray  # events in each bucket
    arms: np.ndarray  # [arm, group of listeners, (plays and skips, skips, weighted plays)]
