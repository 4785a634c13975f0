"""One partition's copy of a policy: examples that wait for their rewards, snapshots out, models in."""

from bisect import bisect_left, bisect_right
from collections import deque
from typing import Any

import msgspec
import numpy as np

from ...schemas.internal import Arrays, Snapshot, pack, unpack
from ..listeners.cache import Load, Writes
from ..policies.base import BatchedPolicy
from ..rows import SKIP, joined, picked
from ..shared import Shared
from .merging import finite

MAX_WAITING_BYTES = 32 * 2**20  # of examples; past that the oldest are given up, though their plays are still counted
FEW_EXAMPLES = 16  # to copy so many costs less than a call of `learn`
MAX_MARKS = 16
SAMPLE_SPAN = 256  # examples over which a small sample is spread, so that it is not one listener's burst
SAVE_EVERY = 1000  # examples


class Waiting(msgspec.Struct):
    offsets: list[int]  # rising
    examples: np.ndarray
    outcomes: np.ndarray

    def __getitem__(self, part: slice) -> "Waiting":
        return Waiting(self.offsets[part], self.examples[part], self.outcomes[part])


class Stored(msgspec.Struct, array_like=True):
    model: int
    parameters: Arrays


class LearnerMemory(msgspec.Struct):
    """Between two calls of a loop, no example waits for its reward."""

    policy: Arrays
    sample: list[tuple[np.ndarray, np.ndarray]]
    copies: tuple[Arrays, Arrays, dict[int, Arrays]]
    numbers: tuple[int, int, int, int]


