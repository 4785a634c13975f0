"""A streaming next-track recommender that knows when nobody is listening.

The names in `__all__` are the library (docs/library.md). Everything else in the package is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .schemas.errors import SkipwiseError
from .schemas.wire import Event, Listener, Mix, Pick, Recommendation, SimilarArtist, Track

if TYPE_CHECKING:
    from .evaluation.policy_check import check_policy
    from .library import Recommender
    from .models.policies.public import Policy

__all__ = [
    "Event",
    "Listener",
    "Mix",
    "Pick",
    "Policy",
    "Recommendation",
    "Recommender",
    "SimilarArtist",
    "SkipwiseError",
    "Track",
    "check_policy",
]


def __getattr__(name: str) -> Any:
    # The core takes a second to import, which commands such as `lag` should not wait for.
    lazy = {"Recommender": ".library", "Policy": ".models.policies.public", "check_policy": ".evaluation.policy_check"}
    if module := lazy.get(name):
        return getattr(importlib.import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
