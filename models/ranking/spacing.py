"""Spaces a radio's artists out: each place that an artist takes lowers their claim to the next ones."""

import numpy as np

from ..candidates.radio import FIRMNESS
from ..candidates.sets import PLACES, RUN
from ..candidates.station import FADE, FIRST_DIVISOR, RUN_FADE
from ..catalogue.postings import Postings
from ..catalogue.songs import credited, is_credited
from ..kernels import Number, Rows, inlined, leaf, quick_exp

JUST_PLAYED = 6.0  # logits by which the last track's artist is put off; half as many for each track since
TWICE, THIRD_IN_A_ROW = 1 + 0.9 * RUN_FADE, 1e-15


@inlined
def room_for(crowding: np.ndarray, column: int) -> Number:
    """The factor on a candidate's score."""
    places, run = crowding[PLACES, column] + np.float32(FIRST_DIVISOR), crowding[RUN, column]
    return quick_exp(-JUST_PLAYED * run) / places**FIRMNESS * (THIRD_IN_A_ROW if run > TWICE else 1.0)


@leaf
def take_place(crowding: np.ndarray, tracks: np.ndarray, table: Rows, credits: Postings, picked: Number) -> None:
    """Moves the candidates' crowding on by one track."""
    for column in range(len(tracks)):
        shared = False
        for i in range(table[picked].credits):
            shared |= is_credited(table, credits, tracks[column], credited(table, credits, picked, i))
        crowding[PLACES, column] = FADE * crowding[PLACES, column] + shared
        crowding[RUN, column] = RUN_FADE * crowding[RUN, column] + shared
