"""The robust bandit of Bayar et al. 2023, "Design Principles of Robust Multi-Armed Bandit Framework"."""

from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
import xxhash

from ....schemas.internal import Arrays
from ....schemas.settings import Settings
from ...candidates.recency import HOUR, SIGNALS
from ...candidates.sets import CandidateSets, Targets
from ...kernels import kernel, uniform
from ..base import BatchedPolicy
from ..remedies import BETA
from . import training
from .rows import INPUTS, ROW, UNIT, WEIGHTS, Arms, describe_columns, predict, sample_scores
from .training import LabelledRows, Penalties

if TYPE_CHECKING:
    from ...catalogue.tracks import Catalogue

NEGATIVES = 4  # X: negatives kept for each positive
WINDOW = 4 * HOUR  # a stream that starts later than this after a list is not attributed to it
ARMS = 1024  # arms with variances of their own; the least active beyond these go back to the prior
ACTIVITY_KEPT = 0.9  # from one run to the next

# An example is its target, then the candidates that were passed over for it.
EXAMPLE = np.dtype([("at", "i8"), ("size", "u1"), ("keys", "i8", 1 + NEGATIVES), ("rows", "f4", (1 + NEGATIVES, ROW))])


class Tuning(NamedTuple):
    """What the paper leaves open, and β."""

    rate: float = 0.01
    batch: int = 8  # rows whose loss is summed against one smoothing penalty
    prior: float = 10.0  # precision of each weight of a new arm
    beta: float = BETA


class RobustThompson(BatchedPolicy):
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

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        weights, seen, keys, evidence = (self.parameters[name] for name in ("weights", "seen", "keys", "evidence"))
        return sample_scores(self._arms(), sets, rows, weights, seen, keys, evidence, self.tuning.prior)

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        examples = np.zeros(len(targets.rows), EXAMPLE)
        columns, examples["size"] = _example_columns(sets, targets)
        examples["at"] = sets.at[targets.rows]
        examples["keys"] = self.catalogue.table["key"][sets.tracks[targets.rows[:, None], columns]]
        described = describe_columns(self._arms(), sets, targets.rows.repeat(1 + NEGATIVES), columns.ravel())
        examples["rows"] = described.reshape(-1, 1 + NEGATIVES, ROW)
        return self._predict(examples["rows"][:, 0])[1], examples

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        """Nothing moves between runs: the examples reach `fit` with the snapshots."""

    def fit(self, examples: np.ndarray, outcomes: np.ndarray, earlier: list[Arrays]) -> None:
        learning, tuning = self.settings.learning, self.tuning
        random = np.random.default_rng([learning.seed, xxhash.xxh3_64_intdigest(examples["at"].tobytes())])
        labelled = training.downsample(attribute(examples, outcomes), NEGATIVES, random)
        if not len(labelled.rows):
            return
        if learning.temporal_signals:
            self.parameters["seen"][:] = training.shares_seen(labelled.rows)
        if learning.augmentation is not False:
            labelled = training.move_to_next_bin(labelled, random)
        real = len(labelled.rows)
        if learning.augmentation is not False:
            labelled = training.fill_sparse_bins(labelled, tuning.beta, random)

        weights = self.parameters["weights"]
        orders = np.array([random.permutation(len(labelled.rows)) for _ in range(training.EPOCHS)])
        inputs, penalties = self._predict(labelled.rows)[0], self._penalties(labelled, earlier)
        weights[:] = training.adam(weights, labelled, inputs, orders, tuning.batch, tuning.rate, penalties)
        self._add_evidence(labelled.take(np.arange(real)))

    def loss(self, examples: np.ndarray, outcomes: np.ndarray) -> float | None:
        labelled = attribute(examples, outcomes)
        if not len(labelled.rows):
            return None
        chances = self._predict(labelled.rows)[1].astype(float)
        return float(-np.log(np.maximum(np.where(labelled.streamed, chances, 1 - chances), 1e-6)).mean())

    def _arms(self) -> Arms:
        statistics = self.catalogue.statistics
        return Arms(self.catalogue.table, statistics.shares, statistics.slot_ends)

    def _predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return predict(self.parameters["weights"], self.parameters["seen"], np.ascontiguousarray(rows))

    def _penalties(self, labelled: LabelledRows, earlier: list[Arrays]) -> Penalties:
        keys, batches = self.parameters["keys"], self.settings.batches
        arms = np.minimum(np.searchsorted(keys, labelled.keys), ARMS - 1)
        own = self.tuning.prior + self.parameters["evidence"][arms] / UNIT * (keys[arms] == labelled.keys)[:, None]
        # Each mini-batch carries its share of the prior, so that an epoch carries it once.
        precision = training.weight_precisions(labelled.rows, own) * min(1, self.tuning.batch / len(labelled.rows))
        if not (batches.smoothing and earlier):
            return Penalties(precision, np.zeros(WEIGHTS), 0.0)
        reference = np.mean([parameters["weights"] for parameters in earlier], axis=0, dtype=float)
        return Penalties(precision, reference, float(batches.smoothing_lambda))

    def _add_evidence(self, labelled: LabelledRows) -> None:
        """The Laplace update of Chapelle and Li 2011, arm by arm. New arms enter here, and idle ones leave."""
        held = self.parameters
        inputs, chances = self._predict(labelled.rows)
        keys, arms = np.unique(np.r_[held["keys"], labelled.keys], return_inverse=True)
        activity = np.bincount(arms, np.r_[ACTIVITY_KEPT * held["activity"], np.full(len(inputs), UNIT)])
        evidence = np.zeros((len(keys), INPUTS))
        np.add.at(evidence, arms, np.r_[held["evidence"], UNIT * inputs**2 * (chances * (1 - chances))[:, None]])
        kept = np.sort(np.argsort(activity, kind="stable")[-ARMS:])
        evidence = np.minimum(evidence.round(), np.iinfo(np.uint32).max)
        for name, values in (("keys", keys), ("activity", activity), ("evidence", evidence)):
            held[name][: -len(kept)] = 0
            held[name][-len(kept) :] = values[kept]


