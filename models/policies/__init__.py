"""Policies: each scores candidates and learns from rewards."""

import importlib

from ...schemas.errors import SkipwiseError
from ...schemas.settings import Learning
from .base import BatchedPolicy

# By name, the module and the class. They are imported on demand, since they build on the rest of the package.
POLICIES = {
    "skipwise": ("skipwise.policy", "Skipwise"),
    "robust-thompson": ("robust.policy", "RobustThompson"),
    "ndb": ("ndb", "NDB"),
    "cdb": ("cdb", "CDB"),
    "sbucb": ("sbucb", "SBUCB"),
    "sbucb-c": ("sbucb_c", "SBUCBCutoff"),
    "exp3-b": ("exp3_b", "EXP3B"),
    "random": ("random", "Random"),
}


def policy_class(name: str) -> type[BatchedPolicy]:
    if name not in POLICIES:
        raise SkipwiseError(f"there is no policy {name!r}; choose from {', '.join(POLICIES)}")
    module, kind = POLICIES[name]
    return getattr(importlib.import_module(f".{module}", __name__), kind)


def policy_classes(learning: Learning, instead: type[BatchedPolicy] | None = None) -> list[type[BatchedPolicy]]:
    """The policy, or `instead` of it, and then the challenger if there is one."""
    classes = [instead or policy_class(learning.policy)]
    if learning.challenger == classes[0].name:
        raise SkipwiseError(f"--challenger must differ from --policy, which is also {learning.challenger!r}")
    return [*classes, policy_class(learning.challenger)] if learning.challenger else classes
