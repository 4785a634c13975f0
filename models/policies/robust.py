"""The robust bandit of Bayar et al. 2023, "Design Principles of Robust Multi-Armed Bandit Framework"."""

from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
import xxhash

from ...schemas.internal import Arrays
from ...schemas.settings import Settings
from ..compiled import kernel, uniform
from . import robust_training as training
from .base import Policy, Slates, Subjects
from .remedies import BETA, HOUR, SIGNALS
from .robust_rows import INPUTS, ROW, UNIT, WEIGHTS, Arms, describe_seats, predict, sample_scores
from .robust_training import Examples, Penalties

if TYPE_CHECKING:
    from ..catalogue import Catalogue

NEGATIVES = 4  # X: negatives kept for each positive
WINDOW = 4 * HOUR  # a stream that starts later than this after a list is not attributed to it
ARMS = 1024  # arms with variances of their own; the least active beyond these go back to the prior
ACTIVITY_KEPT = 0.9  # from one run to the next

# A lesson is its subject, then the candidates that were passed over for it.
LESSON = np.dtype([("at", "i8"), ("size", "u1"), ("keys", "i8", 1 + NEGATIVES), ("rows", "f4", (1 + NEGATIVES, ROW))])


class Tuning(NamedTuple):
    """What the paper leaves open, and β."""

    rate: float = 0.01
    batch: int = 8  # rows whose loss is summed against one smoothing penalty
    prior: float = 10.0  # precision of each weight of a new arm
    beta: float = BETA


