"""How often the target is among the core's candidates, and which sources had evidence for it."""

import numpy as np

from ...models.candidates.evidence import EVIDENCE, SOURCES
from ..intervals import mean_interval
from .core import Chunk
from .history import History
from .results import CandidateFigures, SourceFigures


class Recall:
    def __init__(self, history: History, targets: np.ndarray) -> None:
        self._history, self._targets = history, targets
        self._place = np.full(len(history.at), -1, np.int32)
        self._place[history.previous[targets]] = np.arange(len(targets))
        self._found, self._sizes = np.zeros(len(targets), bool), np.zeros(len(targets), np.int16)
        self._sources = np.zeros((len(targets), SOURCES), bool)

    def __call__(self, chunk: Chunk) -> None:
        chunk = chunk.only(self._place[chunk.events] >= 0)
        places = self._place[chunk.events]
        matches = chunk.tracks == self._history.track[self._targets[places], None]
        self._found[places], self._sizes[places] = matches.any(axis=1), chunk.sets.size[chunk.rows]
        evidence = chunk.sets.features[chunk.rows, :SOURCES, matches.argmax(axis=1)]
        self._sources[places] = (evidence > 0) & self._found[places, None]

    def figures(self, units: np.ndarray, slices: dict[str, np.ndarray]) -> CandidateFigures:
        alone = self._sources.sum(axis=1) == 1
        return CandidateFigures(
            size=float(self._sizes.mean()),
            recall={name: mean_interval(self._found[mask], units[mask]) for name, mask in slices.items()},
            sources={
                name: SourceFigures(float(found.mean()), float((found & alone).mean()))
                for name, found in zip(EVIDENCE.names, self._sources.T, strict=True)
            },
        )
