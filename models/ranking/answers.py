"""Lists as rows of an array, and as the recommendations that they become."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import xxhash

from ...schemas.wire import Event, Pick, Recommendation
from ..catalogue.entries import Names
from .reasons import REASONS

_TEN_THOUSAND = np.array([1e4])  # scores have four decimals; as an array it makes them float64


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
        rows, names, made = self.rows, self.names.of, []
        for event, tracks, scores, reasons, arm, model, attention, chance in zip(
            self.events,
            rows["tracks"].tolist(),
            (np.rint(rows["scores"] * _TEN_THOUSAND) / _TEN_THOUSAND).tolist(),
            rows["reasons"].tolist(),
            rows["arm"].tolist(),
            rows["model"].tolist(),
            rows["attention"].tolist(),
            rows["probability"].tolist(),
            strict=True,
        ):
            if tracks[-1] < 0:
                del tracks[tracks.index(-1) :]
            listener, picks = event.listener, list(map(Pick, names(tracks), scores, map(REASONS.__getitem__, reasons)))
            name, attention, chance = recommendation_id(listener, event.id), round(attention, 3), round(chance, 8)
            made.append(
                Recommendation(name, listener, event.id, self.policies[int(arm)], model, attention, picks, chance)
            )
        return made


def recommendation_id(listener: str, after: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"{len(listener)}:{listener}{after}".encode())
