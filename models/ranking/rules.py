"""What may go into a list, and in which order the rules give way when too little is left."""

from typing import NamedTuple

import numpy as np

from ...schemas.settings import Rules
from ..candidates.exclusion import ARTIST_SKIPPED, PLAYED, SKIPPED
from ..candidates.sets import COLUMNS
from ..catalogue.postings import Postings
from ..catalogue.songs import credited, is_credited, same_song
from ..kernels import Number, Rows, inlined, leaf, uniform
from ..kernels.top_k import order_key, place_of
from .spacing import room_for, take_place

# A rule is a penalty, not a filter, so that a list is short only when the catalogue is. The smallest gives way first.
_NO_DISCOVERY, _SAME_ARTIST, _EXCLUDED, _TAKEN = 1 << 42, 1 << 43, 1 << 44, 1 << 50
_ORDER_BITS = 42  # below those


class Limits(NamedTuple):
    """Rules as kernels read them."""

    exclusions: int  # the bits that count
    per_artist: int
    discoveries: int
    explore: float
    release_share: float = 0.0
    length: int = COLUMNS  # of a list, unless the answer has fewer places
    versions: bool = False  # it may hold several of one song


def limits_of(rules: Rules) -> Limits:
    exclusions = ARTIST_SKIPPED | (0 if rules.allow_repeats else PLAYED | SKIPPED)
    discoveries = int(np.ceil(rules.discoveries * rules.tracks - 1e-9))
    return Limits(exclusions, rules.per_artist, discoveries, float(rules.explore), float(rules.release_share))


NO_LIMITS = Limits(0, 0, 0, 0.0, versions=True)
WORK = 2  # rows of the working space of `choose`


@leaf
def choose(
    scores: np.ndarray,
    exclusions: np.ndarray,
    new: np.ndarray,
    crowding: np.ndarray,
    tracks: np.ndarray,
    table: Rows,
    credits: Postings,
    limits: Limits,
    work: np.ndarray,
    out: np.ndarray,
) -> int:
    """Writes the places of the best candidates (1,023 at most) into `out`, and returns how many there are.

    `new` marks those new to the listener, `tracks` are rows of the table, and `work` is int64 [WORK, candidates].
    For a radio, `crowding` is the set's: then the list is in playing order, and each pick's score is changed to its
    share when its turn came, or to that of the pick before if that is less. Otherwise it has no rows.
    """
    size, keys, crowded = len(scores), work[0], work[1]
    count, owed = min(size, len(out)), limits.discoveries
    for place in range(size):
        keys[place] = order_key(scores[place], place) - _EXCLUDED * (exclusions[place] & limits.exclusions)
        crowded[place] = False
    radio, pressing, ceiling = len(crowding) > 0, False, 1.0
    for rank in range(count):
        # A radio spreads its discoveries; any other list has those that it still owes at its end.
        behind = owed * count > limits.discoveries * (count - rank - 1) if radio else owed >= count - rank
        if behind != pressing:
            pressing = behind
            for place in range(size):
                keys[place] += 0 if new[place] else -_NO_DISCOVERY if behind else _NO_DISCOVERY
        total = 1e-37
        for place in range(size if radio else 0):
            claim = scores[place] * room_for(crowding, place)
            keys[place] = keys[place] >> _ORDER_BITS << _ORDER_BITS | order_key(claim, place)
            total += claim * (keys[place] >= 0)
        picked, repeats = 0, True
        while repeats:
            best = keys[0]
            for place in range(size):
                best = max(best, keys[place])
            if best < -_TAKEN // 2:
                return rank
            picked, repeats = place_of(best), False
            keys[picked] -= _TAKEN
            for earlier in range(0 if limits.versions else rank):
                repeats |= same_song(table[tracks[out[earlier]]], table[tracks[picked]])
        out[rank] = picked
        owed -= new[picked] > 0
        if radio:
            ceiling = scores[picked] = min(scores[picked] * room_for(crowding, picked) / total, ceiling)
            take_place(crowding, tracks[:size], table, credits, tracks[picked])
        for i in range(table[tracks[picked]].credits if limits.per_artist else 0):
            artist, taken = credited(table, credits, tracks[picked], i), 0
            for earlier in range(rank + 1):
                taken += is_credited(table, credits, tracks[out[earlier]], artist)
            for place in range(size if taken == limits.per_artist else 0):
                if not crowded[place] and is_credited(table, credits, tracks[place], artist):
                    keys[place], crowded[place] = keys[place] - _SAME_ARTIST, True
    return count


@leaf
def explore(scores: np.ndarray, exclusions: np.ndarray, limits: Limits, seed: Number, picks: np.ndarray) -> float:
    """Now and then moves another pick to the front, and returns the chance that the front one had of being there.

    Picks are drawn in proportion to the root of their score, so a sure answer is seldom given up.
    """
    total = 0.0
    for place in picks:
        total += _ticket(scores, exclusions, limits, place)
    if limits.explore == 0 or total == 0:
        return 1.0
    rank = 0
    if uniform(seed, -1) < limits.explore:
        draw = uniform(seed, -2) * total - _ticket(scores, exclusions, limits, picks[0])
        while draw > 0 and rank < len(picks) - 1:
            rank += 1
            draw -= _ticket(scores, exclusions, limits, picks[rank])
    for later in range(rank, 0, -1):
        picks[later], picks[later - 1] = picks[later - 1], picks[later]
    return (1 - limits.explore) * (rank == 0) + limits.explore * _ticket(scores, exclusions, limits, picks[0]) / total


@inlined
def _ticket(scores: np.ndarray, exclusions: np.ndarray, limits: Limits, place: int) -> float:
    return 0.0 if limits.exclusions & exclusions[place] else np.sqrt(max(scores[place], 0.0)) + 0.01
