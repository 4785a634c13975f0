"""`skipwise.Policy`: what a policy from outside the package is given, and what it must do."""

from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Self

import numpy as np

from ..candidates.context import CONTEXT_TABLE
from ..candidates.features import FEATURE_TABLE


@dataclass(frozen=True)
class Candidates:
    """The tracks that one list is chosen from."""

    listener: str
    tracks: list[str]  # ids
    features: np.ndarray  # float32 [track, feature]
    feature_names: tuple[str, ...]
    adjustments: np.ndarray  # float32 [track]: logits for nearness to the seed, fatigue and ratings, to add or ignore
    at: datetime  # event time
    context: np.ndarray  # float32: how the session has gone, named by `Policy.context_names`


@dataclass(frozen=True)
class Feedback:
    """How one track ended. Attention comes in two forms: learn from `reward`, or from `played` with `weight`."""

    track: str
    features: np.ndarray  # float32 [feature], as they were before it played
    feature_names: tuple[str, ...]
    reward: float  # 0 for a skip; for a play, the chance that it was liked
    weight: float  # the chance that somebody was listening, given how it ended
    played: bool
    listener: str
    at: datetime
    chosen: bool  # the listener's own hand or queue started it, and not our list
    candidates: Candidates  # of the list before it; none at the start of a session
    place: int | None  # of the track among those, if it was one. The others were passed over.


class Policy:
    """Scores candidates and, optionally, learns. Each partition has its own instance, made with no arguments.

    All that is learnt must be in `parameters`: named arrays of floats with fixed shapes. Skipwise averages them over
    the partitions, smooths them, stores them in each model, and writes them back in place.
    `skipwise.check_policy` tests a class against these rules.

    >>> class Unheard(Policy):
    ...     def score(self, candidates):
    ...         return candidates.features[:, self.feature_names.index("new")]
    """

    feature_names: ClassVar[tuple[str, ...]] = FEATURE_TABLE.names
    context_names: ClassVar[tuple[str, ...]] = CONTEXT_TABLE.names
    parameters: dict[str, np.ndarray] = {}  # noqa: RUF012 - each instance gets a copy

    def __new__(cls, *_: Any, **__: Any) -> Self:
        policy = super().__new__(cls)
        if isinstance(cls.parameters, dict):
            policy.parameters = deepcopy(cls.parameters)
        return policy

    def score(self, candidates: Candidates) -> Any:
        """One number from 0 to 1 for each track, best highest."""
        raise NotImplementedError("it has no `score`")

    def learn(self, feedback: Feedback) -> None:
        """Called once for each play and skip, when its attention is known."""
