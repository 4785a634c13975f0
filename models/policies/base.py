"""What every policy is given, and the verbs that it answers to."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from ...schemas.internal import Arrays
from ...schemas.settings import Settings
from ..rows import LISTENER_FEATURES as LISTENER_FEATURES

if TYPE_CHECKING:
    from ..catalogue import Catalogue

SEATS = 128  # columns of a slate: up to SEATS - 1 candidates, and room for a played track that was not one

OUTCOME = np.dtype(
    [
        ("played", "u1"),  # 1 for a play, 0 for a skip, 2 for a stop, which has no verdict
        ("run", "i4"),  # untouched plays just before it
        ("attention", "f4"),  # p
        ("weight", "f4"),  # w, as for a play, unclipped; the modified reward is w for a play and 0 for a skip
        ("at", "i8"),  # event time in milliseconds
    ]
)


class Slates(NamedTuple):
    """A pool of candidate sets, one a row. Calls name the rows that they mean."""

    size: np.ndarray  # int32 [row]: candidates in the slate
    tracks: np.ndarray  # int32 [row, SEATS]: their rows in the catalogue
    features: np.ndarray  # float32 [row, feature, SEATS], named in models/features.py
    context: np.ndarray  # float32 [row, CONTEXT]: how the session has gone so far, named there too
    listener: np.ndarray  # float32 [row, LISTENER_FEATURES]
    steering: np.ndarray  # float32 [row]: the share of recent tracks that the listener chose, rather than we
    seed: np.ndarray  # uint64 [row]: for every random draw about this slate
    at: np.ndarray  # int64 [row]: event time in milliseconds


class Subjects(NamedTuple):
    """Tracks that were just played or skipped, each in the slate that came before it."""

    rows: np.ndarray  # int32: the slate
    seats: np.ndarray  # int32: the track's column, which is `size` if it was not a candidate and joined them
    chosen: np.ndarray  # bool: the listener chose it; false when it was simply our first pick


class Policy(ABC):
    """One partition's learner. All that it learns is in `parameters`, or in each listener's `personal` vector.

    Every verb takes a batch. `personal` is a float32 matrix with one row for each item of the batch or, in
    `learn`, one for each listener, indexed by `owners`.
    """

    name: ClassVar[str]
    additive: ClassVar[frozenset[str]] = frozenset()  # parameters that are summed over partitions, not averaged
    personal_size: ClassVar[int] = 0
    sample_size: ClassVar[int] = 16  # recent lessons that travel with a snapshot, for `loss` and `fit`
    smoothing_step: ClassVar[float] = 1.0  # η of the proximal step; 0 if `fit` does its own smoothing
    attention_labels: ClassVar[str] = "imputed"  # or "likelihood": see models/attention_training.py
    independent: ClassVar[bool] = False  # its copies share no working space, so partitions may run side by side

    parameters: Arrays  # changed in place, also by the caller when a model arrives

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        self.settings = settings
        self.catalogue = catalogue

    @abstractmethod
    def score(self, slates: Slates, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        """float32 [len(rows), SEATS] in [0, 1], best highest. Columns past a slate's size are ignored."""

    @abstractmethod
    def prepare(self, slates: Slates, subjects: Subjects, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The relevance f of each subject, and its lesson: a flat record with all that `learn` will need.

        Slates are reused at once, while a lesson waits for its reward. Keep it small.
        """

    @abstractmethod
    def learn(self, lessons: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        """Learns from lessons in order; `outcomes` has the dtype OUTCOME."""

    def fit(self, lessons: np.ndarray, outcomes: np.ndarray, earlier: list[Arrays]) -> None:  # noqa: B027
        """Batch training on the merged parameters, in the batch agent's child process, whose catalogue is empty.

        `earlier` holds the parameters of the last q models.
        """

    def loss(self, lessons: np.ndarray, outcomes: np.ndarray) -> float | None:
        """Mean loss on recent lessons, to catch a bad model; None if the policy cannot say without a catalogue."""
        return None

    def on_model(self) -> None:  # noqa: B027
        """Called after a model has replaced the parameters and the catalogue's statistics."""
