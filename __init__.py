"""A streaming next-track recommender that knows when nobody is listening.

The names in `__all__` are the library (docs/library.md). Everything else in the package is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .schemas.errors import SkipwiseError
from .schemas.wire import Event, Listener, Pick, Recommendation, Track

if TYPE_CHECKING:
    from .library import Recommender

__all__ = ["Event", "Listener", "Pick", "Recommendation", "Recommender", "SkipwiseError", "Track"]


def __getattr__(name: str) -> Any:
    # The core takes a second to import, which commands such as `lag` should not wait for.
    if name == "Recommender":
        return importlib.import_module(".library", __name__).Recommender
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
