"""Who takes part in the attention-bias experiments: the policies, and their ablations."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from ....models.catalogue.tracks import Catalogue
from ....models.policies import policy_class
from ....models.policies.base import BatchedPolicy
from ....models.policies.encoders import POPULARITY, SKIP_ODDS, Encoder, plain_encoder
from ....models.policies.ndb import NDB
from ....models.policies.sbucb import SBUCB
from ....models.rows import LISTENER_FEATURES
from ....schemas.settings import Settings


class Contender(NamedTuple):
    """A policy, or a variant of one. The oracle has none: it reads the environment's relevance."""

    policy: type[BatchedPolicy] | None
    weighting: Literal["attention", "none"] = "none"  # with "none", no attention network is trained
    smoothing: bool = False  # of models, which is the other paper's idea


class TunedNDB(NDB):
    """Skips are rare in this environment, and longer steps than a worker's do better in it."""

    step = 2.0


class WithoutRandomFeatures(TunedNDB):
    def make_encoder(self) -> Encoder:
        return plain_encoder(self.catalogue)


class WithoutClip(TunedNDB):
    floor = 0.0


class ClipAsPrinted(TunedNDB):
    def clip(self, weights: np.ndarray) -> np.ndarray:
        return np.minimum(weights, self.floor)


class WithoutCounts(SBUCB):
    """With only such features as the paper lists, which has no plays or skips of a track among them."""

    def __init__(self, settings: Settings, catalogue: Catalogue) -> None:
        super().__init__(settings, catalogue)
        self.encoder.matrix[[LISTENER_FEATURES + SKIP_ODDS, LISTENER_FEATURES + POPULARITY]] = 0


BASELINES = ("sbucb", "exp3-b", "cdb", "sbucb-c")

POLICIES = {
    **{name: Contender(policy_class(name)) for name in ("random", *BASELINES)},
    "ndb": Contender(TunedNDB, "attention"),
    "skipwise": Contender(policy_class("skipwise"), "attention", smoothing=True),
    "oracle": Contender(None),
}

SKIPWISE_ABLATIONS = {"skipwise, every weight 1": POLICIES["skipwise"]._replace(weighting="none")}

PAPER_ABLATIONS = {
    "sbucb, no track counts": Contender(WithoutCounts),
    "ndb, no random features": Contender(WithoutRandomFeatures, "attention"),
    "ndb, no reward modification": Contender(TunedNDB, "none"),
    "ndb, no clip": Contender(WithoutClip, "attention"),
    "ndb, clip as printed": Contender(ClipAsPrinted, "attention"),
}


def outside(names: Iterable[str]) -> dict[str, Contender]:
    """Further policies, by name. Like `skipwise`, they get attention weights and smoothed models."""
    return {name: Contender(policy_class(name), "attention", smoothing=True) for name in names if name not in POLICIES}


def duels_name(duels: int) -> str:
    return "ndb" if duels == NDB.duels else f"ndb, K = {duels}"


def fewer_duels(counts: range) -> dict[str, Contender]:
    return {duels_name(count): Contender(type("NDB", (TunedNDB,), {"duels": count}), "attention") for count in counts}
