"""Work that can pause: a generator that yields wherever something else may run, and returns its result."""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

Pausing = Generator[None, None, T]


def at_once(work: Pausing[T]) -> T:
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value