class RobustThompson(Policy):
    """Bayesian logistic Thompson sampling: the arms share their mean weights, and each has its own variances.

    It learns only in `fit`, once a batch run, and from streams as observed: attention plays no part.
    """

    name = "robust-thompson"
    sample_size = 1024
    smoothing_step = 0.0
    tuning: ClassVar[Tuning] = Tuning()

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        super().__init__(settings, catalogue)
        weights = np.random.default_rng(settings.learning.seed).normal(0, 0.01, WEIGHTS).astype(np.float32)
        weights[0] = -np.log(NEGATIVES)  # the odds after downsampling, or every weight first learns to be negative
        self.parameters = {
            "weights": weights,
            "seen": np.zeros((2, SIGNALS), np.float32),
            # The arms' table is in integers, which the merge leaves alone: a mean would mix different arms.
            "keys": np.zeros(ARMS, np.int64),  # sorted, so the free places come first
            "activity": np.zeros(ARMS, np.uint32),
            "evidence": np.zeros((ARMS, INPUTS), np.uint32),
        }

    def score(self, slates: Slates, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        weights, seen, keys, evidence = (self.parameters[name] for name in ("weights", "seen", "keys", "evidence"))
        return sample_scores(self._arms(), slates, rows, weights, seen, keys, evidence, self.tuning.prior)

    def prepare(self, slates: Slates, subjects: Subjects, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lessons = np.zeros(len(subjects.rows), LESSON)
        seats, lessons["size"] = _lesson_seats(slates, subjects)
        lessons["at"] = slates.at[subjects.rows]
        lessons["keys"] = self.catalogue.table["key"][slates.tracks[subjects.rows[:, None], seats]]
        described = describe_seats(self._arms(), slates, subjects.rows.repeat(1 + NEGATIVES), seats.ravel())
        lessons["rows"] = described.reshape(-1, 1 + NEGATIVES, ROW)
        return self._predict(lessons["rows"][:, 0])[1], lessons

    def learn(self, lessons: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        """Nothing moves between runs: the lessons reach `fit` with the snapshots."""

    def fit(self, lessons: np.ndarray, outcomes: np.ndarray, earlier: list[Arrays]) -> None:
        learning, tuning = self.settings.learning, self.tuning
        random = np.random.default_rng([learning.seed, xxhash.xxh3_64_intdigest(lessons["at"].tobytes())])
        examples = training.downsample(attribute(lessons, outcomes), NEGATIVES, random)
        if not len(examples.rows):
            return
        if learning.temporal_signals:
            self.parameters["seen"][:] = training.shares_seen(examples.rows)
        if learning.augmentation is not False:
            examples = training.move_to_next_bin(examples, random)
        real = len(examples.rows)
        if learning.augmentation is not False:
            examples = training.fill_sparse_bins(examples, tuning.beta, random)

        weights = self.parameters["weights"]
        orders = np.array([random.permutation(len(examples.rows)) for _ in range(training.EPOCHS)])
        inputs, penalties = self._predict(examples.rows)[0], self._penalties(examples, earlier)
        weights[:] = training.adam(weights, examples, inputs, orders, tuning.batch, tuning.rate, penalties)
        self._add_evidence(examples.take(np.arange(real)))

    def loss(self, lessons: np.ndarray, outcomes: np.ndarray) -> float | None:
        examples = attribute(lessons, outcomes)
        if not len(examples.rows):
            return None
        chances = self._predict(examples.rows)[1].astype(float)
        return float(-np.log(np.maximum(np.where(examples.streamed, chances, 1 - chances), 1e-6)).mean())

    def _arms(self) -> Arms:
        statistics = self.catalogue.statistics
        return Arms(self.catalogue.table, statistics.shares, statistics.slot_ends)

    def _predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return predict(self.parameters["weights"], self.parameters["seen"], np.ascontiguousarray(rows))

    def _penalties(self, examples: Examples, earlier: list[Arrays]) -> Penalties:
        keys, batches = self.parameters["keys"], self.settings.batches
        arms = np.minimum(np.searchsorted(keys, examples.keys), ARMS - 1)
        own = self.tuning.prior + self.parameters["evidence"][arms] / UNIT * (keys[arms] == examples.keys)[:, None]
        # Each mini-batch carries its share of the prior, so that an epoch carries it once.
        precision = training.weight_precisions(examples.rows, own) * min(1, self.tuning.batch / len(examples.rows))
        if not (batches.smoothing and earlier):
            return Penalties(precision, np.zeros(WEIGHTS), 0.0)
        reference = np.mean([parameters["weights"] for parameters in earlier], axis=0, dtype=float)
        return Penalties(precision, reference, float(batches.smoothing_lambda))

    def _add_evidence(self, examples: Examples) -> None:
        """The Laplace update of Chapelle and Li 2011, arm by arm. New arms enter here, and idle ones leave."""
        held = self.parameters
        inputs, chances = self._predict(examples.rows)
        keys, arms = np.unique(np.r_[held["keys"], examples.keys], return_inverse=True)
        activity = np.bincount(arms, np.r_[ACTIVITY_KEPT * held["activity"], np.full(len(inputs), UNIT)])
        evidence = np.zeros((len(keys), INPUTS))
        np.add.at(evidence, arms, np.r_[held["evidence"], UNIT * inputs**2 * (chances * (1 - chances))[:, None]])
        kept = np.sort(np.argsort(activity, kind="stable")[-ARMS:])
        evidence = np.minimum(evidence.round(), np.iinfo(np.uint32).max)
        for name, values in (("keys", keys), ("activity", activity), ("evidence", evidence)):
            held[name][: -len(kept)] = 0
            held[name][-len(kept) :] = values[kept]


def attribute(lessons: np.ndarray, outcomes: np.ndarray) -> Examples:
    """Labels the lessons' rows. A play inside the attribution window is a positive, and what was passed over for
    it are negatives. A skip, or a play after the window, is a negative by itself. A stop says nothing.
    """
    streamed = (outcomes["played"] == 1) & (outcomes["at"] - lessons["at"] <= WINDOW)
    sizes = np.where(streamed, lessons["size"], (outcomes["played"] != 2) & (lessons["size"] > 0))
    lesson, place = np.nonzero(np.arange(1 + NEGATIVES) < sizes[:, None])
    return Examples(lessons["rows"][lesson, place], lessons["keys"][lesson, place], streamed[lesson] & (place == 0))


@kernel
def _lesson_seats(slates: Slates, subjects: Subjects) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's seat, then distinct others at random; and how many of those seats count.

    A track that was no candidate is attributed to no list, and has none.
    Where our own pick just played on, the listener passed over nothing, and negatives would only confirm us.
    """
    seats, sizes = np.empty((len(subjects.rows), 1 + NEGATIVES), np.int32), np.empty(len(subjects.rows), np.uint8)
    for index, row in enumerate(subjects.rows):
        seats[index] = subjects.seats[index]
        sizes[index], draw = subjects.seats[index] < slates.size[row], 0
        while subjects.chosen[index] and 0 < sizes[index] < min(1 + NEGATIVES, slates.size[row]):
            seat = int(uniform(slates.seed[row] + np.uint64(subjects.seats[index]), draw) * slates.size[row])
            draw += 1
            if seat not in seats[index]:
                seats[index, sizes[index]] = seat
                sizes[index] += 1
    return seats, sizes
