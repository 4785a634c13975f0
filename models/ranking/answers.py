"""Lists as rows of an array, and as the recommendations that they become."""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec
import numpy as np
import xxhash

from ...schemas.wire import Event, Pick, Recommendation
from ..catalogue.entries import Entries
from .picks_json import picks_json

_NUMBERS = {"probability": "d", "attention": "f", "relevance": "f", "model": "i", "arm": "B"}
_encode, _decode_picks = msgspec.json.Encoder().encode, msgspec.json.Decoder(list[Pick]).decode


@cache
def answer_dtype(tracks: int) -> np.dtype:
    """A kernel that takes answers is compiled anew for each number of tracks."""
    lists = [("tracks", "i4"), ("unfiltered", "i4"), ("scores", "f4"), ("reasons", "u1")]
    return np.dtype([*((name, kind, (tracks,)) for name, kind in lists), *_NUMBERS.items()])


@cache
def _numbers(size: int) -> struct.Struct:
    """Reads the `_NUMBERS` at the end of a row of so many bytes."""
    letters = "".join(_NUMBERS.values())
    return struct.Struct(f"={size - struct.calcsize('=' + letters)}x{letters}")


class Answers(msgspec.Struct):
    """One row for each event. `tracks` holds catalogue rows, padded with -1, and `unfiltered` the list that no rule
    has touched, where that was asked for. `attention` and `relevance` are of the event's own track."""

    events: list[Event]
    rows: np.ndarray
    entries: Entries  # the catalogue's
    policies: Sequence[str]  # by arm

    def __len__(self) -> int:
        return len(self.events)

    @property
    def tracks(self) -> np.ndarray:
        return self.rows["tracks"]

    def recommendations(self) -> list[Recommendation]:
        return self._made(_decode_picks)

    def as_json(self) -> list[bytes]:
        """The recommendations, encoded."""
        return list(map(_encode, self._made(msgspec.Raw)))

    def _made(self, picks: Callable[[bytes], Any]) -> list[Recommendation]:
        """`picks` is given each list as JSON."""
        lines, made = picks_json(self.rows, *self.entries.blobs.view()).tobytes().splitlines(), []
        numbers = _numbers(self.rows.itemsize).iter_unpack(self.rows.tobytes())
        for event, line, (chance, attention, _, model, arm) in zip(self.events, lines, numbers, strict=True):
            name, policy = recommendation_id(event.listener, event.id), self.policies[int(arm)]
            attention, chance = round(attention, 3), round(chance, 8)
            made.append(Recommendation(name, event.listener, event.id, policy, model, attention, picks(line), chance))
        return made


def recommendation_id(listener: str, after: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"{len(listener)}:{listener}{after}".encode())
