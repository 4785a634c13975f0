"""Lists as rows of an array, and as the recommendations that they become."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import xxhash

from ...schemas.wire import Event, Pick, Recommendation
from ..catalogue.entries import Names
from .picks_json import SCALE, picks_json
from .reasons import REASONS

_SCALE = np.array([SCALE], np.float64)  # as an array, it makes the float32 scores float64
_encode = msgspec.json.Encoder().encode


@cache
def answer_dtype(tracks: int) -> np.dtype:
    """A kernel that takes answers is compiled anew for each number of tracks."""
    lists = [("tracks", "i4"), ("unruled", "i4"), ("scores", "f4"), ("reasons", "u1")]
    numbers = [("probability", "f8"), ("attention", "f4"), ("relevance", "f4"), ("model", "i4"), ("arm", "u1")]
    return np.dtype([*((name, kind, (tracks,)) for name, kind in lists), *numbers])


@dataclass
class Answers:
    """One row for each event. `tracks` holds catalogue rows, padded with -1, and `unruled` the list that no rule
    has touched, where that was asked for. `attention` is the last known; `relevance` is of the event's own track."""

    events: list[Event]
    rows: np.ndarray
    names: Names
    policies: Sequence[str]  # by arm

    def __len__(self) -> int:
        return len(self.events)

    @property
    def tracks(self) -> np.ndarray:
        return self.rows["tracks"]

    def recommendations(self) -> list[Recommendation]:
        rows, picks = self.rows, []
        scores = (np.rint(rows["scores"] * _SCALE) / _SCALE).tolist()
        for tracks, own, reasons in zip(rows["tracks"].tolist(), scores, rows["reasons"].tolist(), strict=True):
            named = self.names.of(tracks[: tracks.index(-1)] if tracks[-1] < 0 else tracks)
            picks.append(list(map(Pick, named, own, map(REASONS.__getitem__, reasons))))
        return self._around(picks)

    def as_json(self) -> list[bytes]:
        """The recommendations, encoded."""
        text, bounds = picks_json(self.rows, *self.names.entries.blobs.view())
        lists = [msgspec.Raw(text.data[start:stop]) for start, stop in pairwise(bounds.tolist())]
        return list(map(_encode, self._around(lists)))

    def _around(self, picks: list[Any]) -> list[Recommendation]:
        rows, policies = self.rows, self.policies
        arms, models = rows["arm"].tolist(), rows["model"].tolist()
        attentions, chances = rows["attention"].tolist(), rows["probability"].tolist()
        return [
            Recommendation(
                recommendation_id(event.listener, event.id),
                event.listener,
                event.id,
                policies[int(arm)],
                model,
                round(attention, 3),
                own,
                round(chance, 8),
            )
            for event, arm, model, attention, own, chance in zip(
                self.events, arms, models, attentions, picks, chances, strict=True
            )
        ]


def recommendation_id(listener: str, after: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"{len(listener)}:{listener}{after}".encode())
