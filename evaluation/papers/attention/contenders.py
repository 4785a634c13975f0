"""Who takes part in the attention-bias experiments: the policies, and their ablations."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import numpy as np

from ....models.policies import policy_class
from ....models.policies.base import BatchedPolicy
from ....models.policies.encoders import Encoder, plain_encoder
from ....models.policies.ndb import NDB


class Contender(NamedTuple):
    """A policy, or a variant of one. One that learns nothing has only a `rule`, which takes the candidates' true
    relevance [lane, candidate] and the columns of the logged tracks, and gives the columns to play."""

    policy: type[BatchedPolicy] | None
    weighting: Literal["attention", "none", "cutoff"] = "none"  # only "attention" estimates it
    smoothing: bool = False  # of models, which is the other paper's idea
    rule: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda relevance, logged: relevance.argmax(axis=1)
    counts: bool = False  # it is told each track's plays and skips, which the paper's context lacks


def tuned(policy: type[BatchedPolicy], **settings: float) -> type[BatchedPolicy]:
    """A worker's policy, with settings that do better in this environment: see benchmarks/tune_paper_policies.py."""
    return type(policy.__name__, (policy,), settings)


class TunedNDB(NDB):
    reach, spread, dimensions = 32.0, 0.25, 128


class RelevanceAsPrinted(TunedNDB):
    calibrated = False


class WithoutRandomFeatures(TunedNDB):
    def make_encoder(self) -> Encoder:
        return plain_encoder(self.catalogue)


class WithoutClip(TunedNDB):
    floor = 0.0


class ClipAsPrinted(TunedNDB):
    def clip(self, weights: np.ndarray) -> np.ndarray:
        return np.minimum(weights, self.floor)


TUNING = {
    "sbucb": {"penalty": 10.0},
    "exp3-b": {"penalty": 3.0, "rate": 100.0},
    "cdb": {},
    "sbucb-c": {"penalty": 10.0},
}
TUNING_WITH_COUNTS = {
    "sbucb": {"optimism": 1.0},
    "exp3-b": {"penalty": 3.0, "rate": 100.0},
    "cdb": {"step": 8.0},
    "sbucb-c": {"optimism": 1.0},
    "ndb": {"step": 2.0},
}
BASELINES = tuple(TUNING)

POLICIES = {
    "random": Contender(None, rule=lambda relevance, logged: np.zeros_like(logged)),  # the columns are shuffled
    **{name: Contender(tuned(policy_class(name), **settings)) for name, settings in TUNING.items()},
    "ndb": Contender(TunedNDB, "attention"),
    "skipwise": Contender(policy_class("skipwise"), "attention", smoothing=True),
    "oracle": Contender(None),
}

LOGGED = {"logged": Contender(None, rule=lambda relevance, logged: logged)}  # to check the calibration

SKIPWISE_ABLATIONS = {
    "skipwise, every weight 1": POLICIES["skipwise"]._replace(weighting="none"),
    "skipwise, cutoff": POLICIES["skipwise"]._replace(weighting="cutoff"),
}

PAPER_ABLATIONS = {
    "ndb, relevance as printed": Contender(RelevanceAsPrinted, "attention"),
    "ndb, no random features": Contender(WithoutRandomFeatures, "attention"),
    "ndb, no reward modification": Contender(TunedNDB, "none"),
    "ndb, no clip": Contender(WithoutClip, "attention"),
    "ndb, clip as printed": Contender(ClipAsPrinted, "attention"),
}


def with_counts(contenders: dict[str, Contender]) -> dict[str, Contender]:
    """As a worker's policies are: told each track's plays and skips. The paper's are tuned for that."""
    retuned = {
        name: contenders[name]._replace(policy=tuned(policy_class(name), **settings))
        for name, settings in TUNING_WITH_COUNTS.items()
    }
    return {name: contender._replace(counts=True) for name, contender in (contenders | retuned).items()}


def outside(names: Iterable[str]) -> dict[str, Contender]:
    """Further policies, by name. Like `skipwise`, they get attention weights and smoothed models."""
    return {name: Contender(policy_class(name), "attention", smoothing=True) for name in names if name not in POLICIES}


def duels_name(duels: int) -> str:
    return "ndb" if duels == NDB.duels else f"ndb, K = {duels}"


def fewer_duels(counts: Iterable[int]) -> dict[str, Contender]:
    return {duels_name(count): Contender(tuned(TunedNDB, duels=count), "attention") for count in counts}
