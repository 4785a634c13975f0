"""One training run of `robust-thompson`: choose the rows, augment them, and move the weights with Adam."""

import math
from typing import NamedTuple

import numpy as np

from ...candidates.recency import BINS
from ...kernels import leaf, sigmoid
from ..remedies import NO_COPY, moved_bin, shortfalls
from .rows import (
    BOOSTED,
    CATEGORY,
    CATEGORY_WEIGHTS,
    CLASS,
    CLASS_WEIGHTS,
    COLD,
    CONTEXT,
    CONTEXT_WEIGHTS,
    RECENCY,
    SHARES,
    WEIGHTS,
    logit,
)

EPOCHS = 3

# The paper smooths class, category, recency and the signals: not the intercept, nor the listener's features.
SMOOTHED = np.ones(WEIGHTS, bool)
SMOOTHED[0] = SMOOTHED[CONTEXT_WEIGHTS:CLASS_WEIGHTS] = False


class LabelledRows(NamedTuple):
    rows: np.ndarray
    keys: np.ndarray  # the arm of each
    streamed: np.ndarray

    def take(self, index: np.ndarray) -> "LabelledRows":
        return LabelledRows(self.rows[index], self.keys[index], self.streamed[index])


class Penalties(NamedTuple):
    """What is added to a mini-batch's summed cross-entropy: `½ Σ precision·(W − W_before)² + λ‖W − reference‖₂`."""

    precision: np.ndarray
    reference: np.ndarray
    smoothing_lambda: float


def downsample(labelled: LabelledRows, negatives: int, random: np.random.Generator) -> LabelledRows:
    """Keeps every positive and at most `negatives` negatives for each."""
    positives, others = np.flatnonzero(labelled.streamed), np.flatnonzero(~labelled.streamed)
    return labelled.take(np.r_[positives, random.permutation(others)[: negatives * len(positives)]])


def shares_seen(rows: np.ndarray) -> np.ndarray:
    """The mean and the maximum share of each slot, over the rows that have one."""
    shares = np.maximum(rows[:, SHARES:CONTEXT], 0)
    counts = (rows[:, SHARES:CONTEXT] != COLD).sum(axis=0)
    return np.array([shares.sum(axis=0) / np.maximum(counts, 1), shares.max(axis=0)], np.float32)


def move_to_next_bin(labelled: LabelledRows, random: np.random.Generator) -> LabelledRows:
    """Stage 1: adds the α copies."""
    bins = labelled.rows[:, RECENCY].astype(np.int64)
    _move(bins, random.random(len(bins)))
    copied = np.flatnonzero(bins != NO_COPY)
    return _with_copies(labelled, copied, bins[copied])


def fill_sparse_bins(labelled: LabelledRows, beta: float, random: np.random.Generator) -> LabelledRows:
    """Stage 2: adds the β copies, drawn from all arms, after the given rows."""
    counts = np.bincount(labelled.rows[:, RECENCY].astype(np.int64), minlength=BINS)
    bins = np.repeat(np.arange(BINS), np.ceil(shortfalls(counts.astype(float), beta)).astype(np.int64))
    return _with_copies(labelled, random.integers(len(labelled.rows), size=len(bins)), bins)


def _with_copies(labelled: LabelledRows, copied: np.ndarray, bins: np.ndarray) -> LabelledRows:
    count = len(labelled.rows)
    longer = labelled.take(np.r_[np.arange(count), copied])
    longer.rows[count:, RECENCY] = bins
    longer.rows[count:, BOOSTED] *= bins == 0  # the boost ends with the first bin
    return longer


@leaf
def _move(bins: np.ndarray, draws: np.ndarray) -> None:
    for index in range(len(bins)):
        bins[index] = moved_bin(bins[index], draws[index])


def weight_precisions(rows: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The prior precision of each shared weight: the mean over the rows of their arms' own `precisions`."""
    totals = np.zeros(WEIGHTS)
    totals[:CLASS_WEIGHTS] = precisions[:, :CLASS_WEIGHTS].sum(axis=0)
    np.add.at(totals, CLASS_WEIGHTS + rows[:, CLASS].astype(np.intp), precisions[:, CLASS_WEIGHTS])
    np.add.at(totals, CATEGORY_WEIGHTS + rows[:, CATEGORY].astype(np.intp), precisions[:, CLASS_WEIGHTS + 1])
    return totals / len(rows)


def adam(
    before: np.ndarray,
    labelled: LabelledRows,
    inputs: np.ndarray,
    orders: np.ndarray,
    batch: int,
    rate: float,
    penalties: Penalties,
) -> np.ndarray:
    """The weights after one epoch for each row of `orders`."""
    state = np.zeros((5, WEIGHTS))
    state[:2] = before
    _epochs(_State(*state), labelled, inputs, orders, batch, rate, penalties)
    return state[0]


class _State(NamedTuple):
    weights: np.ndarray
    before: np.ndarray
    gradient: np.ndarray
    first: np.ndarray  # Adam's two moments
    second: np.ndarray


@leaf
def _epochs(
    state: _State,
    labelled: LabelledRows,
    inputs: np.ndarray,
    orders: np.ndarray,
    batch: int,
    rate: float,
    terms: Penalties,
) -> None:
    steps = 0
    for order in orders:
        for start in range(0, len(order), batch):
            _start_gradient(state, terms)
            for index in order[start : start + batch]:
                row = labelled.rows[index]
                error = sigmoid(logit(state.weights, row, inputs[index])) - labelled.streamed[index]
                for column in range(CLASS_WEIGHTS):
                    state.gradient[column] += error * inputs[index, column]
                state.gradient[CLASS_WEIGHTS + int(row[CLASS])] += error
                state.gradient[CATEGORY_WEIGHTS + int(row[CATEGORY])] += error
            steps += 1
            _descend(state, steps, rate)


@leaf
def _start_gradient(state: _State, penalties: Penalties) -> None:
    weights, before, gradient, reference = state.weights, state.before, state.gradient, penalties.reference
    squares = 0.0
    for i in range(WEIGHTS):
        squares += SMOOTHED[i] * (weights[i] - reference[i]) ** 2
    # Eq. 3 is a norm, not its square: the pull has one strength at any distance.
    pull = penalties.smoothing_lambda / math.sqrt(squares) if squares > 0 else 0.0
    for i in range(WEIGHTS):
        gradient[i] = penalties.precision[i] * (weights[i] - before[i]) + pull * SMOOTHED[i] * (
            weights[i] - reference[i]
        )


@leaf
def _descend(state: _State, step: int, rate: float) -> None:
    weights, _, gradient, first, second = state
    size, correction = rate / (1 - 0.9**step), 1 / (1 - 0.999**step)
    for i in range(WEIGHTS):
        # The tiny term keeps the moments of idle weights out of the subnormal range, where arithmetic is slow.
        first[i] += 0.1 * (gradient[i] - first[i]) + 1e-100
        second[i] += 0.001 * (gradient[i] ** 2 - second[i])
        weights[i] -= size * first[i] / (math.sqrt(correction * second[i]) + 1e-8)
