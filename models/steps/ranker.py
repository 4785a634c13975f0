"""From actions to lists: live events, late events and questions get their candidates, scores and picks here."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct

from ...schemas.errors import SkipwiseError
from ...schemas.internal import Arrays
from ..attention.weights import WEIGHTINGS
from ..candidates.buffers import BufferPool, Built
from ..candidates.environment import Environment, Style
from ..candidates.filters import Stated, allowed, pack_filters
from ..candidates.request import PLAIN, join_requests, pack_request
from ..candidates.sets import COLUMNS, Targets
from ..kernels.held import Held, holder
from ..listeners.cache import ListenerWrites, Load
from ..listeners.playing import Playing
from ..listeners.preferences import NONE, Blocks, FilterKeys, Preferences, PreferenceStore
from ..listeners.store import HistoryStore
from ..ranking.lists import make_lists
from ..ranking.rules import Limits
from ..rows import POSITIVE, blank, picked
from ..shared import Shared
from ..training.learner import Learner
from . import late
from .processing import ASKED, LATE, LIVE, NOTHING_GIVEN, Chunk, process

MAX_GIVEN = COLUMNS - 1
RECENT_RATINGS = 64  # that move artists and similar tracks; an older dislike still blocks its own song
_NO_POSITIVES = blank(0, POSITIVE)


class HistoryMemory(Struct):
    """What a cached history has beside its table records."""

    artists: np.ndarray  # of its entries, as they were guessed at the time
    candidates: Arrays  # the set behind the last answer, if it is kept, and each policy's notes on it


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

    def passing(self, listener: int, more: FilterKeys) -> Callable[[Sequence[int] | np.ndarray], np.ndarray]:
        """A test of which of some tracks are on offer, and pass a listener's filters and some more."""
        catalogue, filters = self.shared.catalogue, self._filters(self.filters_of(listener), more)

        def passes(tracks: Sequence[int] | np.ndarray) -> np.ndarray:
            rows, table = np.array(tracks, np.int32), catalogue.table
            known = table, catalogue.by_artist.view, catalogue.artist_rows.all_keys, catalogue.tags.index.view
            return allowed(*known, filters, rows) & (table["offered"][rows] > 0)

        return passes

    def _filters(self, preferences: Preferences, more: FilterKeys) -> np.ndarray:
        blocks = [*self._blocked, preferences.blocks, *([Blocks(more.blocked)] if more.blocked else [])]
        with self.shared.catalogue.lock:
            return pack_filters(Stated(self.shared.catalogue, preferences.filters, more, blocks))

    def record_live(
        self, actions: np.ndarray, slots: np.ndarray, given: np.ndarray, positives: np.ndarray, alone: int = 0
    ) -> Built:
        """Adds a chunk of events to the histories at `slots`, and builds the candidates that follow each.

        What this and the next two methods return is good until one of them is called again.
        """
        chunk = self._chunk(actions, slots, self.requests(actions["listener"].tolist()), given, alone)
        environment = self.environment(max(actions["at"].tolist()))
        process(LIVE, chunk, self.histories.held, environment, self.buffers.held, positives)
        return self.buffers.built[len(actions)]

    def record_late(
        self, actions: np.ndarray, slots: np.ndarray, given: np.ndarray, positives: np.ndarray, alone: int = 0
    ) -> Built:
        """The targets are of the events' own sessions, and the candidates that follow are of the live ones."""
        self._shift_ratings(actions[actions["late"] != late.REPLACES])
        histories, count, order = self.histories, len(actions), np.lexsort((actions["at"], slots))
        in_order, owners, reported = picked(actions, order), slots[order], blank(count, POSITIVE)
        live = late.rewind(in_order, owners, histories.arrays, histories.lists, self.shared.curve, self.weighting)
        chunk = self._chunk(in_order, owners, [PLAIN], NOTHING_GIVEN, count if alone == count else 0)
        environment = self.environment(max(actions["at"].tolist()))
        process(LATE, chunk, histories.held, environment, self.buffers.held, reported)
        late.resume(
            live, owners, histories.arrays, histories.lists, self.shared.catalogue.statistics.view, self.weighting
        )
        back, asks = order.argsort(), actions.copy()
        positives[:], asks["at"] = picked(reported, back), histories.arrays.heads["at"][slots]
        targets = Targets._make(column[back] for column in self.buffers.built[count].targets)
        environment = self.environment(max(asks["at"].tolist()))
        return Built(self.ask(asks, slots, self.requests(asks["listener"].tolist()), given, environment), targets)

    def ask(
        self,
        asks: np.ndarray,
        slots: np.ndarray,
        requests: Sequence[np.ndarray],
        given: np.ndarray,
        environment: Held[Environment],
    ) -> np.ndarray:
        """Builds a candidate set for each ACTION row, and records nothing. Returns the sets' rows."""
        chunk = self._chunk(asks, slots, requests, given, 0)
        process(ASKED, chunk, self.histories.held, environment, self.buffers.held, _NO_POSITIVES)
        return self.buffers.built[len(asks)].rows

    def _chunk(
        self, actions: np.ndarray, slots: np.ndarray, requests: Sequence[np.ndarray], given: np.ndarray, alone: int
    ) -> Chunk:
        """Also makes room for its sets."""
        if given is not NOTHING_GIVEN:
            if given.shape[1] > MAX_GIVEN:
                raise SkipwiseError(f"{given.shape[1]} tracks to rank; the limit is {MAX_GIVEN}")
            given = np.ascontiguousarray(given, np.int32)
        self.buffers.reserve(2 * len(actions))
        return Chunk(actions, slots, *join_requests(requests), given, alone)

    def _shift_ratings(self, actions: np.ndarray) -> None:
        """A rating fades with the tracks that follow it, and late ones that went before it are not among those."""
        for key in set(actions["listener"].tolist()):
            if self.preferences.get(key).ratings:
                times = np.sort(actions["at"][actions["listener"] == key]).tolist()
                for rating in islice(reversed(self.preferences.edit(key).ratings.values()), RECENT_RATINGS):
                    rating.serial += bisect_right(times, rating.at)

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
        unfiltered: bool = False,
    ) -> None:
        """Writes the list for the set `rows[i]` into `answers[places[i]]`."""
        catalogue, model = self.shared.catalogue, self.shared.model
        tracks = self._tracks(catalogue.table, catalogue.by_artist.view)
        make_lists(self.buffers.held, rows, scores, tracks, limits, promotion, unfiltered, model, arm, places, answers)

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

    def memory_of(self, listener: int) -> HistoryMemory | None:
        if (slot := self.histories.cache.peek(listener)) is None:
            return None
        row = self.histories.arrays.heads["candidates"][slot]
        candidates = {name: array[row : row + 1] for name, array in self._by_set().items()} if row >= 0 else {}
        return HistoryMemory(self.histories.entries(slot)["artist"], candidates)

    def take_memory_of(self, listener: int, memory: HistoryMemory) -> None:
        """The listener's table records must be there."""
        slot = self.histories.cache.get(listener)
        self.histories.set_artists(slot, memory.artists)
        if memory.candidates:
            [row] = self.histories.arrays.heads["candidates"][slot : slot + 1] = self.buffers.take(1)
            for name, array in self._by_set().items():
                array[row] = memory.candidates[name][0]

    def _by_set(self) -> Arrays:
        """The arrays that have a row for each candidate set."""
        sets = self.buffers.sets
        notes = (learner.policy.notes(sets) for learner in self.learners)
        return sets._asdict() | {f"{arm}.{name}": own[name] for arm, own in enumerate(notes) for name in own}

    def _free_abandoned(self) -> None:
        self.buffers.give(self.histories.abandoned)
        self.histories.abandoned = []
