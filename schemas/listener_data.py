"""A listener's own data: changes to their profile, their export, and a merge into an account."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from .errors import BadRecord
from .web import RatedTrack
from .wire import Listener, Name, Track

Byte = Annotated[int, Meta(ge=0, le=255)]
Key = Annotated[int, Meta(ge=0, le=2**63 - 1)]  # see models/rows.py
Time = Annotated[int, Meta(ge=0, lt=1000 * 2**32)]  # milliseconds

_FIELDS = msgspec.structs.fields(Listener)[1:]
_ADDED_UP = ("blocked_tracks", "blocked_artists", "exclude_tags", "artists")

ProfileChanges: Any = msgspec.defstruct(
    "ProfileChanges",
    [("listener", Name), *((field.name, field.type | None | UnsetType, UNSET) for field in _FIELDS)],
    namespace={"__doc__": "The fields of a profile to change. Null clears one."},
)


class HeardTrack(Struct):
    """One track of a history. `attention` is the chance that somebody was listening, and `weight` how much a play of
    it says that it was liked; both are null until they are known."""

    track: str
    artist: str | None
    title: str | None
    type: str
    at: datetime
    started_by: Literal["queue", "hand", "recommendation"]
    played_share: float | None  # of a skip
    attention: float | None
    weight: float | None


class Export(Struct):
    """All that is held of a listener. Ratings are newest first, and the history oldest first.

    `merged` names the anonymous listeners whose data is among it.
    """

    listener: str
    profile: Listener
    likes: list[RatedTrack]
    dislikes: list[RatedTrack]
    history: list[HeardTrack]
    merged: list[str]


class Account(Struct, forbid_unknown_fields=True):
    """The listener whom an anonymous one has logged in as."""

    into: Name


class Standing(Struct):
    """What a merge must know of each of its listeners."""

    profile: Listener
    merged_into: str  # or empty


class Merge(Struct, tag="merge"):
    """A request, in the anonymous listener's home in the events topic."""

    listener: Name
    into: Name
    at: Time


class Entry(Struct, array_like=True):
    """A track of a history on its way to another. models/listeners/history.py has the fields."""

    track: Key
    at: Time
    copy: Key  # how many earlier entries have the same track, time and kind
    kind: Annotated[int, Meta(ge=0, le=2)]
    origin: Byte
    share: Byte
    touched: Annotated[int, Meta(ge=0, le=1)]
    lasts: Annotated[int, Meta(ge=0, le=65535)]
    attention: Byte
    weight: Byte


class Belongings(Struct, tag="belongings", omit_defaults=True):
    """A part of what an anonymous listener had, in the account's home in the events topic."""

    listener: Name  # the account
    merged: dict[Name, Time]  # the anonymous one, last; before them, any who had been merged into them
    at: Time  # when it became the account's: later than its merge, if it has come by way of another account
    entries: Annotated[list[Entry], Meta(max_length=64)] = []
    ratings: list[tuple[Key, bool | None, Time]] = []  # a track; liked, disliked or taken back; when
    events: list[tuple[Annotated[int, Meta(ge=0)], Time]] = []  # the hash of an event's id, and its time
    tracks: list[Track] = []  # the names that other workers may not have yet

    def __post_init__(self) -> None:
        if not self.merged:
            raise ValueError("`merged` names nobody")


def changed(profile: Listener, changes: Mapping[str, Any]) -> Listener:
    """`changes` are as in JSON. A null clears its field."""
    fields = {**msgspec.to_builtins(profile), **changes, "listener": profile.listener}
    try:
        return msgspec.convert({name: value for name, value in fields.items() if value is not None}, Listener)
    except msgspec.ValidationError as error:
        raise BadRecord(f"not a valid profile: {error}") from None


def inherited(account: Listener, anonymous: Listener) -> dict[str, Any]:
    """The changes to an account's profile in a merge. Blocks and liked artists add up; other fields fill its gaps."""
    own, changes = msgspec.to_builtins(account), {}
    for field in _FIELDS:
        if (value := msgspec.to_builtins(getattr(anonymous, field.name))) in (None, []):
            continue
        if field.name in _ADDED_UP:
            limit = next(meta.max_length for meta in field.type.__metadata__)
            changes[field.name] = list(dict.fromkeys([*own.get(field.name, ()), *value]))[:limit]
        elif field.name not in own:
            changes[field.name] = value
    return changes


def refusal_to_merge(anonymous: Standing, account: Standing) -> str | None:
    listener, into = anonymous.profile.listener, account.profile.listener
    if listener == into:
        return "a listener cannot be merged into themselves"
    if anonymous.merged_into not in ("", into):
        return f"{listener!r:.80} has been merged into another listener already"
    if account.merged_into and not anonymous.merged_into:
        return f"{into!r:.80} has been merged into {account.merged_into!r:.80}: merge into that one"
    return None
