"""The one path from actions to lists, whether they are events to answer or a question."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ...schemas.errors import SkipwiseError
from ..attention.weights import WEIGHTINGS
from ..candidates.buffers import BufferPool, Built
from ..candidates.environment import Environment, RadioWeights
from ..candidates.request import PLAIN, join_requests, pack_request
from ..candidates.sets import COLUMNS
from ..kernels.held import Held
from ..listeners.cache import ListenerWrites, Load
from ..listeners.preferences import NONE, FilterKeys, Preferences, PreferenceStore
from ..listeners.store import HistoryStore
from ..ranking.lists import make_lists
from ..ranking.rules import Limits
from ..shared import Shared
from ..training.learner import Learner
from .processing import NOTHING_GIVEN, process_events

MAX_GIVEN = COLUMNS - 1
RECENT_RATINGS = 64  # that move artists and similar tracks; an older dislike still blocks its own track


class Ranker:
    """Holds one partition's histories, preferences, learners and candidate buffers."""

    def __init__(self, shared: Shared, partition: int, load: Load) -> None:
        self.shared = shared
        self.learners = [Learner(shared, partition, kind, load) for kind in shared.policies]
        self.histories = HistoryStore(shared.catalogue, load, max(kind.personal_size for kind in shared.policies))
        self.preferences = PreferenceStore(load)
        self.buffers = BufferPool()
        self.weighting = WEIGHTINGS[shared.settings.learning.weighting]

    def environment(self, at: int, count: int, radio: RadioWeights | None = None) -> Held[Environment]:
        """For lists of `count` tracks, none later than `at`."""
        shared = self.shared
        return shared.workspace.environment(shared.catalogue, at, count, radio or shared.radio, shared.latest)

    def requests(self, listeners: list[int]) -> list[np.ndarray]:
        """Each listener's own."""
        made: dict[int, np.ndarray] = {}
        for key in listeners:
            if key not in made:
                made[key] = self.request(self.preferences.get(key))
        return list(map(made.__getitem__, listeners))

    def request(self, preferences: Preferences, more: FilterKeys = NONE.filters, **seeds: Sequence[int]) -> np.ndarray:
        """A packed Request, of a listener's preferences and a query's own filters and seeds."""
        if preferences is NONE and more is NONE.filters and not seeds:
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
        positives: np.ndarray,
        alone: int = 0,
    ) -> Built:
        """Records a chunk of actions in the histories at `slots`, and builds the candidates that follow each.

        What it returns is good until the next call.
        """
        if given is not NOTHING_GIVEN:
            if given.shape[1] > MAX_GIVEN:
                raise SkipwiseError(f"{given.shape[1]} tracks to rank; the limit is {MAX_GIVEN}")
            given = np.ascontiguousarray(given, np.int32)
        buffers, (joined, starts) = self.buffers, join_requests(requests)
        built = buffers.built[len(actions)]
        buffers.reserve(2 * len(actions))
        histories = self.histories.held
        process_events(actions, slots, joined, starts, given, alone, histories, environment, buffers.held, positives)
        return built

    def score(self, arm: int, rows: np.ndarray, personal: np.ndarray, listeners: Sequence[str]) -> np.ndarray:
        policy = self.learners[arm].policy
        policy.listeners = listeners
        return policy.score(self.buffers.sets, rows, personal)

    def choose(
        self,
        arm: int,
        rows: np.ndarray,
        scores: np.ndarray,
        limits: Limits,
        promotion: np.ndarray,
        places: np.ndarray,
        answers: np.ndarray,
        unruled: bool = False,
    ) -> None:
        """Writes the list for the set `rows[i]` into `answers[places[i]]`."""
        table, model = self.shared.catalogue.table, self.shared.model
        make_lists(self.buffers.held, rows, scores, table, limits, promotion, unruled, model, arm, places, answers)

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
