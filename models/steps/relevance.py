"""The relevance step: answers every event with a ranked list, learns online, and publishes snapshots."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from ...schemas.errors import SkipwiseError
from ...schemas.internal import Positives, Rewards, Snapshot
from ...schemas.wire import Event, Pick, Recommendation
from ..attention import weights
from ..candidates.building import Environment, build_only
from ..candidates.sets import COLUMNS, BufferPool, Targets
from ..clock import period_ms
from ..kernels import Rows, kernel
from ..listeners.cache import ListenerWrites, Load, nothing_stored
from ..listeners.history import FULL, History, correct
from ..listeners.store import HistoryArrays, HistoryLists, HistoryStore
from ..policies.base import OUTCOME
from ..ranking.lists import Answers, answer_dtype, make_lists
from ..ranking.rules import NO_LIMITS, limits_of
from ..rows import ACTION, FORGET, KINDS, POSITIVE, key_of, picked
from ..shared import Shared
from ..training.learner import Learner, Waiting
from .processing import process_events
from .sessions import Actions

CHUNK = 64  # events whose candidate sets are scored together, few enough to stay in the processor's cache
MAX_GIVEN = COLUMNS - 1
MAX_UNSHARED = 50_000  # examples after which a snapshot goes out, boundary or not


class SessionTrack(NamedTuple):
    """A track of a listener's latest session. Attention and weight are None until its reward has come."""

    track: str
    type: str
    at: datetime
    attention: float | None
    weight: float | None


