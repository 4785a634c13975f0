"""Turns the bytes of a public record into its checked form, or says why it is refused."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import TypeVar

import msgspec

from .errors import BadRecord
from .wire import Event, Listener, Query, Track

# These bound what is not in the schema, such as unknown fields. No record is too large for what the schema allows.
MAX_RECORD_BYTES = 16 * 1024
MAX_TRACK_BYTES = 256 * 1024
_ESCAPED = 6  # a byte of text may be written as so many, as in \u0041
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
CLOCK_SKEW_SECONDS = 600
_LARGEST_FLOAT32 = 3.4028234e38

T = TypeVar("T")

_events = msgspec.json.Decoder(Event)
_tracks = msgspec.json.Decoder(Track)
_listeners = msgspec.json.Decoder(Listener)
_fields = msgspec.json.Decoder(dict[str, msgspec.Raw])

_FILTERS = [name for name in Listener.__struct_fields__ if name in Query.__struct_fields__]
_FILTERING = re.compile(
    "(?=.*(block|exclu|inclu|requir|(?<![a-z])ban(?!d)|deny|allow))(?=.*(tag|genre|track|song|artist))"
)


def parse_event(key: bytes | None, value: bytes | None, now: float) -> Event:
    event = parse_event_value(value, now)
    _check_key(key, event.listener, "listener")
    return event


def parse_event_value(value: bytes | None, now: float) -> Event:
    """As a worker reads an event: its value names the listener, whatever its key."""
    event = _decode(_events, value)
    check_time(event, now)
    return event


def parse_track(key: bytes | None, value: bytes | None) -> Track:
    track = _decode(_tracks, value, MAX_TRACK_BYTES)
    _check_key(key, track.track, "track")
    check_vector(track.vector or ())
    return track


def usable_track(key: bytes | None, value: bytes | None) -> tuple[Track, bytes | None]:
    """For readers of the tracks topic: the track and its value, less a vector that is its only fault.

    Compaction keeps only a key's last record, so to refuse that one whole would lose the track.
    """
    try:
        return parse_track(key, value), value
    except BadRecord as refusal:
        try:
            fields = json.loads(value or b"")  # which, unlike msgspec, reads NaN
            del fields["vector"]
            return parse_track(key, rest := json.dumps(fields).encode()), rest
        except (BadRecord, ValueError, KeyError, TypeError, RecursionError):
            raise refusal from None


def parse_listener(key: bytes | None, value: bytes | None) -> Listener:
    listener = _decode(_listeners, value)
    _check_key(key, listener.listener, "listener")
    check_filter_names(_decode(_fields, value))
    return listener


def check_filter_names(fields: Iterable[str]) -> None:
    """A profile's unknown fields are ignored, unless one is meant as a filter: that would let every track through."""
    for field in fields:
        if field not in Listener.__struct_fields__:
            spelt = str(field)[:80].casefold()
            near = get_close_matches(spelt, _FILTERS, 1, 0.83)  # two slips, but not `blocked_users` or `blocked_at`
            if near or _FILTERING.match(spelt):
                advice = f"did you mean `{near[0]}`?" if near else f"the filters are {', '.join(_FILTERS)}"
                raise BadRecord(f"a profile has no filter `{field!s:.80}`: {advice}")


def check_time(event: Event, now: float) -> None:
    at = event.at.timestamp()
    if at > now + CLOCK_SKEW_SECONDS:
        raise BadRecord(f"`at` is in the future: {event.at.isoformat()}")
    if at < EARLIEST:
        raise BadRecord(f"`at` is before 1990, as from an unset clock: {event.at.isoformat()}")


def check_vector(vector: Sequence[float]) -> None:
    if not math.isfinite(sum(vector)) or max(map(abs, vector), default=0) > _LARGEST_FLOAT32:
        raise BadRecord("`vector` holds a number that is not finite as a 32-bit float")


def _decode(decoder: msgspec.json.Decoder[T], value: bytes | None, limit: int = MAX_RECORD_BYTES) -> T:
    if value is None:
        raise BadRecord("the record is a tombstone: it has no value")
    try:
        record = decoder.decode(value)
    except msgspec.ValidationError as error:
        cause = str(error)
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = f"not JSON: {error}"
    except RecursionError:
        cause = "the JSON is nested too deeply"
    else:
        if len(value) <= limit or len(value) <= limit + _ESCAPED * len(msgspec.json.encode(record)):
            return record
        raise BadRecord(f"the record has {len(value):,} bytes; beyond its known fields, the limit is {limit:,}")
    raise BadRecord(cause)


def _check_key(key: bytes | None, name: str, field: str) -> None:
    if not key:
        raise BadRecord(f"the record has no key; key it by its `{field}`")
    if key != name.encode():
        raise BadRecord(f"the key is not the record's `{field}`")
