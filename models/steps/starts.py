"""Relevance's part in `start` events.

A start stays out of the history until its outcome comes, so it changes nothing that is learnt. Meanwhile lists come
from a copy of the history to which its track has been played. If no outcome comes, the history gets a stop that
teaches nothing. An outcome that comes after all takes that stop's place.
"""

import numpy as np

from ..attention.curve import attention_of
from ..kernels import Rows, kernel
from ..kernels.held import Held
from ..listeners.history import CHOSEN, OURS, PLACEHOLDER
from ..listeners.pages import times_of
from ..listeners.playing import UNENDED
from ..listeners.session import Start
from ..listeners.store import SCRATCH, Histories, copy_to_scratch
from ..rows import POSITIVE, STOP, blank
from .late import REPLACES
from .processing import NOTHING_GIVEN
from .ranker import Ranker


def play_to_copy(ranker: Ranker, slot: int, playing: np.ndarray, given: np.ndarray = NOTHING_GIVEN) -> np.ndarray:
    """Copies a history to SCRATCH, and adds one listener's actions to that. The copy gets the last one's attention.
    Returns the row of the set that follows them."""
    _copy(ranker.histories.held, slot)
    positives, slots = blank(len(playing), POSITIVE), np.full(len(playing), SCRATCH, np.int32)
    built = ranker.record_live(playing.copy(), slots, given, positives)
    _attend(ranker.histories.held, positives, ranker.shared.curve, ranker.weighting)
    return built.rows[-1:]


def set_after_start(ranker: Ranker, slot: int, start: np.ndarray, playing: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The row of the set that answers a start. Nothing is `playing` if the start's outcome has overtaken it."""
    if len(playing):
        playing = playing.copy()
        playing["seed"], playing["catalogue_size"] = start["seed"], start["catalogue_size"]
        return play_to_copy(ranker, slot, playing, given)
    _copy(ranker.histories.held, slot)
    requests, environment = ranker.requests(start["listener"].tolist()), ranker.environment(start["at"].item())
    return ranker.ask(start, np.array([SCRATCH], np.int32), requests, given, environment)


def as_playing(ranker: Ranker, listener: int, slot: int) -> int:
    """The slot of the listener's history with what they are playing: their own if that is nothing, or else SCRATCH."""
    if not len(playing := ranker.playing.get(listener)):
        return slot
    playing["catalogue_size"] = len(ranker.shared.catalogue)
    play_to_copy(ranker, slot, playing)
    return SCRATCH


def is_recorded(entries: np.ndarray, start: Start, track: int) -> bool:
    """Whether a history has a late start's outcome, or the stop that a copy of it has left."""
    own = entries[entries["track"] == track]
    times, (earliest, latest) = times_of(own), start.window
    return bool(np.where(_unended(own), times == start.at, (earliest <= times) & (times <= latest)).any())


def may_replace(ranker: Ranker, actions: np.ndarray, slots: np.ndarray) -> bool:
    """Whether any of these late outcomes is of a track that its listener's history has as unended."""
    for slot in set(slots.tolist()):
        entries = ranker.histories.entries(slot)
        if (
            len(tracks := entries["track"][_unended(entries)])
            and np.isin(actions["track"][slots == slot], tracks).any()
        ):
            return True
    return False


def replace_stop(ranker: Ranker, actions: np.ndarray, slot: int, length_ms: int) -> None:
    """Turns the stop that stands for one late outcome, if there is one, into that outcome's placeholder."""
    [action], entries = actions, ranker.histories.entries(slot)
    places = np.flatnonzero(_unended(entries) & (entries["track"] == action["track"]))
    starts = zip(places.tolist(), times_of(entries[places]).tolist(), strict=True)
    at = int(action["at"])
    fitting = [(abs(at - then), then, place) for place, then in starts if Start(0, then, length_ms).fits(0, at)]
    if not fitting:
        return
    _, action["at"], place = min(fitting)
    entry, head = entries[place], ranker.histories.arrays.heads[slot]
    action["chosen"] |= entry["origin"] == CHOSEN
    action["ours"] |= entry["origin"] == OURS
    action["touched"] |= entry["touched"]
    action["late"], head["unsaved"] = REPLACES, min(head["unsaved"], entry["serial"])
    entry["track"], entry["kind"], entry["touched"] = PLACEHOLDER, action["kind"], action["touched"]
    action["lasts"] = entry["lasts"]  # the sessions that follow it were told apart by that


def _unended(entries: np.ndarray) -> np.ndarray:
    return (entries["kind"] == STOP) & (entries["share"] == UNENDED)


@kernel
def _copy(histories: Held[Histories], slot: int) -> None:
    copy_to_scratch(histories.value, slot, True)


@kernel
def _attend(histories: Held[Histories], positives: Rows, curve: np.ndarray, weighting: int) -> None:
    histories.value[0].heads[SCRATCH].attention = attention_of(positives[-1], curve, weighting)