class Learner:
    def __init__(self, shared: Shared, partition: int, kind: type[BatchedPolicy], load: Load) -> None:
        self.policy = kind(shared.settings, shared.catalogue)
        self.unshared = 0  # examples since the last snapshot
        self._shared, self._partition = shared, partition
        self._key = b"parameters." + kind.name.encode()
        self._waiting: deque[Waiting] = deque()
        self._waiting_bytes = self._unsaved = 0
        self._sample: deque[tuple[np.ndarray, np.ndarray]] = deque()
        self._sampled = 0
        self._version, self._frozen, self._last_number = -1, False, -1
        # The parameters as of the last model, of the last snapshot, and of each snapshot that no model holds yet.
        self._base, self._sent, self._marks = self._copy(), self._copy(), {}
        self.resume(load)

    @property
    def ahead(self) -> bool:
        """Whether it has learnt anything that the latest model lacks."""
        return not all(
            np.allclose(array, self._base[name], atol=1e-6) for name, array in self.policy.parameters.items()
        )

    def stored(self) -> tuple[bytes, bytes]:
        """Its table record."""
        return self._key, pack(Stored(self._shared.latest, self.policy.parameters))

    def resume(self, load: Load) -> None:
        """Carries on from its table record, if that was made under the latest model."""
        self.follow()
        if (stored := load(self._key)) and not self._frozen:
            saved: Stored = unpack(stored, Stored)
            if saved.model == self._shared.latest and finite(saved.parameters):
                self._reset(self.policy.migrated(saved.parameters), self._base)

    def memory(self) -> LearnerMemory:
        numbers = self.unshared, self._sampled, self._version, self._last_number
        return LearnerMemory(self.policy.memory(), list(self._sample), (self._base, self._sent, self._marks), numbers)

    def take_memory(self, memory: LearnerMemory) -> None:
        self.policy.take_memory(memory.policy)
        self._sample, (self._base, self._sent, self._marks) = deque(memory.sample), memory.copies
        self.unshared, self._sampled, self._version, self._last_number = memory.numbers

    def follow(self) -> None:
        """Takes up the latest model, and adds back what this partition has learnt since the snapshot that it holds."""
        shared, name = self._shared, self.policy.name
        if self._version == shared.version:
            return
        self._version = shared.version
        was_frozen, self._frozen = self._frozen, shared.pinned is not None
        model = (shared.pinned.policies if shared.pinned else shared.parameters).get(name)
        if model is None:
            return
        model = self.policy.migrated(model)
        if was_frozen or self._frozen or not finite(self.policy.parameters):
            self._reset(model, model)
            return
        number = shared.merged.get(name, {}).get(self._partition, -1)
        held = self._marks.get(number, self._base)
        self._marks = {later: mark for later, mark in self._marks.items() if later > number}
        for key, array in model.items():
            shift = array - held[key] if array.dtype.kind == "f" else None
            for copy in (self.policy.parameters, self._sent, *self._marks.values()):
                copy[key][...] = array if shift is None else copy[key] + shift
        self._base = model
        self.policy.on_model()

    def _learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        if self._frozen or not len(examples):
            return
        self.policy.learn(examples, outcomes, personal, owners)
        self.unshared += len(examples)
        self._unsaved += len(examples)
        self._sample.append((examples, outcomes))
        self._sampled += len(examples)
        while self._sample and self._sampled - len(self._sample[0][0]) >= max(self.policy.sample_size, SAMPLE_SPAN):
            self._sampled -= len(self._sample.popleft()[0])

    def take(self, waiting: Waiting, personal: np.ndarray, owners: np.ndarray) -> None:
        """A skip is learnt at once, unless an earlier play still waits for its reward. Under load, skips that overtook
        the plays would arrive in bursts of their own, and swing the parameters back and forth."""
        kinds, ready = waiting.outcomes["played"].tolist(), 0
        while not self._waiting and ready < len(kinds) and kinds[ready] == SKIP:
            ready += 1
        if ready:
            self._learn(waiting.examples[:ready], waiting.outcomes[:ready], personal, owners[:ready])
            waiting = waiting[ready:]
        if ready == len(kinds):
            return
        self._waiting.append(waiting)
        self._waiting_bytes += waiting.examples.nbytes
        while self._waiting_bytes > MAX_WAITING_BYTES:
            self._waiting_bytes -= self._waiting.popleft().examples.nbytes

    def reward(self, rewards: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        """Learns from the held examples that these rewards, which are in offset order, belong to."""
        offsets = rewards["offset"].tolist()
        for waiting in self._due(offsets[-1]):
            examples, outcomes, start = waiting.examples, waiting.outcomes, bisect_left(offsets, waiting.offsets[0])
            places: Any = slice(start, start + len(examples))
            if offsets[places] != waiting.offsets:  # some rewards are lost, or others' lie between
                places = np.searchsorted(offsets, waiting.offsets)
                found = rewards["offset"][places] == waiting.offsets
                examples, outcomes, places = picked(examples, found), picked(outcomes, found), places[found]
            outcomes["attention"], outcomes["weight"] = rewards["attention"][places], rewards["weight"][places]
            self._learn(examples, outcomes, personal, owners[places])

    def _due(self, last: int) -> list[Waiting]:
        """Takes the examples up to an offset out of the queue."""
        due = []
        while self._waiting and self._waiting[0].offsets[0] <= last:
            waiting = self._waiting.popleft()
            if waiting.offsets[-1] > last:
                cut = bisect_right(waiting.offsets, last)
                self._waiting.appendleft(waiting[cut:])
                waiting = waiting[:cut]
            self._waiting_bytes -= waiting.examples.nbytes
            due.append(waiting)
        if len(due) > 1 and len(offsets := [n for each in due for n in each.offsets]) < FEW_EXAMPLES * len(due):
            return [Waiting(offsets, joined([each.examples for each in due]), joined([each.outcomes for each in due]))]
        return due

    def snapshot(self, number: int) -> Snapshot | None:
        if not self.unshared or number <= self._last_number or not self._sample:
            return None
        now, additive, size = self._copy(), self.policy.additive, self.policy.sample_size
        parameters = {name: array - self._sent[name] if name in additive else array for name, array in now.items()}
        spread = np.linspace(0, self._sampled - 1, min(size, self._sampled)).round().astype(int)
        examples, outcomes = (picked(joined(column), spread) for column in zip(*self._sample, strict=True))
        snapshot = Snapshot(self._partition, self.policy.name, number, self.unshared, parameters, examples, outcomes)
        self._sent, self._marks[number] = self._copy(), self._copy()
        if len(self._marks) > MAX_MARKS:
            del self._marks[min(self._marks)]
        self._sample.clear()
        self.unshared, self._sampled, self._last_number = 0, 0, number
        return snapshot

    def changes(self) -> Writes:
        if self._unsaved < SAVE_EVERY:
            return {}
        self._unsaved = 0
        return dict([self.stored()])

    def _reset(self, parameters: Arrays, base: Arrays) -> None:
        for name, array in parameters.items():
            self.policy.parameters[name][...] = array
        self._base, self._sent, self._marks, self.unshared = base, self._copy(), {}, 0
        self.policy.on_model()

    def _copy(self) -> Arrays:
        return {name: array.copy() for name, array in self.policy.parameters.items()}
