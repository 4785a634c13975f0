"""Lists as rows of an array, and as the recommendations that they become."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import xxhash

from ...schemas.wire import Event, Pick, Recommendation
from .reasons import REASONS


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
    names: Sequence[str]  # of the catalogue's rows
    policies: Sequence[str]  # by arm

    def __len__(self) -> int:
        return len(self.events)

    @property
    def tracks(self) -> np.ndarray:
        return self.rows["tracks"]

    def recommendations(self) -> list[Recommendation]:
        rows, names, policies = self.rows, self.names, self.policies
        tracks, width = rows["tracks"].ravel().tolist(), rows["tracks"].shape[1]
        scores = rows["scores"].astype(np.float64).round(4).ravel().tolist()
        reasons = map(REASONS.__getitem__, rows["reasons"].tobytes())
        picks = list(map(Pick, map(names.__getitem__, tracks), scores, reasons)) if names else []
        columns = zip(
            self.events,
            range(0, len(tracks), width),
            (rows["tracks"] >= 0).sum(axis=1).tolist(),
            rows["arm"].tolist(),
            rows["model"].tolist(),
            rows["attention"].astype(np.float64).round(3).tolist(),
            rows["probability"].round(8).tolist(),
            strict=True,
        )
        return [
            Recommendation(
                recommendation_id(e.listener, e.id),
                e.listener,
                e.id,
                policies[int(arm)],
                model,
                attention,
                picks[at : at + n],
                chance,
            )
            for e, at, n, arm, model, attention, chance in columns
        ]


def recommendation_id(listener: str, after: str) -> str:
    return xxhash.xxh3_128_hexdigest(f"{len(listener)}:{listener}{after}".encode())
