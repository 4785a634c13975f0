"""Makes lists from scored candidates."""

import numpy as np

from ..candidates import features as f
from ..candidates.buffers import Buffers
from ..candidates.sets import COLUMNS
from ..catalogue.postings import Postings
from ..kernels import Rows, kernel
from ..kernels.held import Held
from .reasons import reason_for
from .releases import best_release, lead_with, promotes
from .rules import NO_LIMITS, WORK, Limits, choose, explore


@kernel
def make_lists(
    held: Held[Buffers],
    rows: Rows,
    scores: np.ndarray,
    catalogue: Held[tuple[Rows, Postings]],
    limits: Limits,
    promotion: Rows,
    unfiltered: bool,
    model: int,
    arm: int,
    places: np.ndarray,
    out: Rows,
) -> None:
    """Writes the list for the set `rows[i]` into `out[places[i]]`. `promotion` is one PROMOTION, and
    `catalogue` the table of tracks and their credits."""
    sets, (table, credits) = held.value.sets, catalogue.value
    work, picks = np.empty((WORK, COLUMNS), np.int64), np.empty(COLUMNS, np.int32)
    spacing = np.empty((2, COLUMNS), np.float32)
    for i, row in enumerate(rows):
        answer, tracks, features, exclusions = (
            out[places[i]],
            sets.tracks[row],
            sets.features[row],
            sets.exclusions[row],
        )
        score, new = scores[i, : sets.size[row]], features[f.NEW]
        wanted = picks[: min(limits.length, len(answer.tracks))]
        for column in range(len(score)):
            score[column] = score[column] if score[column] >= 0 else 0  # which a NaN is not
        answer.tracks[:] = answer.unfiltered[:] = -1
        answer.attention, answer.model, answer.arm = sets.attention[row], model, arm
        if unfiltered:
            for rank in range(
                choose(score, exclusions, new, spacing[:0], tracks, table, credits, NO_LIMITS, work, wanted)
            ):
                answer.unfiltered[rank] = tracks[picks[rank]]
        crowding = spacing[: 2 * sets.radio[row]]
        for kind in range(len(crowding)):
            for column in range(len(score)):
                crowding[kind, column] = sets.crowding[row, kind, column]
        count = choose(score, exclusions, new, crowding, tracks, table, credits, limits, work, wanted)
        release = best_release(score, exclusions, features, tracks, table) if limits.release_share else -1
        if release >= 0 and promotes(promotion[0], limits.release_share, score[release]):
            lead_with(release, picks[:count], tracks, table)
        answer.probability = explore(score, exclusions, limits, sets.seed[row], picks[:count])
        for rank in range(count):
            column = picks[rank]
            answer.tracks[rank], answer.scores[rank] = tracks[column], score[column]
            answer.reasons[rank] = reason_for(features, column, table[tracks[column]])