class Relevance:
    """One partition's relevance. With `unruled`, answers also hold the lists that no rule has touched."""

    def __init__(self, shared: Shared, partition: int, load: Load = nothing_stored, unruled: bool = False) -> None:
        self.partition = partition
        self._shared = shared
        self._unruled = unruled
        self._learners = [Learner(shared, partition, kind, load) for kind in shared.policies]
        self._histories = HistoryStore(shared.catalogue, load, max(kind.personal_size for kind in shared.policies))
        self._buffers = BufferPool()
        self._limits = limits_of(shared.settings.rules)
        self._answer = answer_dtype(shared.settings.rules.tracks)
        self._weighting = weights.WEIGHTINGS[shared.settings.learning.weighting]
        self._offset = self._period = -1

    def step(self, actions: Actions, candidates: np.ndarray | None = None) -> tuple[Answers, Positives, list[Snapshot]]:
        """`candidates`, if given, holds the catalogue rows to choose from after each event."""
        rows, count, catalogue = actions.rows, len(actions.events), self._shared.catalogue
        answers, positives = np.zeros(count, self._answer), np.zeros(len(rows), POSITIVE)
        given = np.zeros((count, 0), np.int32) if candidates is None else _checked(candidates)
        for learner in self._learners:
            learner.follow()
        for start in range(0, count, CHUNK):
            part = slice(start, min(start + CHUNK, count))
            self._answer_chunk(rows[part], given[part], answers[part], positives[part])
        if len(rows) > count:
            self._end_sessions(rows[count:], positives[count:])
        tracks = rows["track"][:count]
        tracks = tracks[catalogue.table["modelled"][tracks] == 0]
        new = catalogue.details(np.unique(tracks)) if len(tracks) else []
        self._offset = int(rows["offset"][count - 1]) if count else self._offset
        return (
            Answers(actions.events, answers, self._shared),
            Positives(self.partition, positives, new),
            self._due(actions.clock),
        )

    def reward(self, rewards: Rewards) -> None:
        if not len(rewards.rows):
            return
        histories, listeners = self._histories, rewards.rows["listener"]
        slots = histories.slots(listeners)
        histories.changed(listeners[_weigh(rewards.rows, slots, histories.arrays, histories.lists, self._weighting)])
        for learner in self._learners:
            learner.follow()
            learner.reward(rewards.rows, histories.personal, slots)

    def snapshots(self) -> list[Snapshot]:
        """Snapshots of whatever has been learnt since the last ones."""
        return [snapshot for learner in self._learners if (snapshot := learner.snapshot(self._offset))]

    def rank(self, listener: str, tracks: Sequence[str] | None = None) -> Recommendation:
        """The listener's next tracks or, with `tracks`, all of those in order, free of the rules. Nothing is learnt.

        A given track that is unknown, retired or blocked comes last, with the reason `unavailable`.
        """
        shared, key, buffers = self._shared, key_of(listener), self._buffers
        catalogue, slot, arm = shared.catalogue, self._histories.cache.get(key), shared.arm(key)
        names, head = list(dict.fromkeys(tracks or ())), self._histories.arrays.heads[slot]
        given = _checked(np.array([[catalogue.rows[name] for name in names if name in catalogue.rows]]))[0]
        action = np.zeros(1, ACTION)
        action["at"], action["catalogue_size"] = head["at"] or catalogue.statistics.slot_ends[0], len(catalogue)
        action["seed"] = head["count"]
        answer = np.zeros(1, answer_dtype(max(len(given), 1)) if tracks is not None else self._answer)
        answer["tracks"], answer["probability"] = -1, 1
        answer["attention"], answer["model"], answer["arm"] = head["attention"], shared.model, arm
        if tracks is None or len(given):
            self._learners[arm].follow()
            rows, limits = buffers.take(1), self._limits._replace(explore=0.0) if tracks is None else NO_LIMITS
            build_only(
                action[0],
                slot,
                given,
                self._histories.arrays,
                self._histories.lists,
                self._environment(),
                buffers.sets,
                buffers.exclusions,
                rows[0],
            )
            scores = self._learners[arm].policy.score(buffers.sets, rows, self._histories.personal[[slot]])
            make_lists(
                buffers.sets, buffers.exclusions, rows, scores, catalogue.table, limits, False, np.arange(1), answer
            )
            buffers.give(rows.tolist())
        after = Event(f"#{head['count']}", listener, "", "touch", datetime.min)
        [result] = Answers([after], answer, shared).recommendations()
        ranked = {pick.track for pick in result.tracks}
        result.after = ""
        result.tracks += [Pick(name, 0.0, "unavailable") for name in names if name not in ranked]
        return result

    def history(self, listener: str) -> np.ndarray:
        """The listener's entries, oldest first. They must not be changed."""
        return self._histories.entries(self._histories.cache.get(key_of(listener)))

    def timeline(self, listener: str, limit: int = 200) -> list[SessionTrack]:
        """The end of the listener's latest session."""
        entries = self.history(listener)[-limit:]
        names, types = self._shared.catalogue.names, {kind: name for name, kind in KINDS.items()}
        fields = entries[entries["session"] == entries["session"][-1:]][
            ["track", "kind", "seconds", "attention", "weight"]
        ]
        return [
            SessionTrack(
                names[track],
                types[kind],
                datetime.fromtimestamp(at, UTC),
                p / FULL if w else None,
                w / FULL if w else None,
            )
            for track, kind, at, p, w in fields.tolist()
        ]

    def changes(self) -> ListenerWrites:
        changes = self._histories.changes()
        self._buffers.give(self._histories.abandoned)
        self._histories.abandoned = []
        if parameters := {key: value for learner in self._learners for key, value in learner.changes().items()}:
            changes[0] = parameters
        return changes

    def _answer_chunk(self, actions: np.ndarray, given: np.ndarray, answers: np.ndarray, positives: np.ndarray) -> None:
        histories, buffers, count = self._histories, self._buffers, len(actions)
        slots, crowded = histories.slots(actions["listener"]), buffers.full
        histories.changed(actions["listener"])
        taken = buffers.take(2 * count)
        rows, targets = taken[count:], Targets(taken[:count].copy(), np.empty(count, np.int32), np.empty(count, bool))
        before = histories.arrays.heads["candidates"][slots]
        process_events(
            actions,
            slots,
            given,
            histories.arrays,
            histories.lists,
            self._environment(),
            buffers.sets,
            buffers.exclusions,
            rows,
            targets,
            positives,
            answers,
        )
        for arm, learner, which in self._arms(actions["listener"]):
            policy, personal = learner.policy, histories.personal[slots[which]]
            scores = policy.score(buffers.sets, rows[which], personal)
            table = self._shared.catalogue.table
            make_lists(
                buffers.sets,
                buffers.exclusions,
                rows[which],
                scores,
                table,
                self._limits,
                self._unruled,
                which,
                answers,
            )
            own = Targets._make(column[which] for column in targets)
            relevance, examples = policy.prepare(buffers.sets, own, personal)
            if arm:  # Policies mean different things by f. Weights that are compared or summed need one yardstick.
                relevance, _ = self._learners[0].policy.prepare(buffers.sets, own, np.zeros_like(personal))
            outcomes, heeded = _outcomes(relevance, which, arm, self._weighting, positives, answers)
            if len(heeded) < len(which):
                which, examples, outcomes = which[heeded], picked(examples, heeded), picked(outcomes, heeded)
            learner.take(Waiting(actions["offset"][which], examples, outcomes), histories.personal, slots[which])
        kept = histories.arrays.heads["candidates"]
        if crowded:
            kept[slots[before < 0]] = -1
        buffers.give(list({*taken.tolist(), *before.tolist()} - {-1, *kept[slots].tolist()}))

    def _arms(self, listeners: np.ndarray) -> Iterator[tuple[int, Learner, np.ndarray]]:
        if len(self._learners) == 1:
            yield 0, self._learners[0], np.arange(len(listeners))
            return
        arms = self._shared.arm(listeners)
        for arm, learner in enumerate(self._learners):
            if len(which := np.flatnonzero(arms == arm)):
                yield arm, learner, which

    def _end_sessions(self, notices: np.ndarray, positives: np.ndarray) -> None:
        for name in ("listener", "offset", "kind"):
            positives[name] = notices[name]
        for key, kind in zip(notices["listener"].tolist(), notices["kind"].tolist(), strict=True):
            if kind == FORGET:
                self._histories.forget(key)
            elif (slot := self._histories.cache.peek(key)) is not None:
                sets = self._histories.arrays.heads["candidates"]
                self._buffers.give([int(sets[slot])] if sets[slot] >= 0 else [])
                sets[slot] = -1

    def _due(self, clock: int) -> list[Snapshot]:
        """A snapshot goes out at each boundary, unless it would hold next to nothing of a run's events."""
        batches = self._shared.settings.batches
        period, unshared = clock // period_ms(batches), sum(learner.unshared for learner in self._learners)
        crossed, self._period = period != self._period, period
        return (
            self.snapshots() if (crossed and unshared >= batches.batch_events / 32) or unshared >= MAX_UNSHARED else []
        )

    def _environment(self) -> Environment:
        shared, limits = self._shared, self._limits
        catalogue = shared.catalogue
        variety = 3 * shared.settings.rules.tracks if limits.per_artist or limits.discoveries else 0
        statistics, period = catalogue.statistics.view(), period_ms(shared.settings.batches)
        return Environment(
            statistics,
            catalogue.table,
            catalogue.launches(),
            shared.pool,
            shared.latest,
            shared.model,
            period,
            self._weighting,
            variety,
        )


