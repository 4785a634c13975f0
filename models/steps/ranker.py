"""The one path from actions to lists, whether they are events to answer or a question."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ...schemas.errors import SkipwiseError
from ..attention.weights import WEIGHTINGS
from ..candidates.buffers import BufferPool, Built
from ..candidates.environment import Environment, Style
from ..candidates.filters import Stated, allowed, pack_filters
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

    def environment(self, at: int, style: Style | None = None) -> Held[Environment]:
        """For lists that are no later than `at`."""
        shared = self.shared
        return shared.workspace.environment(shared.catalogue, at, style or shared.style, shared.latest)

    def requests(self, listeners: list[int]) -> list[np.ndarray]:
        """Each listener's own."""
        made: dict[int, np.ndarray] = {}
        for key in listeners:
            if key not in made:
                made[key] = self.request(self.preferences.get(key))
        return list(map(made.__getitem__, listeners))

    def request(self, preferences: Preferences, more: FilterKeys = NONE.filters, **parts: Sequence[int]) -> np.ndarray:
        """A packed Request, of a listener's preferences and a query's own filters and other parts."""
        if preferences is NONE and more is NONE.filters and not any(parts.values()) and not self._blocked:
            return PLAIN
        catalogue, recent = self.shared.catalogue, dict(islice(reversed(preferences.ratings.items()), RECENT_RATINGS))
        return pack_request(
            self._filters(preferences, more),
            rated=catalogue.rows_of(np.array(list(recent), np.int64)),
            liked=[rating.liked for rating in recent.values()],
            rated_at=[rating.serial for rating in recent.values()],
            artists=self.stated_artists(preferences),
            **parts,
        )

    def stated_artists(self, preferences: Preferences) -> list[int]:
        """The rows of a profile's artists, as far as the catalogue has them."""
        return [row for row in map(self.shared.catalogue.artist_rows.find, preferences.artists) if row > 0]

    def filters_of(self, listener: int) -> Preferences:
        """Preferences that bar what the listener's do, and favour nothing."""
        preferences = self.preferences.get(listener)
        if preferences is NONE:
            self.preferences.cache.discard(listener)
            return NONE
        barring = Preferences(preferences.filters)
        barring.blocks = preferences.blocks
        return barring

    def passing(self, listener: int, more: FilterKeys, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """Which of some tracks are on offer, and pass a listener's filters and some more."""
        catalogue, rows, filters = (
            self.shared.catalogue,
            np.array(rows, np.int32),
            self._filters(self.filters_of(listener), more),
        )
        known = catalogue.table, catalogue.by_artist.view, catalogue.artist_rows.all_keys, catalogue.tags.index.view
        return allowed(*known, filters, rows) & (catalogue.table["offered"][rows] > 0)

    def _filters(self, preferences: Preferences, more: FilterKeys) -> np.ndarray:
        blocks = [*self._blocked, preferences.blocks, *([Blocks(more.blocked)] if more.blocked else [])]
        with self.shared.catalogue.lock:
            return pack_filters(Stated(self.shared.catalogue, preferences.filters, more, blocks))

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
