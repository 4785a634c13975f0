"""The one path from actions to lists, whether they are events to answer or a question."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ...schemas.errors import SkipwiseError
from ..attention.weights import WEIGHTINGS
from ..candidates.buffers import BufferPool, Built
from ..candidates.environment import Environment, RadioWeights
from ..candidates.filters import Stated, pack_filters
from ..candidates.request import PLAIN, join_requests, pack_request
from ..candidates.sets import COLUMNS
from ..kernels.held import Held, holder
from ..listeners.cache import ListenerWrites, Load
from ..listeners.playing import Playing
from ..listeners.preferences import NONE, Blocks, FilterKeys, Preferences, PreferenceStore
from ..listeners.store import HistoryStore
from ..ranking.lists import make_lists
from ..ranking.rules import Limits
from ..shared import Shared
from ..training.learner import Learner
from .processing import NOTHING_GIVEN, process_events

MAX_GIVEN = COLUMNS - 1
RECENT_RATINGS = 64  # that move artists and similar tracks; an older dislike still blocks its own song


class Ranker:
    """Holds one partition's histories, preferences, learners and candidate buffers."""

    def __init__(self, shared: Shared, partition: int, load: Load) -> None:
        self.shared = shared
        self.learners = [Learner(shared, partition, kind, load) for kind in shared.policies]
        self.histories = HistoryStore(shared.catalogue, load, max(kind.personal_size for kind in shared.policies))
        self.preferences = PreferenceStore(load)
        self.playing = Playing(shared.catalogue, load)
        self.buffers = BufferPool()
        self.weighting = WEIGHTINGS[shared.settings.learning.weighting]
        self._tracks = holder()
        # The catalogue does not offer what the settings name. This bars those songs' other versions too.
        blocked = [*shared.catalogue.blocked_tracks, *(-key for key in shared.catalogue.blocked_artists)]
        self._blocked = [Blocks(blocked)] if blocked else []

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
        if preferences is NONE and more is NONE.filters and not seeds and not self._blocked:
            return PLAIN
        catalogue, recent = self.shared.catalogue, dict(islice(reversed(preferences.ratings.items()), RECENT_RATINGS))
        blocks = [*self._blocked, preferences.blocks, *([Blocks(more.blocked)] if more.blocked else [])]
        with catalogue.lock:
            filters = pack_filters(Stated(catalogue, preferences.filters, more, blocks))
        return pack_request(
            filters,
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
        catalogue, model = self.shared.catalogue, self.shared.model
        tracks = self._tracks(catalogue.table, catalogue.by_artist.view)
        make_lists(self.buffers.held, rows, scores, tracks, limits, promotion, unruled, model, arm, places, answers)

    def follow(self) -> None:
        """Takes up the latest model."""
        for learner in self.learners:
            learner.follow()

    def forget(self, listener: int) -> None:
        self.histories.forget(listener)
        self.preferences.forget(listener)
        self.playing.forget(listener)
        self._free_abandoned()

    def changes(self) -> ListenerWrites:
        changes = self.histories.changes()
        self.playing.saved()
        self._free_abandoned()
        for listener, writes in self.preferences.changes().items():
            changes.setdefault(listener, {}).update(writes)
        if parameters := {key: value for learner in self.learners for key, value in learner.changes().items()}:
            changes[0] = parameters
        return changes

    def _free_abandoned(self) -> None:
        self.buffers.give(self.histories.abandoned)
        self.histories.abandoned = []
