"""Vowpal Wabbit's contextual bandit as a policy, so that it gets the same candidates, features and rules as ours."""

from typing import Any, ClassVar

import numpy as np

from ...models.features import FEATURES
from ...models.policies.base import SEATS, Policy, Slates, Subjects

VOWPAL = "vowpal-wabbit"

# Softmax exploration, since it orders all candidates where epsilon-greedy names only the best.
OPTIONS = "--cb_explore_adf --softmax --lambda 1 --quiet"
LEARNER = "--learning_rate 0.001"  # from benchmarks/tune_vowpal.py
LISTED, DRAWN = 10, 5  # candidates that it learns did not come next: its own best, and some at random
RELEVANCE = 0.7  # it has no relevance head, and the attention step needs some figure

_NAMES = np.array([f" {feature}:%.4g" for feature in range(FEATURES)], object)
_LESSON = np.dtype([("actions", "i4"), ("features", "f4", (1 + LISTED + DRAWN, FEATURES))])  # the subject first


def action_lines(features: np.ndarray) -> list[str]:
    """Its text format for rows of features. Zeros are left out, which spares it most of the parsing."""
    parts = np.empty((len(features), FEATURES + 1), object)
    parts[:, 0], parts[:, 1:] = "\n|", _NAMES
    held = features != 0
    layout = "".join(parts[np.column_stack([np.ones(len(features), bool), held])].tolist())
    return (layout % tuple(features[held].tolist())).split("\n")[1:]


class Vowpal(Policy):
    """A candidate costs -1 if it comes next and is not skipped, and otherwise 0.

    It runs in one partition, so unlike our policy it never waits for a model to learn from other listeners.
    """

    name = VOWPAL
    workspace: ClassVar[Any]
    since: ClassVar[int]  # event time before which it sits out

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.parameters = {}
        self._listed: dict[int, np.ndarray] = {}  # by slate

    def score(self, slates: Slates, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(rows), SEATS), np.float32)
        for item in np.flatnonzero((slates.at[rows] >= self.since) & (slates.size[rows] > 0)):
            row, size = int(rows[item]), slates.size[rows[item]]
            scores[item, :size] = self.workspace.predict(action_lines(slates.features[row, :, :size].T))
            self._listed[row] = np.argsort(-scores[item, :size], kind="stable")[:LISTED]
        return scores

    def prepare(self, slates: Slates, subjects: Subjects, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lessons = np.zeros(len(subjects.rows), _LESSON)
        for item in np.flatnonzero((slates.at[subjects.rows] >= self.since) & (slates.size[subjects.rows] > 0)):
            row, seat = int(subjects.rows[item]), subjects.seats[item]
            drawn = np.random.default_rng(slates.seed[row]).integers(slates.size[row], size=DRAWN)
            seats = list(dict.fromkeys([seat, *self._listed.pop(row, ()), *drawn]))
            lessons["actions"][item] = len(seats)
            lessons["features"][item, : len(seats)] = slates.features[row][:, seats].T
        return np.full(len(lessons), RELEVANCE, np.float32), lessons

    def learn(self, lessons: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        for item in np.flatnonzero(lessons["actions"]):
            cost = -1 if outcomes["played"][item] else 0
            # Its default reduction learns from the labelled action alone, so the rest of the slate can stay out.
            for line in action_lines(lessons["features"][item, : lessons["actions"][item]]):
                self.workspace.learn([f"0:{cost}:1 {line}"])
                cost = 0


def vowpal_policy(since: int) -> type[Policy]:
    """The policy with a learner that knows nothing yet."""
    from vowpalwabbit import Workspace

    return type("Vowpal", (Vowpal,), {"workspace": Workspace(f"{OPTIONS} {LEARNER}"), "since": since})