def _checked(candidates: np.ndarray) -> np.ndarray:
    if candidates.shape[1] > MAX_GIVEN:
        raise SkipwiseError(f"{candidates.shape[1]} tracks to rank; the limit is {MAX_GIVEN}")
    return np.ascontiguousarray(candidates, np.int32)


@kernel
def _outcomes(
    relevance: np.ndarray, which: np.ndarray, arm: int, weighting: int, positives: Rows, answers: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """Notes each target's relevance. Returns the outcomes as far as they are known, and which may be learnt from."""
    outcomes, heeded, count = np.empty(len(which), OUTCOME), np.empty(len(which), np.int64), 0
    for i, place in enumerate(which):
        row, outcome = positives[place], outcomes[i]
        row.relevance = answers[place].relevance = relevance[i] if 0 <= relevance[i] <= 1 else 0.5
        answers[place].arm = arm
        outcome.played, outcome.streak, outcome.at = row.kind, row.streak, row.at
        outcome.attention = weights.guess_attention(row, weighting)
        outcome.weight = weights.weight(outcome.attention, row.relevance)
        heeded[count] = i
        count += row.influence
    return outcomes, heeded[:count]


@kernel
def _weigh(rewards: Rows, slots: np.ndarray, arrays: HistoryArrays, lists: HistoryLists, weighting: int) -> np.ndarray:
    """Writes rewards into the listeners' histories, and returns which found their entry."""
    found = np.zeros(len(rewards), np.bool_)
    for i, slot in enumerate(slots):
        reward, head = rewards[i], arrays.heads[slot]
        if not head.first <= reward.serial < head.count:
            continue
        found[i] = True
        history, place = (
            History(head, lists.entries[slot], lists.indexes[slot], arrays.favourites[slot]),
            reward.serial - head.first,
        )
        correct(history, place, round(FULL * weights.heard(reward.kind, reward.attention, reward.weight, weighting)))
        entry = history.entries[place]
        entry.attention, entry.weight = round(FULL * reward.attention), max(round(FULL * reward.weight), 1)
        head.unsaved = min(head.unsaved, reward.serial)
        if reward.serial > head.attention_serial:
            head.attention, head.attention_serial = reward.attention, reward.serial
    return found
