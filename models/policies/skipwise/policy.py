"""The default policy: what the listener would choose next, joined with whether they would keep it if they listened."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ....schemas.settings import Settings
from ...attention.weights import CUTOFF, weight
from ...candidates import features as f
from ...candidates.recency import BINS
from ...candidates.sets import COLUMNS, CandidateSets, Targets
from ...kernels import Number, Record, Rows, grown, kernel, leaf, quick_exp, quick_log, scramble, uniform
from ...kernels.matrices import LANES
from ...rows import PLAY, SKIP
from ..base import BatchedPolicy
from ..remedies import BETA, NO_COPY, filled_bin, moved_bin, shortfalls
from . import network
from .network import RELEVANCE_UNITS, Net, Scratch

if TYPE_CHECKING:
    from ...catalogue.tracks import Catalogue

EXAMPLE_COLUMNS = 16  # of an example: the target, and a sample of its negatives
EXAMPLE = np.dtype(
    [
        ("features", "f4", (f.FEATURES, EXAMPLE_COLUMNS)),
        ("offsets", "f4", (EXAMPLE_COLUMNS,)),
        ("context", "f4", (f.CONTEXT,)),
        ("seed", "u4"),
        ("contested", "u4"),  # the listener chose the target over negatives, so the choice head can learn from it
    ]
)

STEP, LAST_STEP, STEP_SPAN = 0.004, 0.0006, 50_000  # Adam's step size falls with the examples learnt by all partitions
RELEVANCE_STEP = 0.0015  # small from the start: skips are few, and the first rule is a good one
EXAMPLES_A_STEP = 16
UNSURE = 0.15  # the relevance head's weight for an event whose attention is an estimate: errors in p would pass into f
UNHEARD_CHOICE = 0.85  # the choice head's weight for a play that nobody heard
STEERED, UNSTEERED = 0.1, 4.0  # the power of relevance in the score, when the listener chooses and when we do
TRACK_DEVIATION = 0.5  # the prior's standard deviation for a track's own share of the relevance logit
EXPLORATION_SCALE = 0.25  # of Thompson draws: a diagonal posterior overstates the variance of correlated features
_NOISE = 4096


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


class Skipwise(BatchedPolicy):
    """A softmax over the candidates (choice), and a logistic model on the soft label w (relevance).

    The relevance head is Bayesian by Laplace's approximation: θ has a diagonal precision, each track a variance of
    its own that shrinks as it is heard, and every answer ranks by one draw of both (Thompson sampling).
    """

    name = "skipwise"
    additive = frozenset({"precision", "bins"})
    sample_size = 8
    smoothing_step = 0.1
    attention_labels = "likelihood"
    independent = True

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        super().__init__(settings, catalogue)
        learning, mask = settings.learning, np.ones(network.SIZE, np.float32)
        if not learning.temporal_signals:
            off = network.views(mask)
            for layer in (off.gate, off.choice_in, off.theta, off.relevance_in):
                layer[..., f.SHARES : f.RECENCY] = 0
        self.parameters = {
            "weights": network.first_weights(learning.seed) * mask,
            "precision": np.full(f.FEATURES, 100.0),
            "bins": np.zeros(BINS),  # examples in each recency bin
        }
        self._optimiser = Optimiser(
            weights=self.parameters["weights"],
            gradient=np.zeros_like(mask),
            moments=np.zeros((2, len(mask)), np.float32),
            mask=mask,
            progress=np.zeros(2, np.int64),
            precision=self.parameters["precision"],
            bins=self.parameters["bins"],
            target=np.zeros(f.FEATURES, np.float32),
            hidden=np.zeros(RELEVANCE_UNITS, np.float32),
            augment=learning.augmentation is True,
            cutoff=learning.weighting == "cutoff",
        )
        self._net, self._gradient = network.views(self._optimiser.weights), network.views(self._optimiser.gradient)
        self._wide, self._narrow = network.scratch(COLUMNS), network.scratch(EXAMPLE_COLUMNS)
        self._noise = np.random.default_rng(learning.seed).standard_normal(_NOISE + COLUMNS + f.FEATURES, np.float32)
        self._noise *= EXPLORATION_SCALE
        self._spread = network.views(mask).theta.copy()
        self._logits = np.zeros(
            (0, COLUMNS), np.float32
        )  # by candidate set, for sampling negatives when the next event comes

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        self._logits = grown(self._logits, len(sets.size))
        scores = np.zeros((len(rows), COLUMNS), np.float32)
        spread = self._spread / np.sqrt(self._optimiser.precision, dtype=np.float32)
        _score(self._net, spread, self._noise, sets, rows, self._wide, self._logits, scores)
        return scores

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._logits = grown(self._logits, len(sets.size))
        relevance, examples = np.empty(len(targets.rows), np.float32), np.zeros(len(targets.rows), EXAMPLE)
        _prepare(self._net, sets, targets, self._logits, self._optimiser, self._wide.logits, relevance, examples)
        return relevance, examples

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        step = max(STEP / math.sqrt(1 + self._optimiser.bins.sum() / STEP_SPAN), LAST_STEP)
        _learn(self._net, self._gradient, self._optimiser, self._narrow, step, examples, outcomes)

    def loss(self, examples: np.ndarray, outcomes: np.ndarray) -> float:
        return _loss(self._net, self._optimiser, self._narrow, examples, outcomes) / len(examples)

    def on_model(self) -> None:
        for state in (self._optimiser.moments, self._optimiser.gradient):
            if not math.isfinite(state.sum()):
                state[:] = 0


@leaf
def _score(
    net: Net,
    spread: np.ndarray,
    noise: np.ndarray,
    sets: CandidateSets,
    rows: Rows,
    work: Scratch,
    logits: np.ndarray,
    scores: np.ndarray,
) -> None:
    for i, row in enumerate(rows):
        x, context, steering = sets.features[row], sets.context[row], sets.steering[row]
        draws = noise[np.int64(sets.seed[row] % np.uint64(_NOISE)) :]
        width = -(-sets.size[row] // LANES) * LANES
        network.choice_logits(net, x, context, work, logits[row, :width])
        for feature in range(f.FEATURES):
            work.linear[feature] = net.theta[feature] + spread[feature] * draws[COLUMNS + feature]
        network.relevance_logits(net, work.linear, x, context, work, work.logits[:width])
        if sets.size[row]:
            _join(logits[row], work.logits, x[f.VERDICTS], draws, steering, scores[i, : sets.size[row]])


@leaf
def _join(
    choice: np.ndarray,
    relevance: np.ndarray,
    verdicts: np.ndarray,
    draws: np.ndarray,
    steering: Number,
    out: np.ndarray,
) -> None:
    """softmax(s·choice + κ·log f). A listener who just takes our first pick (s = 0) gives the choice head nothing
    to predict, so relevance takes over."""
    power = np.float32((UNSTEERED + (STEERED - UNSTEERED) * steering) * 4 * math.log(2))
    for column in range(len(out)):
        heard = quick_exp(verdicts[column] * np.float32(4 * math.log(2)))  # undoes `quick_log`
        deviation = np.float32(1) / np.sqrt(np.float32(TRACK_DEVIATION**-2) + np.float32(0.2) * heard)
        odds = quick_exp(min(-relevance[column] - deviation * draws[column], np.float32(30)))
        out[column] = np.float32(steering) * choice[column] - power * quick_log(odds)
    network.softmax(out)


@leaf
def _prepare(
    net: Net,
    sets: CandidateSets,
    targets: Targets,
    logits: np.ndarray,
    optimiser: Optimiser,
    chances: np.ndarray,
    relevance: np.ndarray,
    examples: Rows,
) -> None:
    for i in range(len(examples)):
        row, column, example = targets.rows[i], targets.columns[i], examples[i]
        x, size = sets.features[row], sets.size[row]
        for feature in range(f.FEATURES):
            example.features[feature, 0] = optimiser.target[feature] = x[feature, column]
        for feature in range(f.CONTEXT):
            example.context[feature] = sets.context[row, feature]
        example.seed = scramble(sets.seed[row] + np.uint64(column)) >> np.uint64(32)
        relevance[i] = network.relevance_of(net, optimiser.target, sets.context[row], optimiser.hidden)
        if targets.chosen[i] and column < size and size > 1:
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
def _learn(
    net: Net, gradient: Net, optimiser: Optimiser, work: Scratch, step: float, examples: Rows, outcomes: Rows
) -> None:
    rates = shortfalls(optimiser.bins, BETA) / max(optimiser.bins.sum(), 1.0)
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
            _ascend(optimiser, step)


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
        slope *= 1.0 if outcome.attention == 1 else UNSURE
        network.relevance_gradient(net, x, example.context, optimiser.hidden, slope, gradient)
        if copy < 2:  # a β copy makes the model no surer
            information = outcome.attention * liked * relevance * (1 - relevance)
            for feature in range(f.FEATURES):
                optimiser.precision[feature] += information * x[feature] * x[feature]


@leaf
def _ascend(optimiser: Optimiser, step: float) -> None:
    """One step of Adam."""
    optimiser.progress[0] = 0
    optimiser.progress[1] += 1
    steps = np.float64(optimiser.progress[1])
    unbiased = math.sqrt(1 - 0.998**steps) / (1 - 0.8**steps)
    choice, relevance = np.float32(step * unbiased), np.float32(RELEVANCE_STEP * unbiased)
    first, second, weights, gradient = optimiser.moments[0], optimiser.moments[1], optimiser.weights, optimiser.gradient
    for i in range(len(weights)):
        slope = gradient[i] * optimiser.mask[i]
        gradient[i] = 0
        # The tiny terms keep idle moments out of the subnormal range, where arithmetic is slow.
        first[i] += np.float32(0.2) * (slope - first[i]) + np.float32(1e-20)
        second[i] += np.float32(0.002) * (slope * slope - second[i]) + np.float32(1e-20)
        size = choice if i < network.RELEVANCE_START else relevance
        weights[i] += optimiser.mask[i] * size * first[i] / (np.sqrt(second[i]) + np.float32(1e-3))


@leaf
def _loss(net: Net, optimiser: Optimiser, work: Scratch, examples: Rows, outcomes: Rows) -> float:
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
