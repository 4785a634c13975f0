"""Keeps candidates and features as the core built them, for a baseline that learns from the same inputs."""

import numpy as np

from ...models.candidates.context import CONTEXT
from ...models.candidates.evidence import SOURCES
from ...models.candidates.features import FEATURES
from ...models.candidates.sets import COLUMNS
from .core import Chunk
from .history import History
from .ranks import Span

FITTED = 200_000  # latest shared events that a fit reads
NEGATIVES = 15  # for each target


class Recording:
    """Whole candidate sets for the events in `asked`, and examples for every fit that `window` needs.

    Features are kept as float16, which is finer than the bins that trees put them in.
    """

    def __init__(self, history: History, window: Span, asked: np.ndarray) -> None:
        self._history, self._asked = history, asked
        first = history.shared[min([window.start, *asked[:1]])]
        self._span = span = Span(max(0, int(first) - FITTED), window.stop)
        events = span.stop - span.start
        self._tracks = np.full((len(asked), COLUMNS), -1, np.int32)
        self._features = np.zeros((len(asked), COLUMNS, FEATURES), np.float16)
        self._context = np.zeros((events, CONTEXT), np.float16)
        self._examples = np.zeros((events, 1 + NEGATIVES, FEATURES), np.float16)
        self._offsets = np.zeros((events, 1 + NEGATIVES), np.float32)
        self._contested = np.zeros(events, bool)
        self._targets = np.zeros((events, FEATURES + CONTEXT + 1), np.float16)

    def __call__(self, chunk: Chunk) -> None:
        chunk = chunk.only(self._span.holds(chunk.events))
        sets, targets, places = chunk.sets, chunk.targets, chunk.events - self._span.start
        self._context[places] = sets.context[chunk.rows]
        own = sets.features[targets.rows, :, targets.columns]
        self._targets[places] = np.column_stack([own, sets.context[targets.rows], sets.size[targets.rows] > 0])
        self._sample(chunk)
        slots = self._asked.searchsorted(chunk.events)
        wanted = slots < self._asked.searchsorted(chunk.events, "right")
        self._tracks[slots[wanted]] = chunk.tracks[wanted]
        self._features[slots[wanted]] = sets.features[chunk.rows[wanted]].mT

    def _sample(self, chunk: Chunk) -> None:
        """Draws negatives by their evidence. An offset of -log(expected draws) undoes that in the softmax."""
        h = self._history
        following = h.following[chunk.events]
        found = (chunk.tracks == h.track[following, None]) & ((following >= 0) & ~h.skipped[following])[:, None]
        others = (chunk.tracks >= 0) & ~found
        for item in np.flatnonzero(found.any(axis=1) & others.any(axis=1)):
            event, features = chunk.events[item], chunk.sets.features[chunk.rows[item]]
            weights = np.where(others[item], 0.1 + features[:SOURCES].sum(axis=0, dtype=float) ** 2, 0)
            total, place = weights.cumsum(), event - self._span.start
            points = (np.arange(NEGATIVES) + np.random.default_rng(event).random()) / NEGATIVES
            drawn = total.searchsorted(points * total[-1], "right")
            self._examples[place] = features[:, [found[item].argmax(), *drawn]].T
            self._offsets[place, 1:] = -np.log(NEGATIVES * weights[drawn] / total[-1])
            self._contested[place] = True

    def choices(self, seen: int) -> tuple[np.ndarray, np.ndarray]:
        """Inputs for each target among the first `seen` events and then its negatives; and [target, column] offsets."""
        events = self._latest(seen)
        places = events - self._span.start
        places = places[self._contested[places] & (self._history.following[events] < seen)]
        context = np.repeat(self._context[places], 1 + NEGATIVES, axis=0)
        inputs = np.hstack([self._examples[places].reshape(-1, FEATURES), context], dtype=np.float32)
        return inputs, self._offsets[places]

    def candidates(self, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The candidates after each event, padded with -1; and a row of inputs for each that is not padding."""
        slots = self._asked.searchsorted(events)
        tracks = self._tracks[slots]
        context = np.repeat(self._context[events - self._span.start], (tracks >= 0).sum(axis=1), axis=0)
        return tracks, np.hstack([self._features[slots][tracks >= 0], context], dtype=np.float32)

    def verdicts(self, seen: int) -> np.ndarray:
        """The events to learn skips from."""
        events = self._latest(seen)
        return events[self._history.labelled[events]]

    def targets(self, events: np.ndarray) -> np.ndarray:
        """The inputs for each event's own track, from before its type was seen."""
        return self._targets[events - self._span.start].astype(np.float32)

    def _latest(self, seen: int) -> np.ndarray:
        return np.arange(max(self._span.start, seen - FITTED), seen)
