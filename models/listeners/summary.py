"""What attention changes in a listener's history: their top tracks by plays, and by plays that somebody heard."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ...schemas.web import Summary, TopTrack
from ..rows import PLAY, SKIP
from .history import FULL

TOP = 10


def summarise(listener: str, entries: np.ndarray, names: Sequence[str]) -> Summary:
    """`entries` is the history, and `names` the ids of the catalogue's rows."""
    plays = entries["kind"] == PLAY
    rows, places, counts = np.unique(entries["track"][plays], return_inverse=True, return_counts=True)
    heard = np.bincount(places, entries["heard"][plays], len(rows)) / FULL
    # Each order breaks ties by the other, so that a tie never shows as a change of rank.
    by_plays, by_heard = np.lexsort((-heard, -counts)), np.lexsort((-counts, -heard))
    ranks_by_plays, ranks_by_heard = by_plays.argsort() + 1, by_heard.argsort() + 1

    def top(order: np.ndarray) -> list[TopTrack]:
        columns: tuple[Any, ...] = counts, heard.round(2), ranks_by_plays, ranks_by_heard
        return [TopTrack(names[int(rows[i])], *(column[i].item() for column in columns)) for i in order[:TOP].tolist()]

    times = entries["seconds"]
    first, last = (datetime.fromtimestamp(int(end(times)), UTC) if len(times) else None for end in (np.min, np.max))
    skips, all_heard = int((entries["kind"] == SKIP).sum()), round(float(heard.sum()), 2)
    return Summary(listener, int(plays.sum()), skips, all_heard, first, last, top(by_plays), top(by_heard))
