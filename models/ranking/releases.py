"""Gives new and priority releases their share of lists, where they score best.

A list is led by its best release if that one's score is among the highest of recent lists, or if the share would
otherwise fall short. Only lists that could hold a release count.
"""

import numpy as np

from ..candidates import features as f
from ..catalogue.songs import same_song
from ..kernels import Record, Rows, leaf, quick_log
from .reasons import is_release

RECENT = 256  # lists whose scores set the threshold
MAX_LEAD = 10.0  # lists by which releases may be ahead of their share

PROMOTION = np.dtype([("lead", "f8"), ("lists", "i8"), ("scores", "f4", (RECENT,))])


@leaf
def best_release(
    scores: np.ndarray, exclusions: np.ndarray, features: np.ndarray, tracks: np.ndarray, table: Rows
) -> int:
    """Its column, or -1. A listener is not given one that they last skipped, or had within a day."""
    best, rested = -1, quick_log(24 * 6) - 2  # as OWN_SILENCE counts
    for column in range(len(scores)):
        fresh = features[f.NEW, column] or (
            features[f.OWN_SILENCE, column] > rested and not features[f.OWN_SKIPPED_LAST, column]
        )
        eligible = fresh and not exclusions[column] and is_release(features, column, table[tracks[column]])
        if eligible and (best < 0 or scores[column] > scores[best]):
            best = column
    return best


@leaf
def promotes(state: Record, share: float, score: float) -> bool:
    """Decides for one list, whose best release has this score."""
    known, higher = min(state.lists, RECENT), 0
    for i in range(known):
        higher += state.scores[i] > score
    state.scores[state.lists % RECENT] = score
    state.lists += 1
    state.lead -= share
    promoted = state.lead < 0 or (higher < share * known and state.lead < MAX_LEAD)
    state.lead += promoted
    return promoted


@leaf
def lead_with(column: int, picks: np.ndarray, tracks: np.ndarray, table: Rows) -> None:
    """Puts a column first. Any other version of its song goes or, if it was no pick, the last one."""
    release = table[tracks[column]]
    place = len(picks) - 1
    for rank in range(len(picks)):
        if same_song(table[tracks[picks[rank]]], release):
            place = rank
    for later in range(place, 0, -1):
        picks[later] = picks[later - 1]
    picks[0] = column