def attribute(examples: np.ndarray, outcomes: np.ndarray) -> LabelledRows:
    """Labels the examples' rows. A play inside the attribution window is a positive, and what was passed over for
    it are negatives. A skip, or a play after the window, is a negative by itself. A stop says nothing.
    """
    streamed = (outcomes["played"] == 1) & (outcomes["at"] - examples["at"] <= WINDOW)
    sizes = np.where(streamed, examples["size"], (outcomes["played"] != 2) & (examples["size"] > 0))
    example, place = np.nonzero(np.arange(1 + NEGATIVES) < sizes[:, None])
    return LabelledRows(
        examples["rows"][example, place], examples["keys"][example, place], streamed[example] & (place == 0)
    )


@kernel
def _example_columns(sets: CandidateSets, targets: Targets) -> tuple[np.ndarray, np.ndarray]:
    """Each target's column, then distinct others at random; and how many of those columns count.

    A track that was no candidate is attributed to no list, and has none.
    Where our own pick just played on, the listener passed over nothing, and negatives would only confirm us.
    """
    columns, sizes = np.empty((len(targets.rows), 1 + NEGATIVES), np.int32), np.empty(len(targets.rows), np.uint8)
    for index, row in enumerate(targets.rows):
        columns[index] = targets.columns[index]
        sizes[index], draw = targets.columns[index] < sets.size[row], 0
        while targets.chosen[index] and 0 < sizes[index] < min(1 + NEGATIVES, sets.size[row]):
            column = int(uniform(sets.seed[row] + np.uint64(targets.columns[index]), draw) * sets.size[row])
            draw += 1
            if column not in columns[index]:
                columns[index, sizes[index]] = column
                sizes[index] += 1
    return columns, sizes
