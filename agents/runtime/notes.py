"""What a worker keeps in a home's table beside the steps' state."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from ...models.rows import key_of
from ...models.shared import Shared
from ...schemas.internal import pack, unpack
from ...schemas.wire import Listener, Track
from ...streams.erasure import Barriers
from ...streams.routing import Source, supersedes
from .lease import OWN_KEYS
from .tables import Shard

T = TypeVar("T")


class Notes:
    """Values by kind and name. What is put is read back at once, and stored with the next checkpoint."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._unsaved: dict[bytes, bytes | None] = {}

    def get(self, kind: bytes, name: bytes, value_type: type[T]) -> T | None:
        stored = self._unsaved[key] if (key := note_key(kind, name)) in self._unsaved else self._shard.get(key)
        return unpack(stored, value_type) if stored else None

    def stored(self, kind: bytes, value_type: type[T]) -> dict[bytes, T]:
        """All of a kind, by name, as of the last checkpoint."""
        prefix = note_key(kind, b"")
        return {key.removeprefix(prefix): unpack(value, value_type) for key, value in self._shard.starting(prefix)}

    def put(self, kind: bytes, name: bytes, value: Any) -> None:
        """None deletes. A value that cannot be stored fails here, in the step of its record, not in a checkpoint."""
        self._unsaved[note_key(kind, name)] = None if value is None else pack(value)

    def writes(self) -> dict[bytes, bytes | None]:
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved


class TrackNames:
    """Listeners' histories hold only hashes of tracks, and names come from models. This keeps the tracks that events
    have named since the last model, which a restart would otherwise leave nameless."""

    def __init__(self, notes: Notes, shared: Shared) -> None:
        self._notes = notes
        self._shared = shared
        self._kept = {track.track: track for track in notes.stored(b"track", Track).values()}
        self._checked_model = -1
        for track in self._kept.values():
            shared.catalogue.adopt(track)

    def keep(self, tracks: Iterable[Track]) -> None:
        for track in tracks:
            if self._kept.get(track.track) != track:
                self._kept[track.track] = track
                self._notes.put(b"track", hashed(track.track), track)

    def release(self) -> None:
        """Lets go of those that a model now holds."""
        if self._checked_model != self._shared.latest:
            self._checked_model, catalogue = self._shared.latest, self._shared.catalogue
            for name in [name for name in self._kept if catalogue.table["modelled"][catalogue.rows[name]]]:
                del self._kept[name]
                self._notes.put(b"track", hashed(name), None)


class _Profile(msgspec.Struct, array_like=True):
    source: Source
    profile: Listener


class Profiles:
    """Each listener's newest profile and where it came from, since an older one may yet arrive from elsewhere."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def offer(self, profile: Listener, source: Source) -> bool:
        """Whether it is the newest so far."""
        name = hashed(profile.listener)
        held = self._notes.get(b"profile", name, _Profile)
        if held and not supersedes(source.stamp, held.source.stamp):
            return False
        self._notes.put(b"profile", name, _Profile(source, profile))
        return True

    def get(self, listener: str, erased_at: int) -> Listener | None:
        held = self._notes.get(b"profile", hashed(listener), _Profile)
        if held is None:
            return None
        return Listener(listener) if held.source.precedes(erased_at) else held.profile

    def erase(self, listener: str, barriers: Barriers) -> Listener | None:
        """Spares, and returns, a profile that was sent after the erasure and only read before it."""
        name = hashed(listener)
        if (held := self._notes.get(b"profile", name, _Profile)) is None:
            return None
        if barriers.listeners and not precedes(held.source, barriers.listeners):
            return held.profile
        self._notes.put(b"profile", name, None)
        return None


def profile_note(profile: Listener, source: Source) -> tuple[bytes, bytes]:
    """The table record by which `Profiles` knows that this profile has been applied."""
    return note_key(b"profile", hashed(profile.listener)), pack(_Profile(source, profile))


def precedes(source: Source, barriers: list[int]) -> bool:
    """Whether a record was sent before an erasure that left these barriers in its topic."""
    return source.partition < len(barriers) and source.offset < barriers[source.partition]


def hashed(name: str) -> bytes:
    return b"%016x" % key_of(name)


def note_key(kind: bytes, name: bytes) -> bytes:
    return b"%s%s.%s" % (OWN_KEYS, kind, name)
