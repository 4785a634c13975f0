"""The default policy: what the listener would choose next, joined with whether they would keep it if they listened."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ....schemas.internal import Arrays
from ....schemas.settings import Settings
from ...candidates import features as f
from ...candidates.recency import BINS
from ...candidates.sets import COLUMNS, CandidateSets, Targets
from ...kernels import Number, Rows, grown, kernel, leaf, quick_exp, quick_log
from ...kernels.held import Held, hold
from ...kernels.matrices import LANES
from ...rows import blank
from ..base import BatchedPolicy
from . import network
from .learning import EXAMPLE, EXAMPLE_COLUMNS, Optimiser, learn_from, prepare_examples, total_loss
from .network import Scratch
from .weights import (
    PRIOR_PRECISION,
    RELEVANCE_UNITS,
    SIZE,
    Net,
    first_weights,
    migrated,
    stored_layout,
    views,
)

if TYPE_CHECKING:
    from ...catalogue.tracks import Catalogue

STEERED, UNSTEERED = 0.1, 4.0  # the power of relevance in the score, when the listener chooses and when we do
TRACK_DEVIATION = 0.5  # the prior's standard deviation for a track's own share of the relevance logit
EXPLORATION_SCALE = 0.25  # of Thompson draws: a diagonal posterior overstates the variance of correlated features
_NOISE = 4096


class Skipwise(BatchedPolicy):
    """A softmax over the candidates (choice), and a logistic model on the soft label w (relevance).

    The relevance head is Bayesian by Laplace's approximation: θ has a diagonal precision, each track a variance of
    its own that shrinks as it is heard, and every answer ranks by one draw of both (Thompson sampling).
    """

    name = "skipwise"
    additive = frozenset({"precision", "bins"})
    sample_size = 8
    smoothing_step = 0.1
    independent = True

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        super().__init__(settings, catalogue)
        learning, mask = settings.learning, np.ones(SIZE, np.float32)
        if not learning.temporal_signals:
            off = views(mask)
            for layer in (off.gate, off.choice_in, off.theta, off.relevance_in):
                layer[..., f.SHARES : f.RECENCY] = 0
        self.parameters = {
            "weights": first_weights(learning.seed) * mask,
            "precision": np.full(f.FEATURES, PRIOR_PRECISION),
            "bins": np.zeros(BINS),  # examples in each recency bin
        } | stored_layout()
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
        self._net, self._gradient = views(self._optimiser.weights), views(self._optimiser.gradient)
        self._wide, self._narrow = network.scratch(COLUMNS), network.scratch(EXAMPLE_COLUMNS)
        self._noise = np.random.default_rng(learning.seed).standard_normal(_NOISE + COLUMNS + f.FEATURES, np.float32)
        self._noise *= EXPLORATION_SCALE
        self._drawn = views(mask).theta.copy()  # 0 for a feature that is switched off
        self._logits = np.zeros((0, COLUMNS), np.float32)  # by candidate set, to sample the next event's negatives
        self._sets: CandidateSets | None = None
        self._learning = hold((self._net, self._gradient, self._optimiser, self._narrow))

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        if sets is not self._sets:
            self._hold(sets)
        return _score(self._scoring, rows)

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if sets is not self._sets:
            self._hold(sets)
        relevance, examples = np.empty(len(targets.rows), np.float32), blank(len(targets.rows), EXAMPLE)
        prepare_examples(self._preparing, *targets, relevance, examples)
        return relevance, examples

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        learn_from(self._learning, examples, outcomes)

    def loss(self, examples: np.ndarray, outcomes: np.ndarray) -> float:
        return total_loss(self._net, self._optimiser, self._narrow, examples, outcomes) / len(examples)

    def memory(self) -> Arrays:
        state = self._optimiser
        return self.parameters | {"gradient": state.gradient, "moments": state.moments, "progress": state.progress}

    def notes(self, sets: CandidateSets) -> Arrays:
        if sets is not self._sets:
            self._hold(sets)
        return {"logits": self._logits}

    def migrated(self, stored: Arrays, deltas: bool = False) -> Arrays:
        return migrated(stored, deltas)

    def can_read(self, examples: np.ndarray) -> bool:
        return examples.itemsize == EXAMPLE.itemsize

    def on_model(self) -> None:
        for state in (self._optimiser.moments, self._optimiser.gradient):
            if not math.isfinite(state.sum()):
                state[:] = 0

    def _hold(self, sets: CandidateSets) -> None:
        self._sets, self._logits = sets, grown(self._logits, len(sets.size))
        precision = self._optimiser.precision
        self._scoring = hold((self._net, self._drawn, precision, self._noise, sets, self._wide, self._logits))
        self._preparing = hold((self._net, sets, self._logits, self._optimiser, self._wide.logits))


@kernel
def _score(
    held: Held[tuple[Net, np.ndarray, np.ndarray, np.ndarray, CandidateSets, Scratch, np.ndarray]],
    rows: Rows,
) -> np.ndarray:
    net, drawn, precision, noise, sets, work, logits = held.value
    scores = np.zeros((len(rows), COLUMNS), np.float32)
    spread = drawn / np.sqrt(precision.astype(np.float32))
    for i, row in enumerate(rows):
        x, context, steering = sets.features[row], sets.context[row], sets.steering[row]
        draws = noise[np.int64(sets.seed[row] % np.uint64(_NOISE)) :]
        width = -(-sets.size[row] // LANES) * LANES
        network.choice_logits(net, x, context, work, logits[row, :width])
        for feature in range(f.FEATURES):
            work.linear[feature] = net.theta[feature] + spread[feature] * draws[COLUMNS + feature]
        network.relevance_logits(net, work.linear, x, context, work, work.logits[:width])
        if sets.size[row]:
            _join(
                logits[row],
                work.logits,
                sets.adjustments[row],
                x[f.VERDICTS],
                draws,
                steering,
                scores[i, : sets.size[row]],
            )
    return scores


@leaf
def _join(
    choice: np.ndarray,
    relevance: np.ndarray,
    adjustments: np.ndarray,
    verdicts: np.ndarray,
    draws: np.ndarray,
    steering: Number,
    out: np.ndarray,
) -> None:
    """softmax(s·choice + κ·log f + adjustment). A listener who just takes our first pick (s = 0) gives the choice
    head nothing to predict, so relevance and the radio's adjustments take over."""
    power = np.float32((UNSTEERED + (STEERED - UNSTEERED) * steering) * 4 * math.log(2))
    for column in range(len(out)):
        heard = quick_exp(verdicts[column] * np.float32(4 * math.log(2)))  # undoes `quick_log`
        deviation = np.float32(1) / np.sqrt(np.float32(TRACK_DEVIATION**-2) + np.float32(0.2) * heard)
        odds = quick_exp(min(-relevance[column] - deviation * draws[column], np.float32(30)))
        out[column] = np.float32(steering) * choice[column] - power * quick_log(odds) + adjustments[column]
    network.softmax(out)
