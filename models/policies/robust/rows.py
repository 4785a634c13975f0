"""How `robust-thompson` sees an arm: a short row that is cheap to keep, and the logit that the weights give it."""

import math
from typing import NamedTuple

import numpy as np

from ...candidates import features as named
from ...candidates.evidence import FOLLOWS, OWN_NEXT
from ...candidates.recency import BINS, SIGNALS, imputed_share, is_cold, recency_bin
from ...candidates.sets import CandidateSets
from ...catalogue.sparse import Sparse
from ...kernels import Number, Record, Rows, kernel, leaf, normal, sigmoid

# The candidates' features that tell one listener from another.
CONTEXT_FEATURES = (
    FOLLOWS,
    OWN_NEXT,
    named.NEW,
    named.OWN_SKIPS,
    named.SAME_ARTIST,
    named.ARTIST_SKIPS,
    named.ARTIST_DECAYED,
    named.LIKE_RECENT,
    named.LIKE_LASTING,
)

# Columns of a row. A share is COLD where the arm is too new to have one.
CLASS, CATEGORY, RECENCY, BOOSTED, SHARES = range(5)
CONTEXT = SHARES + SIGNALS
ROW = CONTEXT + len(CONTEXT_FEATURES)
COLD = -1.0

# Columns of the weights. Classes and categories are hashed into their one-hot blocks.
RECENCY_WEIGHTS = 1  # after the intercept
SIGNAL_WEIGHTS = RECENCY_WEIGHTS + BINS
CONTEXT_WEIGHTS = SIGNAL_WEIGHTS + SIGNALS
CLASS_WEIGHTS = CONTEXT_WEIGHTS + len(CONTEXT_FEATURES)
CATEGORY_WEIGHTS = CLASS_WEIGHTS + 256
WEIGHTS = CATEGORY_WEIGHTS + 1024

# An arm has one class and one category, so its inputs, and its variances, need one column for each.
INPUTS = CLASS_WEIGHTS + 2
UNIT = 256  # a precision of 1, in the fixed point of the arms' table


class Arms(NamedTuple):
    """What the catalogue knows of the arms."""

    table: Rows
    shares: Sparse  # [track, slot]
    slot_ends: np.ndarray


@leaf
def hashed_labels(entry: Record) -> tuple[int, int]:
    """The places of a catalogue entry's class and category in their one-hot blocks."""
    return entry.class_ % (CATEGORY_WEIGHTS - CLASS_WEIGHTS), entry.category % (WEIGHTS - CATEGORY_WEIGHTS)


@leaf
def describe(arms: Arms, track: Number, at: Number, features: np.ndarray, column: int, row: np.ndarray) -> None:
    entry = arms.table[track]
    row[CLASS], row[CATEGORY] = hashed_labels(entry)
    row[RECENCY] = recency_bin(at, entry.released)
    row[BOOSTED] = 1.0 if entry.priority and row[RECENCY] == 0 else 0.0
    for slot in range(SIGNALS):
        share = arms.shares[track, slot]
        row[SHARES + slot] = COLD if is_cold(share, entry.released, arms.slot_ends[slot]) else share
    for index, feature in enumerate(CONTEXT_FEATURES):
        row[CONTEXT + index] = features[feature, column]


@leaf
def encode(row: np.ndarray, seen: np.ndarray, inputs: np.ndarray) -> None:
    """`seen` holds the mean and the maximum share of each slot in training; zeros switch the signals off."""
    inputs[0] = inputs[CLASS_WEIGHTS] = inputs[CLASS_WEIGHTS + 1] = 1.0
    for recency in range(BINS):
        inputs[RECENCY_WEIGHTS + recency] = 1.0 if row[RECENCY] == recency else 0.0
    for slot in range(SIGNALS):
        share, mean, maximum = row[SHARES + slot], seen[0, slot], seen[1, slot]
        share = imputed_share(share, share == COLD, row[BOOSTED] > 0, mean, maximum)
        # Counted in means and compressed, shares suit the same weights among fifty arms or a million.
        inputs[SIGNAL_WEIGHTS + slot] = math.log1p(share / mean) if mean > 0 else 0.0
    for index in range(len(CONTEXT_FEATURES)):
        inputs[CONTEXT_WEIGHTS + index] = row[CONTEXT + index]


@leaf
def logit(weights: np.ndarray, row: np.ndarray, inputs: np.ndarray) -> float:
    total = weights[CLASS_WEIGHTS + int(row[CLASS])] + weights[CATEGORY_WEIGHTS + int(row[CATEGORY])]
    for i in range(CLASS_WEIGHTS):
        total += weights[i] * inputs[i]
    return total


@kernel
def predict(weights: np.ndarray, seen: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inputs of each row, and its chance of a stream under the mean weights."""
    inputs, chances = np.empty((len(rows), INPUTS), np.float32), np.empty(len(rows), np.float32)
    for index in range(len(rows)):
        encode(rows[index], seen, inputs[index])
        chances[index] = sigmoid(logit(weights, rows[index], inputs[index]))
    return inputs, chances


@kernel
def describe_columns(arms: Arms, sets: CandidateSets, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    described = np.empty((len(rows), ROW), np.float32)
    for index, row in enumerate(rows):
        column = columns[index]
        describe(arms, sets.tracks[row, column], sets.at[row], sets.features[row], column, described[index])
    return described


@kernel
def sample_scores(
    arms: Arms,
    sets: CandidateSets,
    rows: np.ndarray,
    weights: np.ndarray,
    seen: np.ndarray,
    keys: np.ndarray,
    evidence: np.ndarray,
    prior: float,
) -> np.ndarray:
    """Thompson sampling. `keys` are sorted, and an arm's precisions are `prior` plus its row of `evidence`.

    Independent normal weights make a normal logit, so one draw for an arm stands for a draw of each weight.
    """
    scores = np.zeros((len(rows), sets.tracks.shape[1]), np.float32)
    described, inputs = np.empty(ROW, np.float32), np.empty(INPUTS, np.float32)
    for index, row in enumerate(rows):
        for column in range(sets.size[row]):
            track = sets.tracks[row, column]
            describe(arms, track, sets.at[row], sets.features[row], column, described)
            encode(described, seen, inputs)
            key = arms.table[track].key
            arm = np.searchsorted(keys, key)
            known = arm < len(keys) and keys[arm] == key
            variance = 0.0
            for i in range(INPUTS):
                variance += inputs[i] ** 2 / (prior + evidence[arm, i] / UNIT if known else prior)
            noise = math.sqrt(variance) * normal(sets.seed[row] ^ np.uint64(key), 0)
            scores[index, column] = sigmoid(logit(weights, described, inputs) + noise)
    return scores
