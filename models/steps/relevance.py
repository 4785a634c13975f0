"""The relevance step: answers every event with a ranked list, learns online, and publishes snapshots."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import compress, pairwise
from operator import attrgetter

import msgspec
import numpy as np

from ...schemas.internal import Positives, Rewards, Snapshot
from ...schemas.wire import Event, Listener, Query, Recommendation
from ..candidates.buffers import CHUNK
from ..candidates.sets import CandidateSets, Targets
from ..catalogue.naming import main_artist_key
from ..clock import period_ms
from ..kernels.held import holder
from ..listeners.baskets import BASKET, due_baskets
from ..listeners.cache import ListenerWrites, Load, nothing_stored
from ..listeners.preferences import FilterKeys, Rating
from ..listeners.store import SCRATCH
from ..listeners.timeline import SessionTrack, timeline_of
from ..ranking.answers import Answers, answer_dtype
from ..ranking.releases import PROMOTION
from ..ranking.rules import limits_of
from ..rows import ASK, FORGET, POSITIVE, blank, joined, key_of, picked
from ..shared import Shared
from ..training.learner import LearnerMemory, Waiting
from .actions import Actions, Rated, Unended
from .asking import Asker
from .late import fit
from .open_starts import length_of
from .processing import NOTHING_GIVEN
from .ranker import Ranker
from .rewards import note_outcomes, write_rewards
from .starts import is_recorded, may_replace, replace_stop, set_after_start

MAX_UNSHARED = 50_000  # examples after which a snapshot goes out, boundary or not
_NO_BASKETS = blank(0, BASKET)
_PLACES = [np.arange(size) for size in range(CHUNK + 1)]
_listener, _unshared = attrgetter("listener"), attrgetter("unshared")


class _Built(msgspec.Struct):
    """Events whose candidates have been built."""

    places: np.ndarray  # among the answers
    offsets: list[int]
    names: list[str]  # of their listeners
    slots: np.ndarray
    rows: np.ndarray  # the candidate set that follows each
    targets: Targets

    def part(self, which: np.ndarray) -> "_Built":
        """`which` is a mask."""
        offsets, names = list(compress(self.offsets, which)), list(compress(self.names, which))
        targets = Targets._make(column[which] for column in self.targets)
        return _Built(self.places[which], offsets, names, self.slots[which], self.rows[which], targets)


class RelevanceMemory(msgspec.Struct):
    """It names no listener: those have `Ranker.memory_of`."""

    learners: list[LearnerMemory]
    offset: int
    period: int
    promotions: tuple[np.ndarray, np.ndarray]  # of answers, and of questions
    used: bool  # it has had a listener


class Relevance:
    """One partition's relevance. With `unfiltered`, answers also hold the lists that no rule has touched.

    `on_candidates`, if set, sees each chunk's offsets, its candidate sets and their rows, and its targets.
    """

    def __init__(self, shared: Shared, partition: int, load: Load = nothing_stored, unfiltered: bool = False) -> None:
        self.partition = partition
        self.counters: Counter[str] = Counter()  # has the events that were `capped`
        self.ranker = Ranker(shared, partition, load)
        self.on_candidates: Callable[[np.ndarray, CandidateSets, np.ndarray, Targets], None] | None = None
        self._shared = shared
        self._unfiltered = unfiltered
        self.asker = Asker(self.ranker)
        self._limits = limits_of(shared.settings.rules)
        self._answer = answer_dtype(shared.settings.rules.tracks)
        self._promotion = np.zeros(1, PROMOTION)
        self._period_ms = period_ms(shared.settings.batches)
        self.only_listener: int | None = None  # or -1, once there have been two
        self._offset = self._period = -1
        self._known = holder()

    def step(self, actions: Actions, candidates: np.ndarray | None = None) -> tuple[Answers, Positives, list[Snapshot]]:
        """`candidates`, if given, holds the catalogue rows to choose from after each event."""
        rows, events, catalogue = actions.rows, actions.events, self._shared.catalogue
        answers, positives = blank(len(events), self._answer), blank(len(rows), POSITIVE)
        asides, baskets, histories = list(reversed(actions.asides)), [], self.ranker.histories
        self.ranker.follow()
        for start, stop in pairwise(_cuts(actions)):
            while asides and asides[-1].position == start:
                self._apply(asides.pop(), events)
            part = slice(start, stop)
            given = NOTHING_GIVEN if candidates is None else candidates[part]
            if start in actions.started:
                self._answer_start(rows[part], events[start], actions.started[start], given, answers[part])
                positives[start]["offset"], positives[start]["kind"] = rows[start]["offset"], ASK
            else:
                slots = histories.slots(rows[part]["listener"].tolist())
                self._answer_chunk(rows[part], slots, events[part], given, answers[part], positives[part])
                known = self._known(catalogue.table, catalogue.artist_rows.all_keys)
                baskets += filter(len, [due_baskets(histories.held, slots, rows[part], known)])
        while asides:
            self._apply(asides.pop(), events)
        for key, playing in actions.playing.items():
            self.ranker.playing.set(key, playing)
        if len(rows) > len(events):
            self._end_sessions(rows[len(events) :], positives[len(events) :])
        named = rows["track"].tolist()[: len(events)]
        if rated := [each.track for each in actions.asides if isinstance(each, Rated)]:
            named += catalogue.rows_of(np.array(rated)).tolist()  # a track may be known by a rating alone
        unmodelled = catalogue.unmodelled(named)
        return (
            Answers(events, answers, catalogue.entries, self._shared.policy_names),
            Positives(self.partition, positives, unmodelled, joined(baskets) if baskets else _NO_BASKETS),
            self._due(actions.clock),
        )

    def reward(self, rewards: Rewards) -> None:
        if not len(rewards.rows):
            return
        histories, rows = self.ranker.histories, rewards.rows
        listeners = rows["listener"].tolist()
        slots = histories.slots(listeners)
        found = write_rewards(rows, slots, histories.held, self.ranker.weighting)
        histories.cache.changed(*compress(listeners, found.tolist()))
        for learner in self.ranker.learners:
            learner.follow()
            learner.reward(rows, histories.personal, slots)

    def record_unanswered(self, listener: str, actions: np.ndarray) -> np.ndarray:
        """Adds to one listener's history, and teaches nothing. All are late, or none. Returns their POSITIVE rows."""
        ranker, histories, key = self.ranker, self.ranker.histories, key_of(listener)
        slots, positives = histories.slots([key] * len(actions)), blank(len(actions), POSITIVE)
        histories.cache.changed(key)
        record = ranker.record_late if actions["late"].item(0) else ranker.record_live
        last = record(actions, slots, NOTHING_GIVEN, positives).rows[-1:]
        # The listener's next event is learnt against this set, and a policy learns from sets that it has scored.
        ranker.score(self._shared.arm(key), last, histories.personal.take(slots[-1:], 0), [listener])
        return positives

    def set_filters(self, profile: Listener) -> None:
        key, filters, preferences = key_of(profile.listener), FilterKeys.of(profile), self.ranker.preferences
        known, artists = preferences.get(key), [*dict.fromkeys(map(main_artist_key, profile.artists))]
        if (known.filters, known.artists) != (filters, artists):
            edited = preferences.edit(key)
            edited.filters, edited.artists = filters, artists

    def snapshots(self) -> list[Snapshot]:
        """Snapshots of whatever has been learnt since the last ones."""
        return [snapshot for learner in self.ranker.learners if (snapshot := learner.snapshot(self._offset))]

    def changes(self) -> ListenerWrites:
        return self.ranker.changes()

    def next(self, listener: str, query: Query, explore: bool = False) -> Recommendation:
        """With no `query.at`, the list is for the time of the listener's last event."""
        return self.asker.next(listener, query, explore)

    def rank(self, listener: str, tracks: Sequence[str] | None = None, at: datetime | None = None) -> Recommendation:
        """The listener's next tracks or, with `tracks`, all of those in order."""
        return self.next(listener, Query(at=at)) if tracks is None else self.asker.rank(listener, tracks, at)

    def history(self, listener: str) -> np.ndarray:
        """The listener's entries, oldest first. They must not be changed."""
        histories = self.ranker.histories
        return histories.entries(histories.cache.get(key_of(listener)))

    def timeline(self, listener: str, limit: int = 200) -> list[SessionTrack]:
        """The end of the listener's latest session, with what they are playing."""
        playing = self.ranker.playing.get(key_of(listener))
        return timeline_of(self.history(listener)[-limit:], playing, self._shared.catalogue.names)[-limit:]

    def memory(self) -> RelevanceMemory:
        learners, promotions = [each.memory() for each in self.ranker.learners], (self._promotion, self.asker.promotion)
        return RelevanceMemory(learners, self._offset, self._period, promotions, self.only_listener is not None)

    def take_memory(self, memory: RelevanceMemory) -> None:
        for learner, own in zip(self.ranker.learners, memory.learners, strict=True):
            learner.take_memory(own)
        self._offset, self._period = memory.offset, memory.period
        self._promotion[...], self.asker.promotion[...] = memory.promotions
        if memory.used and self.only_listener is None:
            self.only_listener = -1

    def _answer_start(
        self, ask: np.ndarray, event: Event, playing: np.ndarray, given: np.ndarray, answer: np.ndarray
    ) -> None:
        ranker, key = self.ranker, ask["listener"].item()
        slot, arm = ranker.histories.cache.get(key), self._shared.arm(key)
        rows = set_after_start(ranker, slot, ask, playing, given)
        scores = ranker.score(arm, rows, ranker.histories.personal[slot : slot + 1], [event.listener])
        ranker.choose(arm, rows, scores, self._limits, self._promotion, _PLACES[1], answer, self._unfiltered)
        answer["attention"] = ranker.histories.arrays.heads["attention"][SCRATCH]
        ranker.histories.end_question(key, slot)

    def _apply(self, aside: Rated | Unended, events: list[Event]) -> None:
        if isinstance(aside, Rated):
            self._rate(aside)
            return
        listener, action = events[aside.position].listener, aside.action
        if not (action["late"].item() and is_recorded(self.history(listener), aside.start, action["track"].item())):
            self.record_unanswered(listener, action)

    def _answer_chunk(
        self,
        actions: np.ndarray,
        slots: np.ndarray,
        events: list[Event],
        given: np.ndarray,
        answers: np.ndarray,
        positives: np.ndarray,
    ) -> None:
        """Either all of the actions are late, or none is."""
        ranker, histories, keys = self.ranker, self.ranker.histories, actions["listener"].tolist()
        if late := actions["late"].item(0):
            replacing = may_replace(ranker, actions, slots)
            if not fit(histories, slots) or (replacing and len(keys) > 1):
                for half in (slice(len(keys) // 2), slice(len(keys) // 2, None)):
                    own = given if given is NOTHING_GIVEN else given[half]
                    self._answer_chunk(actions[half], slots[half], events[half], own, answers[half], positives[half])
                return
            if replacing:
                length = length_of(events[0], self._shared.catalogue.duration_ms(actions["track"].item()))
                replace_stop(ranker, actions, slots[0], length)
        histories.cache.changed(*keys)
        record = ranker.record_late if late else ranker.record_live
        rows, targets = record(actions, slots, given, positives, self._alone(keys))
        chunk = _Built(
            _PLACES[len(keys)], actions["offset"].tolist(), list(map(_listener, events)), slots, rows, targets
        )
        self._offset = chunk.offsets[-1]
        if self.on_candidates:
            self.on_candidates(actions["offset"], ranker.buffers.sets, rows, targets)
        if len(ranker.learners) == 1:
            self._answer_arm(0, chunk, late, answers, positives)
        else:
            arms = self._shared.arm(actions["listener"])
            for arm in sorted(set(arms.tolist())):
                self._answer_arm(arm, chunk.part(arms == arm), late, answers, positives)

    def _answer_arm(self, arm: int, chunk: _Built, late: bool, answers: np.ndarray, positives: np.ndarray) -> None:
        """Makes the lists, and hands the examples to the arm's learner."""
        ranker, learner, sets = self.ranker, self.ranker.learners[arm], self.ranker.buffers.sets
        personal = ranker.histories.personal.take(chunk.slots, 0)
        scores = ranker.score(arm, chunk.rows, personal, chunk.names)
        ranker.choose(arm, chunk.rows, scores, self._limits, self._promotion, chunk.places, answers, self._unfiltered)
        if late and (filled := sets.size[chunk.targets.rows] > 0).any():  # a policy learns from sets that it has scored
            ranker.score(arm, chunk.targets.rows[filled], personal[filled], chunk.part(filled).names)
        learner.policy.listeners = chunk.names
        relevance, examples = learner.policy.prepare(sets, chunk.targets, personal)
        if arm:  # Policies mean different things by f. Weights that are compared or summed need one yardstick.
            relevance, _ = ranker.learners[0].policy.prepare(sets, chunk.targets, np.zeros_like(personal))
        outcomes, influential = note_outcomes(
            relevance,
            chunk.places,
            chunk.slots,
            ranker.histories.held,
            self._shared.curve,
            ranker.weighting,
            positives,
            answers,
        )
        if influential < len(outcomes):
            self.counters["capped"] += len(outcomes) - influential
            heeded = positives["influence"][chunk.places] > 0
            chunk, examples, outcomes = chunk.part(heeded), picked(examples, heeded), picked(outcomes, heeded)
        learner.take(Waiting(chunk.offsets, examples, outcomes), ranker.histories.personal, chunk.slots)

    def _alone(self, listeners: list[int]) -> int:
        """How many of these events come before the partition has had a second listener."""
        for count, listener in enumerate(listeners):
            if self.only_listener not in (None, listener):
                self.only_listener = -1
                return count
            self.only_listener = listener
        return len(listeners)

    def _rate(self, rated: Rated) -> None:
        if rated.liked is None:
            self.ranker.preferences.edit(rated.listener).unrate(rated.track, rated.at)
            return
        histories = self.ranker.histories
        slot = histories.cache.get(rated.listener)
        before = bisect_right(histories.entries(slot)["seconds"], rated.at // 1000)
        rating = Rating(rated.liked, rated.at, int(histories.arrays.heads["first"][slot]) + before)
        self.ranker.preferences.edit(rated.listener).rate(rated.track, rating)

    def _end_sessions(self, notices: np.ndarray, positives: np.ndarray) -> None:
        for name in ("listener", "offset", "kind"):
            positives[name] = notices[name]
        for key, kind in zip(notices["listener"].tolist(), notices["kind"].tolist(), strict=True):
            if kind == FORGET:
                self.ranker.forget(key)
                self.asker.forget(key)
            elif (slot := self.ranker.histories.cache.peek(key)) is not None:
                kept = self.ranker.histories.arrays.heads["candidates"]
                self.ranker.buffers.give([int(kept[slot])] if kept[slot] >= 0 else [])
                kept[slot] = -1

    def _due(self, clock: int) -> list[Snapshot]:
        """A snapshot goes out at each boundary, unless it would hold next to nothing of a batch run's events."""
        period, unshared = clock // self._period_ms, sum(map(_unshared, self.ranker.learners))
        crossed, self._period = period != self._period, period
        enough = unshared >= self._shared.settings.batches.batch_events / 32
        return self.snapshots() if (crossed and enough) or unshared >= MAX_UNSHARED else []


def _cuts(actions: Actions) -> list[int]:
    """Where chunks begin and end. None holds an aside, or both late events and others, and a start is alone."""
    count, late = len(actions.events), actions.rows["late"].tolist()
    cuts = [*range(0, count, CHUNK), count]
    if actions.asides or actions.started or any(late):
        changes = (place for place in range(1, count) if late[place] != late[place - 1])
        starts = (place + side for place in actions.started for side in (0, 1))
        cuts = sorted({*cuts, *changes, *starts, *(each.position for each in actions.asides)})
    return cuts
