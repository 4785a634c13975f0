"""How the default policy learns online: examples with sampled negatives, their gradients, and Adam."""

import math
from typing import NamedTuple

import numpy as np

from ...attention.weights import CUTOFF, weight
from ...candidates import features as f
from ...candidates.context import CONTEXT
from ...candidates.recency import BINS
from ...candidates.sets import CandidateSets
from ...kernels import Record, Rows, kernel, leaf, scramble, uniform
from ...kernels.held import Held
from ...rows import PLAY, SKIP
from ..remedies import BETA, NO_COPY, filled_bin, moved_bin, shortfalls
from . import network
from .network import Scratch
from .weights import RELEVANCE_START, Net

EXAMPLE_COLUMNS = 16  # of an example: the target, and a sample of its negatives
EXAMPLE = np.dtype(
    [
        ("features", "f4", (f.FEATURES, EXAMPLE_COLUMNS)),
        ("offsets", "f4", (EXAMPLE_COLUMNS,)),
        ("context", "f4", (CONTEXT,)),
        ("seed", "u4"),
        ("contested", "u4"),  # the listener chose the target over negatives, so the choice head can learn from it
    ]
)

STEP, LAST_STEP, STEP_SPAN = 0.004, 0.0006, 50_000  # Adam's step size falls with the examples learnt by all partitions
RELEVANCE_STEP, LAST_RELEVANCE_STEP, RELEVANCE_SPAN = 0.01, 0.0015, 15_000  # the same, in inverse proportion
EXAMPLES_A_STEP = 16
UNHEARD_CHOICE = 0.85  # the choice head's weight for a play that nobody heard


class Steps(NamedTuple):
    """Adam's step size for each head."""

    choice: float
    relevance: float


class Optimiser(NamedTuple):
    weights: np.ndarray
    gradient: np.ndarray
    moments: np.ndarray  # Adam's two
    mask: np.ndarray  # 0 for the weights of features that are switched off
    progress: np.ndarray  # examples in the gradient, and steps taken
    precision: np.ndarray
    bins: np.ndarray
    target: np.ndarray
    hidden: np.ndarray
    augment: bool
    cutoff: bool


@kernel
def prepare_examples(
    held: Held[tuple[Net, CandidateSets, np.ndarray, Optimiser, np.ndarray]],
    rows: np.ndarray,
    columns: np.ndarray,
    chosen: np.ndarray,
    relevance: np.ndarray,
    examples: Rows,
) -> None:
    """`rows`, `columns` and `chosen` are those of Targets."""
    net, sets, logits, optimiser, chances = held.value
    for i in range(len(examples)):
        row, column, example = rows[i], columns[i], examples[i]
        x, size = sets.features[row], sets.size[row]
        for feature in range(f.FEATURES):
            example.features[feature, 0] = optimiser.target[feature] = x[feature, column]
        for feature in range(CONTEXT):
            example.context[feature] = sets.context[row, feature]
        example.seed = scramble(sets.seed[row] + np.uint64(column)) >> np.uint64(32)
        relevance[i] = network.relevance_of(net, optimiser.target, sets.context[row], optimiser.hidden)
        if chosen[i] and column < size and size > 1:
            example.contested = 1
            _sample_negatives(x, logits[row], column, chances[:size], example)


@leaf
def _sample_negatives(x: np.ndarray, logits: np.ndarray, target: int, chances: np.ndarray, example: Record) -> None:
    """Systematic sampling from a flattened softmax. The offsets keep the sum over all negatives unbiased."""
    for column in range(len(chances)):
        chances[column] = np.float32(0.75) * logits[column]
    chances[target] = -1e9
    network.softmax(chances)
    for taken in range(1, EXAMPLE_COLUMNS):
        example.offsets[taken] = -1e9
    taken, reached = 1, uniform(example.seed, 0)
    for column in range(len(chances)):
        expected = (EXAMPLE_COLUMNS - 1) * chances[column]
        reached += expected
        if reached >= 1 and taken < EXAMPLE_COLUMNS and column != target:
            draws = math.floor(reached)
            reached -= draws
            example.offsets[taken] = math.log(draws / expected)
            for feature in range(f.FEATURES):
                example.features[feature, taken] = x[feature, column]
            taken += 1


