"""Recommendations that were really served, joined to the log of what the listeners did next."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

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

Key = tuple[str, str]  # a listener, and the id of a list or of an event
Served = dict[Key, Recommendation]

HOW_TO_GET = (
    "lists from POST .../next are printed by `skipwise tail --served --json`, and those from GET are kept nowhere"
)


@dataclass(frozen=True)
class Logged:
    """One row for each list with an outcome."""

    events: np.ndarray  # the event that it follows, or -1 if it opens a session
    outcomes: np.ndarray  # the event that shows what became of it or, if the session ended, the one before
    tracks: np.ndarray  # -1 for no track, and below that for one that the log never names
    scores: np.ndarray
    probability: np.ndarray
    reward: np.ndarray  # its first track came next, and was played to the end
    unmatched: int  # lists that answer no event, and that no event names
    unplayed: int  # lists that answer an event, where the player took another
    missing: int  # lists that events name, and that were not given


class _Use(NamedTuple):
    served: Recommendation
    event: int
    outcome: int


def read_served(paths: Iterable[Path], encoding: str) -> Served:
    """Reads JSON lines as `skipwise tail --json` prints them. A list that was delivered twice counts once."""
    served: Served = {}
    for file in (file for path in paths for file in open_files(path)):
        with naming_damage(file.name):
            for first, lines in blocks(pieces(file, encoding)):
                for number, line in enumerate(lines, first):
                    if line.strip():
                        found = _parse(line, encoding, f"{file.name}, line {number}")
                        served.setdefault((found.listener, found.id), found)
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
    """A list's outcome is the first event that names it.

    A list that answers an event, and that nothing names, is judged by the next event of the session, unless the
    player was following other lists: that event names one, or the session names one that answers no event here.
    """
    answered, naming, names_one = _references(served, log, history)
    elsewhere = np.zeros(int(history.session.max()) + 1, bool)
    for key, events in naming.items():
        elsewhere[history.session[events]] |= key not in answered
    uses, judged, unplayed = [], set(), 0
    for key, event in answered.items():
        following = int(history.following[event])
        if key in naming:
            continue
        if elsewhere[history.session[event]] or (following >= 0 and names_one[following]) or event in judged:
            unplayed += bool(span.holds(np.array(event)))
        else:
            uses.append(_Use(served[key], event, following))
            judged.add(event)
    for key, (outcome, *_) in naming.items():
        if key in served:
            uses.append(_Use(served[key], answered.get(key, int(history.previous[outcome])), outcome))
    uses = [use for use in uses if use.served.tracks and (use.outcome if use.event < 0 else use.event) >= span.start]
    missing = sum(key not in served and events[-1] >= span.start for key, events in naming.items())
    if not uses and missing:
        raise SkipwiseError(f"the events name {missing:,} lists, and --logged holds none of them: {HOW_TO_GET}")
    if not uses:
        raise SkipwiseError(
            "no list in --logged answers a scored event, or is named by one; give the log of their time"
        )
    return _columns(uses, history, len(served.keys() - answered.keys() - naming.keys()), unplayed, missing)


def _references(served: Served, log: Log, history: History) -> tuple[dict[Key, int], dict[Key, list[int]], np.ndarray]:
    """By list: the event that it answers, and the events that name it. By event: whether it names a list."""
    after: dict[Key, list[Key]] = {}
    for key, found in served.items():
        after.setdefault((found.listener, found.after), []).append(key)
    number = np.full(log.events.height, -1)
    number[history.row] = np.arange(len(history.row))
    answered, naming, names_one = {}, {}, np.zeros(len(history.row), bool)
    for place, event in zip(number.tolist(), (e for batch in log.batches(4096) for e in batch), strict=True):
        if place >= 0:
            answered.update(dict.fromkeys(after.get((event.listener, event.id), ()), place))
        if place >= 0 and event.recommendation:
            naming.setdefault((event.listener, event.recommendation), []).append(place)
            names_one[place] = True
    return answered, naming, names_one


def _columns(uses: list[_Use], history: History, unmatched: int, unplayed: int, missing: int) -> Logged:
    # Of two lists after one event, the one that was played sooner comes last, and is held against the next target.
    uses.sort(key=lambda use: (use.event, -use.outcome))
    rows = {name: row for row, name in enumerate(history.names)}
    tracks = np.full((len(uses), max(len(use.served.tracks) for use in uses)), -1, np.int32)
    scores = np.zeros(tracks.shape, np.float32)
    for row, picks in enumerate(use.served.tracks for use in uses):
        tracks[row, : len(picks)] = [rows.get(pick.track, -2) for pick in picks]
        scores[row, : len(picks)] = [pick.score for pick in picks]
    events, outcomes = np.array([use[1:] for use in uses]).T
    reward = (outcomes >= 0) & history.played[outcomes] & (history.track[outcomes] == tracks[:, 0])
    probability = np.array([use.served.probability for use in uses])
    outcomes = np.where(outcomes >= 0, outcomes, events)
    return Logged(events, outcomes, tracks, scores, probability, reward.astype(float), unmatched, unplayed, missing)


class Choices:
    """Which track of each logged list another policy would have put first, after the same event.

    Only those tracks ever had a chance, so only a choice among them can be estimated: the one highest in the
    policy's own list or, if it lists none of them, the one with the best logged score.
    """

    def __init__(self, logged: Logged) -> None:
        self._logged = logged
        self._best = np.where(logged.tracks == -1, -np.inf, logged.scores).argmax(axis=1)
        self._columns = self._best.copy()

    def add(self, lists: Lists) -> None:
        if not len(lists.events):
            return
        events = self._logged.events
        rows = np.arange(events.searchsorted(lists.events[0]), events.searchsorted(lists.events[-1], "right"))
        rows = rows[np.isin(events[rows], lists.events)]
        for tracks in lists.ruled[lists.events.searchsorted(events[rows])].T[::-1]:
            found = (self._logged.tracks[rows] == tracks[:, None]) & (tracks[:, None] >= 0)
            self._columns[rows] = np.where(found.any(axis=1), found.argmax(axis=1), self._columns[rows])

    def estimates(self, units: np.ndarray) -> Estimates:
        """`units` holds each event's listener or session. No policy has an answer before a session opens."""
        logged, rows = self._logged, np.flatnonzero(self._logged.events >= 0)
        columns = self._columns[rows]
        features = np.column_stack([logged.scores[rows, columns], columns == self._best[rows]])
        return estimate(
            columns == 0, logged.probability[rows], logged.reward[rows], features, units[logged.events[rows]]
        )
