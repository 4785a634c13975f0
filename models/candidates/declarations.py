"""Features are declared by name. Kernels use the index that a declaration returns; stored models use the name."""

from typing import Any, NamedTuple


class Feature(NamedTuple):
    name: str
    meaning: str  # for the manual and for reports
    choice: float = 0.0  # its weight in the default policy's choice head, before any learning
    relevance: float = 0.0  # likewise, in the relevance head
    prerank: float = 0.0  # for a source's evidence: its weight in the cut from the pool to the candidates
    reason: str = ""  # for a source's evidence: what a pick says when this did most for it


class FeatureTable(list[Feature]):
    def declare(self, name: str, meaning: str, **fields: Any) -> int:
        if name in self.names:
            raise ValueError(f"the feature {name!r} is declared twice")
        self.append(Feature(name, meaning, **fields))
        return len(self) - 1

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self)