@kernel
def learn_from(held: Held[tuple[Net, Net, Optimiser, Scratch]], examples: Rows, outcomes: Rows) -> None:
    net, gradient, optimiser, work = held.value
    learnt = optimiser.bins.sum()
    steps = Steps(
        max(STEP / math.sqrt(1 + learnt / STEP_SPAN), LAST_STEP),
        max(RELEVANCE_STEP / (1 + learnt / RELEVANCE_SPAN), LAST_RELEVANCE_STEP),
    )
    rates = shortfalls(optimiser.bins, BETA) / max(learnt, 1.0)
    for i in range(len(examples)):
        example, outcome = examples[i], outcomes[i]
        if outcome.played in (PLAY, SKIP) and not (optimiser.cutoff and outcome.streak >= CUTOFF):
            _learn_relevance(net, gradient, optimiser, example, outcome, rates)
        if example.contested and outcome.played != SKIP:
            heard = UNHEARD_CHOICE + (1 - UNHEARD_CHOICE) * outcome.attention * outcome.weight
            network.choice_chances(net, example.features, example.offsets, example.context, work)
            network.choice_gradient(net, example.features, example.context, work, heard, gradient)
        optimiser.progress[0] += 1
        if optimiser.progress[0] == EXAMPLES_A_STEP:
            _ascend(optimiser, steps)


@leaf
def _learn_relevance(
    net: Net, gradient: Net, optimiser: Optimiser, example: Record, outcome: Record, rates: np.ndarray
) -> None:
    x, recency = optimiser.target, 0
    for feature in range(f.FEATURES):
        x[feature] = example.features[feature, 0]
    for other in range(BINS):
        recency = other if x[f.RECENCY + other] else recency
    optimiser.bins[recency] += 1
    moved = moved_bin(recency, uniform(example.seed, 1)) if optimiser.augment else NO_COPY
    filled = filled_bin(rates, uniform(example.seed, 2)) if optimiser.augment else NO_COPY
    for copy, bin_ in enumerate((recency, moved, filled)):
        if bin_ == NO_COPY:
            continue
        for other in range(BINS):
            x[f.RECENCY + other] = other == bin_
        relevance = network.relevance_of(net, x, example.context, optimiser.hidden)
        liked = weight(outcome.attention, relevance)
        # The slope of the true log likelihood, log(p·f + 1 − p) for a play, is the soft label less f.
        slope = (liked if outcome.played == PLAY else 0.0) - relevance
        network.relevance_gradient(net, x, example.context, optimiser.hidden, slope, gradient)
        if copy < 2:  # a β copy makes the model no surer
            information = outcome.attention * liked * relevance * (1 - relevance)
            for feature in range(f.FEATURES):
                optimiser.precision[feature] += information * x[feature] * x[feature]


@leaf
def _ascend(optimiser: Optimiser, steps: Steps) -> None:
    """One step of Adam."""
    optimiser.progress[0] = 0
    optimiser.progress[1] += 1
    taken = np.float64(optimiser.progress[1])
    unbiased = math.sqrt(1 - 0.998**taken) / (1 - 0.8**taken)
    choice, relevance = np.float32(steps.choice * unbiased), np.float32(steps.relevance * unbiased)
    first, second, weights, gradient = optimiser.moments[0], optimiser.moments[1], optimiser.weights, optimiser.gradient
    for i in range(len(weights)):
        slope = gradient[i] * optimiser.mask[i]
        gradient[i] = 0
        # The tiny terms keep idle moments out of the subnormal range, where arithmetic is slow.
        first[i] += np.float32(0.2) * (slope - first[i]) + np.float32(1e-20)
        second[i] += np.float32(0.002) * (slope * slope - second[i]) + np.float32(1e-20)
        size = choice if i < RELEVANCE_START else relevance
        weights[i] += optimiser.mask[i] * size * first[i] / (np.sqrt(second[i]) + np.float32(1e-3))


@leaf
def total_loss(net: Net, optimiser: Optimiser, work: Scratch, examples: Rows, outcomes: Rows) -> float:
    total = 0.0
    for i in range(len(examples)):
        example, outcome = examples[i], outcomes[i]
        for feature in range(f.FEATURES):
            optimiser.target[feature] = example.features[feature, 0]
        dislike = 1 - network.relevance_of(net, optimiser.target, example.context, optimiser.hidden)
        if outcome.played == SKIP:
            total -= math.log(dislike + 1e-9)
            continue
        if outcome.played == PLAY:
            total -= math.log(1 - outcome.attention * dislike + 1e-9)
        if example.contested:
            network.choice_chances(net, example.features, example.offsets, example.context, work)
            total -= math.log(work.logits[0] + 1e-9)
    return total
