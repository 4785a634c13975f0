"""Recommendations that were really served, joined to the log of what the listeners did next."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from ...schemas.errors import SkipwiseError
from ...schemas.wire import Recommendation
from ...streams.logs import Log
from ...streams.logs.files import LogError, naming_damage, open_files
from ...streams.logs.text import blocks, line_fault, pieces
from .history import History
from .lists import Lists
from .off_policy import estimate
from .ranks import Span
from .results import Estimates

Served = dict[tuple[str, str], Recommendation]  # by listener and event


@dataclass(frozen=True)
class Logged:
    """One row for each list, in the order of the events that they answer."""

    events: np.ndarray
    tracks: np.ndarray  # -1 for no track, and below that for one that the log never names
    scores: np.ndarray
    probability: np.ndarray
    reward: np.ndarray  # its first track came next, and was played to the end
    unmatched: int


def read_served(path: Path, encoding: str) -> Served:
    """Reads JSON lines as `skipwise tail --json` prints them. A list that was delivered twice counts once."""
    served: Served = {}
    for file in open_files(path):
        with naming_damage(file.name):
            for first, lines in blocks(pieces(file, encoding)):
                for number, line in enumerate(lines, first):
                    if line.strip():
                        found = _parse(line, encoding, f"{file.name}, line {number}")
                        served.setdefault((found.listener, found.after), found)
    return served


def _parse(line: str, encoding: str, place: str) -> Recommendation:
    if fault := line_fault(line, encoding):
        raise LogError(place, fault)
    try:
        found = msgspec.json.decode(line, type=Recommendation)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise LogError(place, f"{error}; --logged takes the output of `skipwise tail --json`") from None
    if not 1e-9 <= found.probability <= 1 + 1e-6:
        raise LogError(place, f"`probability` is {found.probability}; it must be above 0, and at most 1")
    return found


def join(served: Served, log: Log, history: History, span: Span) -> Logged:
    """A list's outcome is the first event that names it, or else the next of the session."""
    number = np.full(log.events.height, -1)
    number[history.row] = np.arange(len(history.row))
    lists: dict[int, Recommendation] = {}
    naming: dict[str, int] = {}
    for place, event in zip(number.tolist(), (e for batch in log.batches(4096) for e in batch), strict=True):
        if place >= 0 and (found := served.get((event.listener, event.id))):
            lists[place] = found
        if place >= 0 and event.recommendation:
            naming.setdefault(event.recommendation, place)
    unmatched = len(served) - len(lists)
    lists = {place: found for place, found in lists.items() if span.start <= place < span.stop and found.tracks}
    if not lists:
        raise SkipwiseError("no list in --logged answers a scored event; give the log whose events they answer")

    rows = {name: row for row, name in enumerate(history.names)}
    tracks = np.full((len(lists), max(len(found.tracks) for found in lists.values())), -1, np.int32)
    scores = np.zeros(tracks.shape, np.float32)
    for row, found in enumerate(lists.values()):
        tracks[row, : len(found.tracks)] = [rows.get(pick.track, -2) for pick in found.tracks]
        scores[row, : len(found.tracks)] = [pick.score for pick in found.tracks]
    outcome = np.array([naming.get(found.id, history.following[place]) for place, found in lists.items()])
    reward = (outcome >= 0) & history.played[outcome] & (history.track[outcome] == tracks[:, 0])
    probability = np.array([found.probability for found in lists.values()])
    return Logged(np.array(list(lists)), tracks, scores, probability, reward.astype(float), unmatched)


class Choices:
    """Which track of each logged list another policy would have put first.

    Only those tracks ever had a chance, so only a choice among them can be estimated: the one highest in the
    policy's own list or, if it lists none of them, the one with the best logged score.
    """

    def __init__(self, logged: Logged) -> None:
        self._logged = logged
        self._best = np.where(logged.tracks == -1, -np.inf, logged.scores).argmax(axis=1)
        self.columns = self._best.copy()

    def add(self, lists: Lists) -> None:
        rows = np.searchsorted(self._logged.events, lists.events).clip(max=len(self.columns) - 1)
        known = self._logged.events[rows] == lists.events
        rows, own = rows[known], lists.ruled[known]
        for tracks in own.T[::-1]:
            found = (self._logged.tracks[rows] == tracks[:, None]) & (tracks[:, None] >= 0)
            self.columns[rows] = np.where(found.any(axis=1), found.argmax(axis=1), self.columns[rows])

    def estimates(self, history: History) -> Estimates:
        logged = self._logged
        features = np.column_stack(
            [logged.scores[np.arange(len(self.columns)), self.columns], self.columns == self._best]
        )
        return estimate(self.columns == 0, logged.probability, logged.reward, features, history.listener[logged.events])
