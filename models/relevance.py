"""The relevance step: answers every event with a ranked list, learns online, and publishes snapshots."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from ..schemas.errors import SkipwiseError
from ..schemas.internal import Positives, Rewards, Snapshot
from ..schemas.wire import Event, Pick, Recommendation
from . import weights
from .answers import Answers, answer_dtype, make_lists
from .clock import period_ms
from .compiled import Rows, kernel
from .history import FULL, Memory, correct
from .learner import Learner, Waiting
from .memories import Memories, Shelves, Stacks
from .policies.base import OUTCOME, SEATS, Subjects
from .residents import Changes, Load, nothing_stored
from .rows import ACTION, FORGET, KINDS, POSITIVE, key_of, picked
from .rules import NO_LIMITS, limits_of
from .sessions import Actions
from .shared import Shared
from .slates import Bench, Setting, lay_out_only
from .walk import walk

CHUNK = 64  # events whose slates are scored together, few enough to stay in the processor's cache
MAX_GIVEN = SEATS - 1
MAX_UNSHARED = 50_000  # lessons after which a snapshot goes out, boundary or not


class Moment(NamedTuple):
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
        self._memories = Memories(shared.catalogue, load, max(kind.personal_size for kind in shared.policies))
        self._bench = Bench()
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
        memories, listeners = self._memories, rewards.rows["listener"]
        slots = memories.slots(listeners)
        memories.changed(listeners[_weigh(rewards.rows, slots, memories.shelves, memories.stacks, self._weighting)])
        for learner in self._learners:
            learner.follow()
            learner.reward(rewards.rows, memories.personal, slots)

    def snapshots(self) -> list[Snapshot]:
        """Snapshots of whatever has been learnt since the last ones."""
        return [snapshot for learner in self._learners if (snapshot := learner.snapshot(self._offset))]

    def rank(self, listener: str, tracks: Sequence[str] | None = None) -> Recommendation:
        """The listener's next tracks or, with `tracks`, all of those in order, free of the rules. Nothing is learnt.

        A given track that is unknown, retired or blocked comes last, with the reason `unavailable`.
        """
        shared, key, bench = self._shared, key_of(listener), self._bench
        catalogue, slot, arm = shared.catalogue, self._memories.residents.get(key), shared.arm(key)
        names, head = list(dict.fromkeys(tracks or ())), self._memories.shelves.heads[slot]
        given = _checked(np.array([[catalogue.rows[name] for name in names if name in catalogue.rows]]))[0]
        action = np.zeros(1, ACTION)
        action["at"], action["known"] = head["at"] or catalogue.statistics.slot_ends[0], len(catalogue)
        action["seed"] = head["count"]
        answer = np.zeros(1, answer_dtype(max(len(given), 1)) if tracks is not None else self._answer)
        answer["tracks"], answer["probability"] = -1, 1
        answer["attention"], answer["model"], answer["arm"] = head["attention"], shared.model, arm
        if tracks is None or len(given):
            self._learners[arm].follow()
            rows, limits = bench.take(1), self._limits._replace(explore=0.0) if tracks is None else NO_LIMITS
            lay_out_only(
                action[0],
                slot,
                given,
                self._memories.shelves,
                self._memories.stacks,
                self._setting(),
                bench.slates,
                bench.bars,
                rows[0],
            )
            scores = self._learners[arm].policy.score(bench.slates, rows, self._memories.personal[[slot]])
            make_lists(bench.slates, bench.bars, rows, scores, catalogue.table, limits, False, np.arange(1), answer)
            bench.give(rows.tolist())
        after = Event(f"#{head['count']}", listener, "", "touch", datetime.min)
        [result] = Answers([after], answer, shared).recommendations()
        ranked = {pick.track for pick in result.tracks}
        result.after = ""
        result.tracks += [Pick(name, 0.0, "unavailable") for name in names if name not in ranked]
        return result

    def timeline(self, listener: str, limit: int = 200) -> list[Moment]:
        """The end of the listener's latest session."""
        entries = self._memories.entries(self._memories.residents.get(key_of(listener)))[-limit:]
        names, types = self._shared.catalogue.names, {kind: name for name, kind in KINDS.items()}
        fields = entries[entries["session"] == entries["session"][-1:]][
            ["track", "kind", "seconds", "attention", "weight"]
        ]
        return [
            Moment(
                names[track],
                types[kind],
                datetime.fromtimestamp(at, UTC),
                p / FULL if w else None,
                w / FULL if w else None,
            )
            for track, kind, at, p, w in fields.tolist()
        ]

    def changes(self) -> Changes:
        changes = self._memories.changes()
        self._bench.give(self._memories.abandoned)
        self._memories.abandoned = []
        if parameters := {key: value for learner in self._learners for key, value in learner.changes().items()}:
            changes[0] = parameters
        return changes

    def _answer_chunk(self, actions: np.ndarray, given: np.ndarray, answers: np.ndarray, positives: np.ndarray) -> None:
        memories, bench, count = self._memories, self._bench, len(actions)
        slots, crowded = memories.slots(actions["listener"]), bench.full
        memories.changed(actions["listener"])
        taken = bench.take(2 * count)
        rows, subjects = taken[count:], Subjects(taken[:count].copy(), np.empty(count, np.int32), np.empty(count, bool))
        before = memories.shelves.heads["slate"][slots]
        walk(
            actions,
            slots,
            given,
            memories.shelves,
            memories.stacks,
            self._setting(),
            bench.slates,
            bench.bars,
            rows,
            subjects,
            positives,
            answers,
        )
        for arm, learner, which in self._arms(actions["listener"]):
            policy, personal = learner.policy, memories.personal[slots[which]]
            scores = policy.score(bench.slates, rows[which], personal)
            table = self._shared.catalogue.table
            make_lists(
                bench.slates, bench.bars, rows[which], scores, table, self._limits, self._unruled, which, answers
            )
            own = Subjects._make(column[which] for column in subjects)
            relevance, lessons = policy.prepare(bench.slates, own, personal)
            if arm:  # Policies mean different things by f. Weights that are compared or summed need one yardstick.
                relevance, _ = self._learners[0].policy.prepare(bench.slates, own, np.zeros_like(personal))
            outcomes, heeded = _outcomes(relevance, which, arm, self._weighting, positives, answers)
            if len(heeded) < len(which):
                which, lessons, outcomes = which[heeded], picked(lessons, heeded), picked(outcomes, heeded)
            learner.take(Waiting(actions["offset"][which], lessons, outcomes), memories.personal, slots[which])
        kept = memories.shelves.heads["slate"]
        if crowded:
            kept[slots[before < 0]] = -1
        bench.give(list({*taken.tolist(), *before.tolist()} - {-1, *kept[slots].tolist()}))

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
                self._memories.forget(key)
            elif (slot := self._memories.residents.peek(key)) is not None:
                slates = self._memories.shelves.heads["slate"]
                self._bench.give([int(slates[slot])] if slates[slot] >= 0 else [])
                slates[slot] = -1

    def _due(self, clock: int) -> list[Snapshot]:
        """A snapshot goes out at each boundary, unless it would hold next to nothing of a run's events."""
        batches = self._shared.settings.batches
        period, unshared = clock // period_ms(batches), sum(learner.unshared for learner in self._learners)
        crossed, self._period = period != self._period, period
        return (
            self.snapshots() if (crossed and unshared >= batches.batch_events / 32) or unshared >= MAX_UNSHARED else []
        )

    def _setting(self) -> Setting:
        shared, limits = self._shared, self._limits
        catalogue = shared.catalogue
        variety = 3 * shared.settings.rules.tracks if limits.per_artist or limits.discoveries else 0
        known, period = catalogue.statistics.known(), period_ms(shared.settings.batches)
        return Setting(
            known,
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
    """Notes each subject's relevance. Returns the outcomes as far as they are known, and which may be learnt from."""
    outcomes, heeded, count = np.empty(len(which), OUTCOME), np.empty(len(which), np.int64), 0
    for i, place in enumerate(which):
        row, outcome = positives[place], outcomes[i]
        row.relevance = answers[place].relevance = relevance[i] if 0 <= relevance[i] <= 1 else 0.5
        answers[place].arm = arm
        outcome.played, outcome.run, outcome.at = row.kind, row.run, row.at
        outcome.attention = weights.guess_attention(row, weighting)
        outcome.weight = weights.weight(outcome.attention, row.relevance)
        heeded[count] = i
        count += row.influence
    return outcomes, heeded[:count]


@kernel
def _weigh(rewards: Rows, slots: np.ndarray, shelves: Shelves, stacks: Stacks, weighting: int) -> np.ndarray:
    """Writes rewards into the listeners' histories, and returns which found their entry."""
    found = np.zeros(len(rewards), np.bool_)
    for i, slot in enumerate(slots):
        reward, head = rewards[i], shelves.heads[slot]
        if not head.first <= reward.serial < head.count:
            continue
        found[i] = True
        memory, place = (
            Memory(head, stacks.entries[slot], stacks.indexes[slot], shelves.favourites[slot]),
            reward.serial - head.first,
        )
        correct(memory, place, round(FULL * weights.heard(reward.kind, reward.attention, reward.weight, weighting)))
        entry = memory.entries[place]
        entry.attention, entry.weight = round(FULL * reward.attention), max(round(FULL * reward.weight), 1)
        head.unsaved = min(head.unsaved, reward.serial)
        if reward.serial > head.attention_serial:
            head.attention, head.attention_serial = reward.attention, reward.serial
    return found
