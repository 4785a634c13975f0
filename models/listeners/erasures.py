"""Who has been erased, and when. Nothing of theirs from that time or before is ever applied again."""

import secrets
from collections.abc import Mapping
from hashlib import blake2b

_SALT_BYTES = _DIGEST_BYTES = 16


class Erasures:
    """Each erasure is a name and a time in milliseconds. The name is a random salt, then the listener's key hashed
    under that salt: it cannot be matched with a key in any table or other pipeline, only tested against a given one.

    All erasures that one pipeline or library makes share a salt. Those taken over from another keep theirs.
    """

    def __init__(self, times: Mapping[bytes, int] | None = None) -> None:
        self.times: dict[bytes, int] = {}
        self.changes = 0  # so that a reader can tell cheaply whether there is news
        self._salts: dict[bytes, None] = {}
        self.update(times or {})

    def __bool__(self) -> bool:
        return bool(self.times)

    def time_of(self, listener: int) -> int:
        """Of the listener's latest erasure, or 0."""
        return max([self.times.get(_name(salt, listener), 0) for salt in self._salts]) if self._salts else 0

    def add(self, listener: int, at: int) -> bytes:
        """Returns the erasure's name."""
        name = _name(next(iter(self._salts), None) or secrets.token_bytes(_SALT_BYTES), listener)
        self.update({name: at})
        return name

    def update(self, times: Mapping[bytes, int]) -> None:
        for name, at in times.items():
            self.changes += at > self.times.get(name, 0)
            self.times[name] = max(at, self.times.get(name, 0))
            self._salts[name[:_SALT_BYTES]] = None


def _name(salt: bytes, listener: int) -> bytes:
    return salt + blake2b(listener.to_bytes(8, "little"), key=salt, digest_size=_DIGEST_BYTES).digest()
