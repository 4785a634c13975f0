"""The verbs of a built-in policy, which works on batches of candidate sets. outside.py has the public form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...schemas.internal import Arrays
from ...schemas.settings import Settings
from ..candidates.sets import CandidateSets, Targets

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue


OUTCOME = np.dtype(
    [
        ("played", "u1"),  # 1 for a play, 0 for a skip, 2 for a stop, which is neither
        ("streak", "i4"),  # untouched plays just before it
        ("attention", "f4"),  # p
        ("weight", "f4"),  # w, as for a play, unclipped; the modified reward is w for a play and 0 for a skip
        ("at", "i8"),  # event time in milliseconds
    ]
)


class BatchedPolicy(ABC):
    """One partition's learner. All that it learns is in `parameters`, or in each listener's `personal` vector.

    Every verb takes a batch. `personal` is a float32 matrix with one row for each item of the batch or, in
    `learn`, one for each listener, indexed by `owners`.
    """

    name: ClassVar[str]
    additive: ClassVar[frozenset[str]] = frozenset()  # parameters that are summed over partitions, not averaged
    personal_size: ClassVar[int] = 0
    sample_size: ClassVar[int] = 16  # recent examples that travel with a snapshot, for `loss` and `fit`
    smoothing_step: ClassVar[float] = 1.0  # η of the proximal step; 0 if `fit` does its own smoothing
    paper_attention: ClassVar[bool] = False  # its plays are weighed by the network in attention/paper/
    independent: ClassVar[bool] = False  # its copies share no working space, so partitions may run side by side

    listeners: Sequence[str] = ()  # the id behind each row of the current call of `score` or `prepare`
    parameters: Arrays  # changed in place, also by the caller when a model arrives

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        self.settings = settings
        self.catalogue = catalogue

    @abstractmethod
    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        """float32 [len(rows), COLUMNS] in [0, 1], best highest. Columns past a set's size are ignored."""

    @abstractmethod
    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The relevance f of each target, and its example: a flat record with all that `learn` will need.

        Candidate sets are reused at once, while an example waits for its reward. Keep it small.
        """

    @abstractmethod
    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        """Learns from examples in order; `outcomes` has the dtype OUTCOME."""

    def fit(self, examples: np.ndarray, outcomes: np.ndarray, earlier: list[Arrays]) -> None:  # noqa: B027
        """Batch training on the merged parameters, in the batch agent's child process, whose catalogue is empty.

        `earlier` holds the parameters of the last q models.
        """

    def loss(self, examples: np.ndarray, outcomes: np.ndarray) -> float | None:
        """Mean loss on recent examples, to catch a bad model; None if the policy cannot say without a catalogue."""
        return None

    def memory(self) -> Arrays:
        """All that it needs in order to go on exactly after `save` and `load`: its own arrays, not copies."""
        return self.parameters

    def take_memory(self, memory: Arrays) -> None:
        for name, array in self.memory().items():
            array[...] = memory[name]  # kernels hold views of it

    def notes(self, sets: CandidateSets) -> Arrays:
        """Its own arrays that have a row for each candidate set. A listener's row is saved with their set."""
        return {}

    def migrated(self, stored: Arrays, deltas: bool = False) -> Arrays:
        """Stored parameters in today's shapes. With `deltas`, the additive ones are differences, as in a snapshot."""
        return stored

    def can_read(self, examples: np.ndarray) -> bool:
        """Whether examples, which an earlier release may have made, have today's form."""
        return True

    def on_model(self) -> None:  # noqa: B027
        """Called after a model has replaced the parameters and the catalogue's statistics."""
