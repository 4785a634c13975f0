"""The one path from actions to lists, whether they are events to answer or a question."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...schemas.errors import SkipwiseError
from ..attention.weights import WEIGHTINGS
from ..candidates.environment import Environment, RadioWeights
from ..candidates.request import PLAIN, pack_request, requests_of
from ..candidates.sets import COLUMNS, BufferPool, Targets
from ..kernels.held import Held
from ..listeners.cache import ListenerWrites, Load
from ..listeners.preferences import NONE, FilterKeys, Preferences, PreferenceStore
from ..listeners.store import HistoryStore
from ..ranking.lists import make_lists
from ..ranking.rules import Limits
from ..rows import POSITIVE
from ..shared import Shared
from ..training.learner import Learner
from .processing import process_events

MAX_GIVEN = COLUMNS - 1
RECENT_RATINGS = 64  # that move artists and similar tracks; an older dislike still blocks its own track


class Built(NamedTuple):
    """The buffers that one call of `build` has filled. The caller gives `taken` back."""

    taken: np.ndarray
    rows: np.ndarray  # the candidate set that follows each action
    targets: Targets


class Ranker:
    """Holds one partition's histories, preferences, learners and candidate buffers."""

    def __init__(self, shared: Shared, partition: int, load: Load) -> None:
        self.shared = shared
        self.learners = [Learner(shared, partition, kind, load) for kind in shared.policies]
        self.histories = HistoryStore(shared.catalogue, load, max(kind.personal_size for kind in shared.policies))
        self.preferences = PreferenceStore(load)
        self.buffers = BufferPool()
        self.weighting = WEIGHTINGS[shared.settings.learning.weighting]
        self.radio = shared.radio

    def environment(self, at: int, count: int, radio: RadioWeights | None = None) -> Held[Environment]:
        """For lists of `count` tracks, none later than `at`."""
        shared = self.shared
        return shared.workspace.environment(shared.catalogue, at, count, radio or self.radio, shared.latest)

    def request(self, preferences: Preferences, more: FilterKeys = NONE.filters, **seeds: Sequence[int]) -> np.ndarray:
        """A packed Request, of a listener's preferences and a query's own filters and seeds."""
        if preferences is NONE and more == NONE.filters and not seeds:
            return PLAIN
        own, ratings, catalogue = preferences.filters, preferences.ratings, self.shared.catalogue
        recent = dict(islice(reversed(ratings.items()), RECENT_RATINGS))
        with catalogue.lock:
            required = catalogue.tags.for_filter([*own.required_tags, *more.required_tags], len(catalogue))
            excluded = catalogue.tags.for_filter([*own.excluded_tags, *more.excluded_tags], len(catalogue))
        return pack_request(
            blocked=sorted([*own.blocked, *more.blocked, *(key for key, it in ratings.items() if not it.liked)]),
            required_tags=required,
            excluded_tags=excluded,
            rated=catalogue.rows_of(np.array(list(recent), np.int64)),
            liked=[rating.liked for rating in recent.values()],
            rated_at=[rating.serial for rating in recent.values()],
            **seeds,
        )

    def build(
        self,
        actions: np.ndarray,
        slots: np.ndarray,
        requests: Sequence[np.ndarray],
        given: np.ndarray,
        environment: Held[Environment],
        answers: np.ndarray,
        positives: np.ndarray | None = None,
        alone: int = 0,
    ) -> Built:
        """Records the actions in the histories at `slots`, and builds the candidates that follow each."""
        if given.shape[1] > MAX_GIVEN:
            raise SkipwiseError(f"{given.shape[1]} tracks to rank; the limit is {MAX_GIVEN}")
        count = len(actions)
        taken, attention = self.buffers.take(2 * count), np.zeros(count, np.float32)
        rows, targets = taken[count:], Targets(taken[:count].copy(), np.empty(count, np.int32), np.empty(count, bool))
        process_events(
            actions,
            slots,
            requests_of(requests),
            np.ascontiguousarray(given, np.int32),
            alone,
            self.histories.held,
            environment,
            self.buffers.held,
            rows,
            targets,
            np.zeros(count, POSITIVE) if positives is None else positives,
            attention,
        )
        answers["attention"], answers["model"] = attention, self.shared.model
        return Built(taken, rows, targets)

    def score(self, arm: int, rows: np.ndarray, slots: np.ndarray, listeners: Sequence[str]) -> np.ndarray:
        policy = self.learners[arm].policy
        policy.listeners = listeners
        return policy.score(self.buffers.sets, rows, self.personal(slots))

    def personal(self, slots: np.ndarray) -> np.ndarray:
        return self.histories.personal.take(slots, 0)

    def choose(
        self,
        rows: np.ndarray,
        scores: np.ndarray,
        limits: Limits,
        promotion: np.ndarray,
        places: np.ndarray,
        answers: np.ndarray,
        unruled: bool = False,
    ) -> None:
        """Writes the list for the set `rows[i]` into `answers[places[i]]`."""
        table = self.shared.catalogue.table
        make_lists(self.buffers.held, rows, scores, table, limits, promotion, unruled, places, answers)

    def follow(self) -> None:
        """Takes up the latest model."""
        for learner in self.learners:
            learner.follow()

    def forget(self, listener: int) -> None:
        self.histories.forget(listener)
        self.preferences.forget(listener)
        self._free_abandoned()

    def changes(self) -> ListenerWrites:
        changes = self.histories.changes()
        self._free_abandoned()
        for listener, writes in self.preferences.changes().items():
            changes.setdefault(listener, {}).update(writes)
        if parameters := {key: value for learner in self.learners for key, value in learner.changes().items()}:
            changes[0] = parameters
        return changes

    def _free_abandoned(self) -> None:
        self.buffers.give(self.histories.abandoned)
        self.histories.abandoned = []
