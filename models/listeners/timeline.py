"""The end of a listener's latest session, by name."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from ..rows import KINDS, STOP
from .history import FULL

_TYPES = {kind: name for name, kind in KINDS.items()}


class SessionTrack(NamedTuple):
    """A track of a listener's latest session. Attention and weight are None until its reward has come.

    The type of one that is playing is "start".
    """

    track: str
    type: str
    at: datetime
    attention: float | None
    weight: float | None


def timeline_of(entries: np.ndarray, playing: np.ndarray, names: Sequence[str]) -> list[SessionTrack]:
    """`playing` is as from `playing_rows`."""
    latest = entries[entries["session"] == entries["session"][-1:]]
    steps = []
    for track, kind, at, attention, weight in latest[["track", "kind", "seconds", "attention", "weight"]].tolist():
        scored = (attention / FULL, weight / FULL) if weight else (None, None)
        steps.append(SessionTrack(names[int(track)], _TYPES[kind], datetime.fromtimestamp(at, UTC), *scored))
    for track, kind, at, opens in playing[["track", "kind", "at", "opens"]].tolist():
        moment = datetime.fromtimestamp(at // 1000, UTC)
        step = SessionTrack(names[int(track)], "stop" if kind == STOP else "start", moment, None, None)
        steps = [step] if opens else [*steps, step]
    return steps
