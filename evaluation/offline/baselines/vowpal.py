"""Vowpal Wabbit's contextual bandit as a policy, so that it gets the same candidates, features and rules as ours."""

from typing import Any, ClassVar

import numpy as np

from ....models.candidates.features import FEATURES
from ....models.candidates.sets import COLUMNS, CandidateSets, Targets
from ....models.policies.base import BatchedPolicy

VOWPAL = "vowpal-wabbit"

# Softmax exploration, since it orders all candidates where epsilon-greedy names only the best.
OPTIONS = "--cb_explore_adf --softmax --lambda 1 --quiet"
LEARNER = "--learning_rate 0.001"  # from benchmarks/tune_vowpal.py
LISTED, DRAWN = 10, 5  # candidates that it learns did not come next: its own best, and some at random
RELEVANCE = 0.7  # it has no relevance head, and the attention step needs some figure

_NAMES = np.array([f" {feature}:%.4g" for feature in range(FEATURES)], object)
_EXAMPLE = np.dtype([("actions", "i4"), ("features", "f4", (1 + LISTED + DRAWN, FEATURES))])  # the target first


def action_lines(features: np.ndarray) -> list[str]:
    """Its text format for rows of features. Zeros are left out, which spares it most of the parsing."""
    parts = np.empty((len(features), FEATURES + 1), object)
    parts[:, 0], parts[:, 1:] = "\n|", _NAMES
    held = features != 0
    layout = "".join(parts[np.column_stack([np.ones(len(features), bool), held])].tolist())
    return (layout % tuple(features[held].tolist())).split("\n")[1:]


class Vowpal(BatchedPolicy):
    """A candidate costs -1 if it comes next and is not skipped, and otherwise 0.

    It runs in one partition, so unlike our policy it never waits for a model to learn from other listeners.
    """

    name = VOWPAL
    workspace: ClassVar[Any]
    since: ClassVar[int]  # event time before which it sits out

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.parameters = {}
        self._listed: dict[int, np.ndarray] = {}  # by candidate set

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(rows), COLUMNS), np.float32)
        for item in np.flatnonzero((sets.at[rows] >= self.since) & (sets.size[rows] > 0)):
            row, size = int(rows[item]), sets.size[rows[item]]
            scores[item, :size] = self.workspace.predict(action_lines(sets.features[row, :, :size].T))
            self._listed[row] = np.argsort(-scores[item, :size], kind="stable")[:LISTED]
        return scores

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        examples = np.zeros(len(targets.rows), _EXAMPLE)
        for item in np.flatnonzero((sets.at[targets.rows] >= self.since) & (sets.size[targets.rows] > 0)):
            row, column = int(targets.rows[item]), targets.columns[item]
            drawn = np.random.default_rng(sets.seed[row]).integers(sets.size[row], size=DRAWN)
            columns = list(dict.fromkeys([column, *self._listed.pop(row, ()), *drawn]))
            examples["actions"][item] = len(columns)
            examples["features"][item, : len(columns)] = sets.features[row][:, columns].T
        return np.full(len(examples), RELEVANCE, np.float32), examples

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        for item in np.flatnonzero(examples["actions"]):
            cost = -1 if outcomes["played"][item] else 0
            # Its default reduction learns from the labelled action alone, so the other candidates can stay out.
            for line in action_lines(examples["features"][item, : examples["actions"][item]]):
                self.workspace.learn([f"0:{cost}:1 {line}"])
                cost = 0


def vowpal_policy(since: int) -> type[BatchedPolicy]:
    """The policy with a learner that knows nothing yet."""
    from vowpalwabbit import Workspace

    return type("Vowpal", (Vowpal,), {"workspace": Workspace(f"{OPTIONS} {LEARNER}"), "since": since})
