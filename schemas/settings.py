"""Settings of the core. Each field is also a flag, a SKIPWISE_* variable and a key of the TOML file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, convert, field
from msgspec.structs import asdict, astuple

Share = Annotated[float, Meta(ge=0, le=1)]


class Learning(Struct, frozen=True, forbid_unknown_fields=True):
    """Which policy answers, and how it learns."""

    policy: Annotated[str, Meta(description="the policy that answers")] = "skipwise"
    challenger: Annotated[str, Meta(description="a second policy, served to a share of the listeners")] = ""
    challenger_share: Annotated[Share, Meta(description="the challenger's share of the listeners")] = 0.5
    weighting: Annotated[
        Literal["attention", "none", "cutoff"],
        Meta(description="how a play is weighted: by attention, always 1, or 0 after two untouched plays"),
    ] = "attention"
    augmentation: Annotated[
        bool | None, Meta(description="also learn from rows moved to the next recency bin (on for robust-thompson)")
    ] = None
    temporal_signals: Annotated[bool, Meta(description="use each track's share of recent streams")] = True
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="seeds every random draw; the same on all workers")] = 0


class Rules(Struct, frozen=True, forbid_unknown_fields=True):
    """What a list may hold."""

    tracks: Annotated[int, Meta(ge=1, le=50, description="tracks in a list")] = 10
    allow_repeats: Annotated[bool, Meta(description="also offer tracks played or skipped in this session")] = False
    per_artist: Annotated[int, Meta(ge=0, description="most tracks by one artist in a list; 0 for no limit")] = 0
    discoveries: Annotated[Share, Meta(description="least share of a list that is new to the listener")] = 0.0
    explore: Annotated[Share, Meta(description="how often the first track is drawn from the whole list")] = 0.01
    blocked_tracks: Annotated[tuple[str, ...], Meta(description="tracks that are never offered")] = ()
    blocked_artists: Annotated[tuple[str, ...], Meta(description="artists who are never offered")] = ()
    artist_skips: Annotated[
        int, Meta(ge=0, le=64, description="quick skips in a row that take an artist out of a session; 0 for never")
    ] = 4
    focus: Annotated[float, Meta(ge=0, le=10, description="how near our picks stay to the seed or chosen track")] = 1.0
    fatigue_hours: Annotated[
        float, Meta(ge=0, le=8784, description="how long a hearing tires a track for our picks; 0 for not at all")
    ] = 48.0
    release_share: Annotated[Share, Meta(description="least share of lists led by a new or priority release")] = 0.0


class Batches(Struct, frozen=True, forbid_unknown_fields=True):
    """When models are published, and how they are smoothed."""

    batch_hours: Annotated[float, Meta(ge=0.0001, le=8784, description="T: hours of event time between runs")] = 24.0
    batch_events: Annotated[int, Meta(ge=1, description="N: new events that a run needs")] = 5000
    smoothing: Annotated[bool, Meta(description="pull each model toward the mean of the last runs")] = True
    smoothing_runs: Annotated[int, Meta(ge=1, le=50, description="q: runs in that mean")] = 5
    smoothing_lambda: Annotated[float, Meta(ge=0, le=1000, description="λ: the strength of the pull")] = 0.25


class Settings(Struct, frozen=True):
    """Everything that the core needs."""

    learning: Learning = field(default_factory=Learning)
    rules: Rules = field(default_factory=Rules)
    batches: Batches = field(default_factory=Batches)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From settings by name, with defaults for the rest. Names that no group has are left out."""

        def group(kind: Any) -> Any:
            return convert({name: values[name] for name in kind.__struct_fields__ if name in values}, kind)

        return cls(group(Learning), group(Rules), group(Batches))

    def by_name(self) -> dict[str, Any]:
        return {name: value for group in astuple(self) for name, value in asdict(group).items()}
