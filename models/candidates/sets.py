"""Sets of candidates with their features, as policies read them."""

from typing import NamedTuple

import numpy as np

COLUMNS = 128  # columns of a candidate set: up to COLUMNS - 1 candidates, and room for a played track that was not one
PLACES, RUN = range(2)  # of `crowding`


class CandidateSets(NamedTuple):
    """Candidate sets, one a row. Calls name the rows that they mean."""

    size: np.ndarray  # int32 [row]: candidates in the candidate set
    tracks: np.ndarray  # int32 [row, COLUMNS]: their rows in the catalogue
    features: np.ndarray  # float32 [row, feature, COLUMNS], named in features.py
    context: np.ndarray  # float32 [row, CONTEXT]: how the session has gone so far, named in context.py
    listener: np.ndarray  # float32 [row, LISTENER_FEATURES]
    steering: np.ndarray  # float32 [row]: the share of recent tracks that the listener chose, rather than we
    attention: np.ndarray  # float32 [row]: the chance that the listener heard their last track
    seed: np.ndarray  # uint64 [row]: for every random draw about this candidate set
    at: np.ndarray  # int64 [row]: event time in milliseconds
    exclusions: np.ndarray  # uint8 [row, COLUMNS]: see exclusion.py
    adjustments: np.ndarray  # float32 [row, COLUMNS]: see radio.py
    radio: np.ndarray  # bool [row]: the list is to be laid out for playing
    crowding: np.ndarray  # float32 [row, 2, COLUMNS]: in a radio, how much each one's artist has played; see station.py


class Targets(NamedTuple):
    """Tracks that were just played or skipped, each in the candidate set that came before it."""

    rows: np.ndarray  # int32: the candidate set
    columns: np.ndarray  # int32: the track's column, which is `size` if it was not a candidate and joined them
    chosen: np.ndarray  # bool: the listener chose it; false when it was simply our first pick
