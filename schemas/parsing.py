"""Turns the bytes of a public record into its checked form, or says why it is refused."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from .errors import BadRecord
from .wire import Event, Listener, Track

MAX_RECORD_BYTES = 16 * 1024
MAX_TRACK_BYTES = 256 * 1024  # room for the longest vector and the most tags
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
CLOCK_SKEW_SECONDS = 600
_LARGEST_FLOAT32 = 3.4028234e38

T = TypeVar("T")

_events = msgspec.json.Decoder(Event)
_tracks = msgspec.json.Decoder(Track)
_listeners = msgspec.json.Decoder(Listener)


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


def parse_listener(key: bytes | None, value: bytes | None) -> Listener:
    listener = _decode(_listeners, value)
    _check_key(key, listener.listener, "listener")
    return listener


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
    if len(value) > limit:
        raise BadRecord(f"the record has {len(value):,} bytes; the limit is {limit:,}")
    try:
        return decoder.decode(value)
    except msgspec.ValidationError as error:
        raise BadRecord(str(error)) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRecord(f"not JSON: {error}") from None
    except RecursionError:
        raise BadRecord("the JSON is nested too deeply") from None


def _check_key(key: bytes | None, name: str, field: str) -> None:
    if not key:
        raise BadRecord(f"the record has no key; key it by its `{field}`")
    if key != name.encode():
        raise BadRecord(f"the key is not the record's `{field}`")
