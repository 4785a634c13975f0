"""Arguments that cross into a kernel as one pointer.

At every call Numba inspects and wraps each array of its arguments, for about a microsecond apiece. One event's kernels
read over a hundred arrays, and few of those are ever replaced. So they are wrapped once, and held.
"""

from collections.abc import Callable
from operator import is_
from typing import Any, Generic, TypeVar

from numba import types
from numba.experimental import structref

from .compilation import kernel

T = TypeVar("T")


@structref.register
class _HeldType(types.StructRef):
    pass


class Held(structref.StructRefProxy, Generic[T]):
    """Only a `kernel` can read `value`: not Python, and not a `leaf`. Its arrays are the originals, not copies."""

    value: T
    _numba_type_ = structref.StructRefProxy._type  # pyright: ignore  # the slot itself, in place of a Python property


structref.define_proxy(Held, _HeldType, ["value"])


@kernel
def hold(value: T) -> Held[T]:
    return Held(value)  # pyright: ignore[reportCallIssue]


class Memo(Generic[T]):
    """Calls `make` again only when some argument is another object than it was the last time."""

    def __init__(self, make: Callable[..., T]) -> None:
        self._make = make
        self._last: tuple[tuple[Any, ...], T] | None = None

    def __call__(self, *arguments: Any) -> T:
        last = self._last
        if last is None or not all(map(is_, arguments, last[0])):
            last = self._last = arguments, self._make(*arguments)
        return last[1]


def holder() -> Memo[Held[Any]]:
    """Holds its arguments as a tuple."""
    return Memo(lambda *arguments: hold(arguments))
