"""Policies: each scores candidates and learns from rewards."""

import importlib
import os
import sys
from operator import attrgetter

from ...schemas.errors import SkipwiseError
from ...schemas.settings import Learning
from .base import BatchedPolicy
from .variants import check_variant, variant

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
    """A built-in policy, or `package.module:Class`. That is imported, so the name must come from the operator.

    Either may be followed by `+setting=value`.
    """
    if "+" in name:
        return variant(policy_class(name.partition("+")[0]), name)
    if name in POLICIES:
        module, kind = POLICIES[name]
        return getattr(importlib.import_module(f".{module}", __name__), kind)
    module, _, kind = name.partition(":")
    if not kind:
        raise SkipwiseError(
            f"there is no policy {name!r}; choose from {', '.join(POLICIES)}, or name package.module:Class"
        )
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = attrgetter(kind)(importlib.import_module(module))
    except Exception as error:
        raise SkipwiseError(f"cannot import the policy {name}: {type(error).__name__}: {error}") from error
    return importlib.import_module(".outside", __name__).adapted(found, name)


def policy_classes(
    learning: Learning, policy: type[BatchedPolicy] | None = None, challenger: type[BatchedPolicy] | None = None
) -> list[type[BatchedPolicy]]:
    """The policy, and then the challenger if there is one. A class that is given replaces the one that is named."""
    first = policy or policy_class(learning.policy)
    if learning.challenger == first.name:
        raise SkipwiseError(
            f"--challenger must differ from --policy, which is also {learning.challenger!r}; "
            "to try other settings, add them to its name, as in skipwise+weighting=none"
        )
    classes = [first, challenger or policy_class(learning.challenger)] if learning.challenger else [first]
    for kind in classes:
        check_variant(kind, learning)
    return classes
