"""The default policy: what the listener would choose next, joined with whether they would keep it if they listened."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...schemas.settings import Settings
from .. import features as f
from ..compiled import Number, Record, Rows, grown, kernel, leaf, quick_exp, scramble, squash, uniform
from ..matrices import LANES
from ..rows import PLAY, SKIP
from ..weights import CUTOFF, weight
from . import skipwise_network as network
from .base import SEATS, Policy, Slates, Subjects
from .remedies import BETA, BINS, NO_COPY, filled_bin, moved_bin, shortfalls
from .skipwise_network import RELEVANCE_UNITS, Net, Scratch

if TYPE_CHECKING:
    from ..catalogue import Catalogue

COLUMNS = 16  # of a lesson: the subject, and a sample of its rivals
LESSON = np.dtype(
    [
        ("features", "f4", (f.FEATURES, COLUMNS)),
        ("offsets", "f4", (COLUMNS,)),
        ("context", "f4", (f.CONTEXT,)),
        ("seed", "u4"),
        ("contested", "u4"),  # the listener chose the subject over rivals, so the choice head can learn from it
    ]
)

STEP, LAST_STEP, STEP_SPAN = 0.004, 0.0006, 50_000  # Adam's step size falls with the lessons learnt by all partitions
RELEVANCE_STEP = 0.0015  # small from the start: skips are few, and the first rule is a good one
LESSONS_A_STEP = 16
UNSURE = 0.15  # the relevance head's weight for an event whose attention is an estimate: errors in p would pass into f
UNHEARD_CHOICE = 0.85  # the choice head's weight for a play that nobody heard
STEERED, UNSTEERED = 0.1, 4.0  # the power of relevance in the score, when the listener chooses and when we do
TRACK_DOUBT = 0.5  # the prior's standard deviation for a track's own share of the relevance logit
DARING = 0.25  # Thompson draws are narrowed by this: a diagonal posterior overstates doubt about correlated features
_NOISE = 4096


class Trainer(NamedTuple):
    weights: np.ndarray
    gradient: np.ndarray
    moments: np.ndarray  # Adam's two
    mask: np.ndarray  # 0 for the weights of features that are switched off
    progress: np.ndarray  # lessons in the gradient, and steps taken
    precision: np.ndarray
    bins: np.ndarray
    subject: np.ndarray
    hidden: np.ndarray
    augment: bool
    cutoff: bool


class Skipwise(Policy):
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
            "bins": np.zeros(BINS),  # lessons in each recency bin
        }
        self._trainer = Trainer(
            weights=self.parameters["weights"],
            gradient=np.zeros_like(mask),
            moments=np.zeros((2, len(mask)), np.float32),
            mask=mask,
            progress=np.zeros(2, np.int64),
            precision=self.parameters["precision"],
            bins=self.parameters["bins"],
            subject=np.zeros(f.FEATURES, np.float32),
            hidden=np.zeros(RELEVANCE_UNITS, np.float32),
            augment=learning.augmentation is True,
            cutoff=learning.weighting == "cutoff",
        )
        self._net, self._gradient = network.views(self._trainer.weights), network.views(self._trainer.gradient)
        self._wide, self._narrow = network.scratch(SEATS), network.scratch(COLUMNS)
        self._noise = np.random.default_rng(learning.seed).standard_normal(_NOISE + SEATS + f.FEATURES, np.float32)
        self._noise *= DARING
        self._spread = network.views(mask).theta.copy()
        self._logits = np.zeros((0, SEATS), np.float32)  # by slate, for sampling rivals when the next event comes

    def score(self, slates: Slates, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        self._logits = grown(self._logits, len(slates.size))
        scores = np.zeros((len(rows), SEATS), np.float32)
        spread = self._spread / np.sqrt(self._trainer.precision, dtype=np.float32)
        _score(self._net, spread, self._noise, slates, rows, self._wide, self._logits, scores)
        return scores

    def prepare(self, slates: Slates, subjects: Subjects, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._logits = grown(self._logits, len(slates.size))
        relevance, lessons = np.empty(len(subjects.rows), np.float32), np.zeros(len(subjects.rows), LESSON)
        _prepare(self._net, slates, subjects, self._logits, self._trainer, self._wide.logits, relevance, lessons)
        return relevance, lessons

    def learn(self, lessons: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        step = max(STEP / math.sqrt(1 + self._trainer.bins.sum() / STEP_SPAN), LAST_STEP)
        _learn(self._net, self._gradient, self._trainer, self._narrow, step, lessons, outcomes)

    def loss(self, lessons: np.ndarray, outcomes: np.ndarray) -> float:
        return _loss(self._net, self._trainer, self._narrow, lessons, outcomes) / len(lessons)

    def on_model(self) -> None:
        for state in (self._trainer.moments, self._trainer.gradient):
            if not math.isfinite(state.sum()):
                state[:] = 0


@leaf
def _score(
    net: Net,
    spread: np.ndarray,
    noise: np.ndarray,
    slates: Slates,
    rows: Rows,
    work: Scratch,
    logits: np.ndarray,
    scores: np.ndarray,
) -> None:
    for i, row in enumerate(rows):
        x, context, steering = slates.features[row], slates.context[row], slates.steering[row]
        draws = noise[np.int64(slates.seed[row] % np.uint64(_NOISE)) :]
        columns = -(-slates.size[row] // LANES) * LANES
        network.choice_logits(net, x, context, work, logits[row, :columns])
        for feature in range(f.FEATURES):
            work.linear[feature] = net.theta[feature] + spread[feature] * draws[SEATS + feature]
        network.relevance_logits(net, work.linear, x, context, work, work.logits[:columns])
        if slates.size[row]:
            _join(logits[row], work.logits, x[f.VERDICTS], draws, steering, scores[i, : slates.size[row]])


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
    for seat in range(len(out)):
        heard = quick_exp(verdicts[seat] * np.float32(4 * math.log(2)))  # undoes `squash`
        doubt = np.float32(1) / np.sqrt(np.float32(TRACK_DOUBT**-2) + np.float32(0.2) * heard)
        odds = quick_exp(min(-relevance[seat] - doubt * draws[seat], np.float32(30)))
        out[seat] = np.float32(steering) * choice[seat] - power * squash(odds)
    network.softmax(out)


@leaf
def _prepare(
    net: Net,
    slates: Slates,
    subjects: Subjects,
    logits: np.ndarray,
    trainer: Trainer,
    chances: np.ndarray,
    relevance: np.ndarray,
    lessons: Rows,
) -> None:
    for i in range(len(lessons)):
        row, seat, lesson = subjects.rows[i], subjects.seats[i], lessons[i]
        x, size = slates.features[row], slates.size[row]
        for feature in range(f.FEATURES):
            lesson.features[feature, 0] = trainer.subject[feature] = x[feature, seat]
        for feature in range(f.CONTEXT):
            lesson.context[feature] = slates.context[row, feature]
        lesson.seed = scramble(slates.seed[row] + np.uint64(seat)) >> np.uint64(32)
        relevance[i] = network.relevance_of(net, trainer.subject, slates.context[row], trainer.hidden)
        if subjects.chosen[i] and seat < size and size > 1:
            lesson.contested = 1
            _sample_rivals(x, logits[row], seat, chances[:size], lesson)


@leaf
def _sample_rivals(x: np.ndarray, logits: np.ndarray, subject: int, chances: np.ndarray, lesson: Record) -> None:
    """Systematic sampling from a flattened softmax. The offsets keep the sum over all rivals unbiased."""
    for seat in range(len(chances)):
        chances[seat] = np.float32(0.75) * logits[seat]
    chances[subject] = -1e9
    network.softmax(chances)
    for column in range(1, COLUMNS):
        lesson.offsets[column] = -1e9
    column, reached = 1, uniform(lesson.seed, 0)
    for seat in range(len(chances)):
        expected = (COLUMNS - 1) * chances[seat]
        reached += expected
        if reached >= 1 and column < COLUMNS and seat != subject:
            draws = math.floor(reached)
            reached -= draws
            lesson.offsets[column] = math.log(draws / expected)
            for feature in range(f.FEATURES):
                lesson.features[feature, column] = x[feature, seat]
            column += 1


@kernel
def _learn(
    net: Net, gradient: Net, trainer: Trainer, work: Scratch, step: float, lessons: Rows, outcomes: Rows
) -> None:
    rates = shortfalls(trainer.bins, BETA) / max(trainer.bins.sum(), 1.0)
    for i in range(len(lessons)):
        lesson, outcome = lessons[i], outcomes[i]
        if outcome.played in (PLAY, SKIP) and not (trainer.cutoff and outcome.run >= CUTOFF):
            _learn_relevance(net, gradient, trainer, lesson, outcome, rates)
        if lesson.contested and outcome.played != SKIP:
            heard = UNHEARD_CHOICE + (1 - UNHEARD_CHOICE) * outcome.attention * outcome.weight
            network.choice_chances(net, lesson.features, lesson.offsets, lesson.context, work)
            network.choice_gradient(net, lesson.features, lesson.context, work, heard, gradient)
        trainer.progress[0] += 1
        if trainer.progress[0] == LESSONS_A_STEP:
            _ascend(trainer, step)


@leaf
def _learn_relevance(
    net: Net, gradient: Net, trainer: Trainer, lesson: Record, outcome: Record, rates: np.ndarray
) -> None:
    x, recency = trainer.subject, 0
    for feature in range(f.FEATURES):
        x[feature] = lesson.features[feature, 0]
    for other in range(BINS):
        recency = other if x[f.RECENCY + other] else recency
    trainer.bins[recency] += 1
    moved = moved_bin(recency, uniform(lesson.seed, 1)) if trainer.augment else NO_COPY
    filled = filled_bin(rates, uniform(lesson.seed, 2)) if trainer.augment else NO_COPY
    for copy, target in enumerate((recency, moved, filled)):
        if target == NO_COPY:
            continue
        for other in range(BINS):
            x[f.RECENCY + other] = other == target
        relevance = network.relevance_of(net, x, lesson.context, trainer.hidden)
        liked = weight(outcome.attention, relevance)
        # The slope of the true log likelihood, log(p·f + 1 − p) for a play, is the soft label less f.
        slope = (liked if outcome.played == PLAY else 0.0) - relevance
        slope *= 1.0 if outcome.attention == 1 else UNSURE
        network.relevance_gradient(net, x, lesson.context, trainer.hidden, slope, gradient)
        if copy < 2:  # a β copy makes the model no surer
            information = outcome.attention * liked * relevance * (1 - relevance)
            for feature in range(f.FEATURES):
                trainer.precision[feature] += information * x[feature] * x[feature]


@leaf
def _ascend(trainer: Trainer, step: float) -> None:
    """One step of Adam."""
    trainer.progress[0] = 0
    trainer.progress[1] += 1
    steps = np.float64(trainer.progress[1])
    unbiased = math.sqrt(1 - 0.998**steps) / (1 - 0.8**steps)
    choice, relevance = np.float32(step * unbiased), np.float32(RELEVANCE_STEP * unbiased)
    first, second, weights, gradient = trainer.moments[0], trainer.moments[1], trainer.weights, trainer.gradient
    for i in range(len(weights)):
        slope = gradient[i] * trainer.mask[i]
        gradient[i] = 0
        # The tiny terms keep idle moments out of the subnormal range, where arithmetic is slow.
        first[i] += np.float32(0.2) * (slope - first[i]) + np.float32(1e-20)
        second[i] += np.float32(0.002) * (slope * slope - second[i]) + np.float32(1e-20)
        size = choice if i < network.RELEVANCE_START else relevance
        weights[i] += trainer.mask[i] * size * first[i] / (np.sqrt(second[i]) + np.float32(1e-3))


@leaf
def _loss(net: Net, trainer: Trainer, work: Scratch, lessons: Rows, outcomes: Rows) -> float:
    total = 0.0
    for i in range(len(lessons)):
        lesson, outcome = lessons[i], outcomes[i]
        for feature in range(f.FEATURES):
            trainer.subject[feature] = lesson.features[feature, 0]
        dislike = 1 - network.relevance_of(net, trainer.subject, lesson.context, trainer.hidden)
        if outcome.played == SKIP:
            total -= math.log(dislike + 1e-9)
            continue
        if outcome.played == PLAY:
            total -= math.log(1 - outcome.attention * dislike + 1e-9)
        if lesson.contested:
            network.choice_chances(net, lesson.features, lesson.offsets, lesson.context, work)
            total -= math.log(work.logits[0] + 1e-9)
    return total
