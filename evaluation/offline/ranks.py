"""Which events are scored, and where each stood in the list that came before it."""

from typing import NamedTuple

import numpy as np

from .history import History
from .lists import Lists


class Span(NamedTuple):
    """Consecutive events of the history."""

    start: int
    stop: int

    def holds(self, events: np.ndarray) -> np.ndarray:
        return (events >= self.start) & (events < self.stop)


def targets_of(history: History, span: Span) -> np.ndarray:
    """The events to predict: those that are neither skips nor first in a session."""
    part = slice(*span)
    return span.start + np.flatnonzero(~history.skipped[part] & (history.previous[part] >= 0))


class Ranks:
    """Gathers one policy's lists as they come, and keeps only what the measures need."""

    def __init__(self, history: History, targets: np.ndarray) -> None:
        self._history = history
        self._place = np.full(len(history.at), -1, np.int32)
        self._place[history.previous[targets]] = np.arange(len(targets))
        self.ruled, self.free = np.zeros((2, len(targets)), np.uint8)  # from 1, or 0 if it was not in the list
        self.offered = np.zeros(len(history.names), bool)

    def add(self, lists: Lists) -> None:
        places = self._place[lists.events]
        scored = places >= 0
        truth = self._history.track[self._history.following[lists.events[scored]]]
        ruled = lists.ruled[scored]
        self.ruled[places[scored]] = rank_in(ruled, truth)
        self.free[places[scored]] = rank_in(lists.free[scored], truth)
        self.offered[ruled[ruled >= 0]] = True


def rank_in(lists: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    found = lists == tracks[:, None]
    return np.where(found.any(axis=1), found.argmax(axis=1) + 1, 0)


def reciprocal(ranks: np.ndarray) -> np.ndarray:
    return (ranks > 0) / np.maximum(ranks, 1)
