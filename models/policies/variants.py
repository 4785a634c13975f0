"""A policy with settings of its own, such as `skipwise+weighting=none`, so that it can be set against itself."""

from typing import Any, ClassVar

import msgspec
import numpy as np
from msgspec.structs import replace

from ...schemas.errors import SkipwiseError
from ...schemas.internal import Arrays
from ...schemas.settings import Learning, Settings
from ..attention.weights import CUTOFF, LEAST
from .base import BatchedPolicy

SETTINGS = ("weighting", "augmentation", "temporal_signals", "seed")  # those that a policy reads for itself


class Variant(BatchedPolicy):
    """Stands before a policy's class. Histories and track statistics are shared, so they keep the common weighting."""

    changes: ClassVar[dict[str, Any]]

    def __init__(self, settings: Settings, catalogue: Any) -> None:
        super().__init__(replace(settings, learning=replace(settings.learning, **self.changes)), catalogue)

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        super().learn(examples, self._reweighted(outcomes), personal, owners)  # pyright: ignore[reportAbstractUsage]

    def fit(self, examples: np.ndarray, outcomes: np.ndarray, earlier: list[Arrays]) -> None:
        super().fit(examples, self._reweighted(outcomes), earlier)

    def loss(self, examples: np.ndarray, outcomes: np.ndarray) -> float | None:
        return super().loss(examples, self._reweighted(outcomes))

    def _reweighted(self, outcomes: np.ndarray) -> np.ndarray:
        weighting = self.changes.get("weighting", "attention")
        if weighting == "attention":
            return outcomes
        heard = (outcomes["streak"] < CUTOFF) | (weighting == "none")
        attention, weight, changed = outcomes["attention"], outcomes["weight"], outcomes.copy()
        # A play that nobody heard weighs its relevance f, and w = f / (p·f + 1 − p) gives that back.
        relevance = weight * (1 - attention) / np.maximum(1 - weight * attention, LEAST)
        changed["attention"], changed["weight"] = heard, np.where(heard, 1, relevance)
        return changed


def variant(policy: type[BatchedPolicy], name: str) -> type[BatchedPolicy]:
    """`name` is the policy's, followed by one `+setting=value` or more."""
    given = {key.replace("-", "_"): value for key, _, value in (part.partition("=") for part in name.split("+")[1:])}
    if unknown := sorted(given.keys() - SETTINGS):
        raise SkipwiseError(f"the policy {name} cannot set {unknown[0]!r}; choose from {', '.join(SETTINGS)}")
    try:
        learning = msgspec.convert(given, Learning, strict=False)
    except msgspec.ValidationError as error:
        raise SkipwiseError(f"the policy {name} has a bad setting: {error}") from None
    changes = {key: getattr(learning, key) for key in given}
    return type(policy.__name__, (Variant, policy), {"name": name, "changes": changes})


def check_variant(policy: type[BatchedPolicy], learning: Learning) -> None:
    """Other weights can be derived from those by attention, but not the other way round."""
    if issubclass(policy, Variant) and "weighting" in policy.changes and learning.weighting != "attention":
        raise SkipwiseError(f"the policy {policy.name} has its own weighting, which needs --weighting attention")
