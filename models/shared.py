"""What all partitions of one process have in common: the settings, the catalogue, erasures and the latest model."""

from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from ..schemas.errors import SkipwiseError
from ..schemas.internal import Arrays, Model
from ..schemas.settings import Settings
from .attention.curve import curve_of
from .attention.paper.network import Network, network_of, network_parameters
from .candidates.environment import Style
from .candidates.workspace import Workspace
from .catalogue.tracks import Catalogue
from .listeners.erasures import Erasures
from .pausing import Pausing, at_once
from .policies import policy_classes
from .policies.base import BatchedPolicy


class SharedMemory(Struct):
    latest: int
    parameters: dict[str, Arrays]
    merged: dict[str, dict[int, int]]
    attention: Arrays
    version: int


class Shared:
    """`policy` and `challenger` replace those that the settings name. `model` is the number that answers report: 0
    before the first, and the pinned model's during a rollback."""

    def __init__(
        self,
        settings: Settings,
        policy: type[BatchedPolicy] | None = None,
        challenger: type[BatchedPolicy] | None = None,
    ) -> None:
        self.settings = settings
        self.policies = policy_classes(settings.learning, policy, challenger)
        self.policy_names = [kind.name for kind in self.policies]
        self.independent = all(kind.independent for kind in self.policies)  # so partitions may run side by side
        self.catalogue = Catalogue(settings.rules)
        self.erasures = Erasures()
        self.latest = 0
        self.pinned: Model | None = None
        self.version = 0  # changes whenever partitions have something to take up
        self.parameters: dict[str, Arrays] = {}
        self.merged: dict[str, dict[int, int]] = {}
        self._attention: Arrays = {}
        self.curve, self.network = self._estimators(self._attention)
        self.style = Style.of(settings.rules)
        self.workspace = Workspace(settings)

    @property
    def model(self) -> int:
        return self.pinned.number if self.pinned else self.latest

    def arm(self, listener: Any) -> Any:
        """Which of `policies` serves a listener's key, or each of an array of keys."""
        share = self.settings.learning.challenger_share if len(self.policies) > 1 else 0
        return ((listener >> 20) % 10_000 < share * 10_000) * 1

    def take_up(self, model: Model) -> None:
        at_once(self.taking_up(model))

    def taking_up(self, model: Model) -> Pausing[None]:
        if model.number <= self.latest:
            return
        yield from apply_statistics(self.catalogue, model, self.latest)
        self.latest, self.parameters, self.merged = model.number, model.policies, model.merged
        self._attention = model.attention
        self.pin(self.pinned)

    def pin(self, model: Model | None) -> None:
        """Serves one model's parameters, unchanged by learning, until called with None. Track statistics go on."""
        self.pinned = model
        self.curve, self.network = self._estimators(model.attention if model else self._attention)
        self.version += 1

    def memory(self) -> SharedMemory:
        return SharedMemory(self.latest, self.parameters, self.merged, self._attention, self.version)

    def take_memory(self, memory: SharedMemory) -> None:
        self.latest, self.parameters, self.merged, self._attention, self.version = astuple(memory)
        self.curve, self.network = self._estimators(self._attention)

    def _estimators(self, attention: Arrays) -> tuple[np.ndarray, Network | None]:
        """The attention curve, and the paper's network if that weighs the plays."""
        learning = self.settings.learning
        paper = self.policies[0].paper_attention and learning.weighting == "attention"
        return curve_of(attention), network_of(network_parameters(attention, learning.seed)) if paper else None


def apply_statistics(catalogue: Catalogue, model: Model, latest: int) -> Pausing[None]:
    """Brings a catalogue that has seen the model numbered `latest` up to this one."""
    follows = model.number == latest + 1
    if not follows and not model.whole:
        raise SkipwiseError(f"model {model.number} builds on model {model.number - 1}, which is missing")
    rows = []
    for track in model.tracks[: model.new_tracks] if follows else model.tracks:
        rows.append(catalogue.adopt(track))
        yield
    catalogue.table["modelled"][rows] = True
    catalogue.components.take(model.statistics)
    catalogue.likeness.take(model.statistics, catalogue.artist_rows)
    if follows:
        yield from catalogue.statistics.fold(catalogue, model.counts, model.boundary)
    else:
        catalogue.statistics.restore(catalogue, model.statistics)
