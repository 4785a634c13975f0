"""What a loop has made of some events."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...schemas.wire import Event, Recommendation
from ..ranking.answers import Answers, answer_dtype


class Fed:
    """One row for each event fed. An event with no answer (a like, a touch, a repeat) has -1 and NaN.

    `attention` and `relevance` are of the event's own track, and were predicted without its type.
    """

    def __init__(self, events: Sequence[Event], tracks: int) -> None:
        self.events = events
        self._tracks = tracks
        self._parts: list[tuple[list[int], Answers, np.ndarray]] = []

    def add(self, places: list[int], answers: Answers, rewards: np.ndarray) -> None:
        """The answers of the events at these places, and the REWARD rows of those that are not starts."""
        self._parts.append((places, answers, rewards))

    @cached_property
    def rows(self) -> np.ndarray:
        """See Answers."""
        rows = np.zeros(len(self.events), answer_dtype(self._tracks))
        rows["tracks"], rows["unfiltered"], rows["relevance"] = -1, -1, np.nan
        as_bytes = rows.view(f"V{rows.itemsize}")
        for places, answers, _ in self._parts:
            as_bytes[places] = answers.rows.view(as_bytes.dtype)
        return rows

    @property
    def tracks(self) -> np.ndarray:
        return self.rows["tracks"]

    @property
    def unfiltered(self) -> np.ndarray:
        return self.rows["unfiltered"]

    @property
    def relevance(self) -> np.ndarray:
        return self.rows["relevance"]

    @cached_property
    def attention(self) -> np.ndarray:
        return self._of_rewards("attention")

    @cached_property
    def weight(self) -> np.ndarray:
        return self._of_rewards("weight")

    @property
    def answered(self) -> np.ndarray:
        return ~np.isnan(self.relevance)

    def recommendations(self) -> list[Recommendation]:
        made: dict[int, Recommendation] = {}
        for places, answers, _ in self._parts:
            made.update(zip(places, answers.recommendations(), strict=True))
        return [made[place] for place in sorted(made)]

    def _of_rewards(self, name: str) -> np.ndarray:
        values = np.full(len(self.events), np.nan, np.float32)
        for places, _, rewards in self._parts:
            values[[place for place in places if self.events[place].type != "start"]] = rewards[name]
        return values
