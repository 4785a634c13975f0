"""Runs a `skipwise.Policy` as one of the core's own, and checks all that it returns."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain, count, repeat
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from ...schemas.errors import SkipwiseError
from ...schemas.internal import Arrays
from ...schemas.settings import Settings
from ..candidates.context import CONTEXT_TABLE
from ..candidates.features import FEATURE_TABLE, FEATURES
from ..candidates.sets import COLUMNS, CandidateSets, Targets
from ..catalogue.tracks import Catalogue
from ..rows import PLAY, STOP
from .base import BatchedPolicy
from .feature_names import decode_names, encode_names, rearranged
from .public import Candidates, Feedback, Policy

# An example is the number of a `_Shown`, which stays in this process: snapshots carry examples, and name no listener.
EXAMPLE = np.dtype([("number", "i8")])
MAX_SHOWN = 4096  # that wait for their rewards, at about 30 KB each; past that the oldest are not learnt from
_NAMES = "skipwise.feature_names"  # stored beside the policy's own parameters
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()  # a query may be for any time

# A score need not be a probability, so the relevance behind a play's weight comes from the declared linear rule.
_RULE, _CONTEXT_RULE = (np.array([f.relevance for f in table], np.float32) for table in (FEATURE_TABLE, CONTEXT_TABLE))


class _Shown(NamedTuple):
    """A track that has ended, and what the policy had to choose from before it."""

    track: str
    features: np.ndarray
    chosen: bool
    candidates: Candidates
    place: int | None


class Outside(BatchedPolicy):
    kind: ClassVar[type[Policy]]
    sample_size = 1  # the least that a snapshot takes; no batch training reads it
    smoothing_step = 0.1

    def __init__(self, settings: Settings, catalogue: Catalogue) -> None:
        super().__init__(settings, catalogue)
        with self._blamed("__init__"):
            self._policy = self.kind()
            self._own = dict(self._policy.parameters)
            for name, array in self._own.items():
                if not (isinstance(name, str) and isinstance(array, np.ndarray) and array.dtype.kind == "f"):
                    raise TypeError(f"the parameter {name!r} must be a NumPy array of floats")
        self.parameters = self._own | {_NAMES: encode_names(Policy.feature_names)}
        self._shown: OrderedDict[int, _Shown] = OrderedDict()
        self._numbers = count()

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(rows), COLUMNS), np.float32)
        for out, row, listener in zip(scores, rows.tolist(), self.listeners, strict=True):
            if size := int(sets.size[row]):
                candidates = self._candidates(sets, row, listener)
                with self._blamed("score"):
                    out[:size] = checked_scores(self._policy.score(candidates), size)
        return scores

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        examples, features = np.zeros(len(targets.rows), EXAMPLE), sets.features[targets.rows, :, targets.columns]
        if self.kind.learn is not Policy.learn:
            named = zip(*(column.tolist() for column in targets), chain(self.listeners, repeat("")), strict=False)
            for i, (row, column, chosen, listener) in enumerate(named):
                examples[i] = number = next(self._numbers)
                track, candidates = (
                    self.catalogue.names[sets.tracks[row, column]],
                    self._candidates(sets, row, listener),
                )
                place = column if column < len(candidates.tracks) else None
                self._shown[number] = _Shown(track, features[i].copy(), bool(chosen), candidates, place)
            while len(self._shown) > MAX_SHOWN:
                self._shown.popitem(last=False)
        return expit(features @ _RULE + sets.context[targets.rows] @ _CONTEXT_RULE), examples

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        ends = outcomes[["played", "attention", "weight", "at"]].tolist()
        with self._blamed("learn"):
            for number, (kind, attention, liked, at) in zip(examples["number"].tolist(), ends, strict=True):
                if (shown := self._take(number)) and kind != STOP:
                    reward, heard = (liked, attention * liked) if kind == PLAY else (0.0, 1.0)
                    ending = shown.track, shown.features, Policy.feature_names, reward, heard, kind == PLAY
                    self._policy.learn(Feedback(*ending, shown.candidates.listener, _moment(at), *shown[2:]))
            self._take_parameters()

    def migrated(self, stored: Arrays, deltas: bool = False) -> Arrays:
        """An axis that had one place for each feature follows the features' names."""
        old, arrays = decode_names(stored[_NAMES]), {}
        for name, own in self._own.items():
            array = stored.get(name, own.copy())
            for axis, (was, wanted) in enumerate(zip(array.shape, own.shape, strict=False)):
                if name in stored and (was, wanted) == (len(old), FEATURES):
                    array = rearranged(array, axis, old, Policy.feature_names)
            if array.shape != own.shape:
                raise SkipwiseError(
                    f"the policy {self.name} has the parameter {name!r} in the shape {own.shape}, but it was stored in "
                    f"{array.shape}: give the parameter another name to start it afresh"
                )
            arrays[name] = array
        return arrays | {_NAMES: self.parameters[_NAMES].copy()}

    def can_read(self, examples: np.ndarray) -> bool:
        return examples.itemsize == EXAMPLE.itemsize

    def on_model(self) -> None:
        self._policy.parameters.update(self._own)

    def _candidates(self, sets: CandidateSets, row: int, listener: str) -> Candidates:
        size, names = int(sets.size[row]), self.catalogue.names
        tracks = [names[track] for track in sets.tracks[row, :size].tolist()]
        features, adjustments = sets.features[row, :, :size].T.copy(), sets.adjustments[row, :size].copy()
        at, context = _moment(int(sets.at[row])), sets.context[row].copy()
        return Candidates(listener, tracks, features, Policy.feature_names, adjustments, at, context)

    def _take(self, number: int) -> _Shown | None:
        """Examples are learnt from in order, so any earlier ones have been given up."""
        while self._shown and next(iter(self._shown)) < number:
            self._shown.popitem(last=False)
        return self._shown.pop(number, None)

    def _take_parameters(self) -> None:
        """`learn` may change its arrays in place, or replace them."""
        now = self._policy.parameters
        if now.keys() != self._own.keys():
            raise ValueError("it added or removed parameters, which must all be there from the start")
        for name, own in self._own.items():
            if np.shape(now[name]) != own.shape or not np.isfinite(now[name]).all():
                raise ValueError(f"the parameter {name!r} must stay finite, and keep the shape {own.shape}")
            own[...] = now[name]
        now.update(self._own)

    @contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise SkipwiseError(
                f"the policy {self.name} failed in {method}: {type(error).__name__}: {error}"
            ) from error


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(min(max(milliseconds / 1000, 0), _LATEST), UTC)


def checked_scores(returned: object, size: int) -> np.ndarray:
    scores = np.asarray(returned, float)
    if scores.shape != (size,):
        raise ValueError(f"it returned the shape {scores.shape} for {size} candidates")
    if not ((scores >= 0) & (scores <= 1)).all():
        wrong = "NaN" if np.isnan(scores).any() else f"scores from {scores.min():.3g} to {scores.max():.3g}"
        raise ValueError(f"it returned {wrong}, and each score must be from 0 to 1")
    return scores


def adapted(kind: object, name: str) -> type[BatchedPolicy]:
    if not (isinstance(kind, type) and issubclass(kind, Policy)):
        raise SkipwiseError(f"the policy {name} must be a subclass of skipwise.Policy")
    if kind.score is Policy.score:
        raise SkipwiseError(f"the policy {name} must have a method `score`")
    return type(kind.__name__, (Outside,), {"kind": kind, "name": name})
