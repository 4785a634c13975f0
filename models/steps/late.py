"""Late events: each is recorded at its place in the history, against what came before it there.

Their entries are put in as placeholders, and the history is wound back to its start. `record_late` then goes
through it once, and records each event as it comes to it. At the end the live session is put back as it was.
"""

import numpy as np

from ..attention import weights
from ..attention.curve import attention_of
from ..candidates.context import observe
from ..candidates.features import FEATURES, pickiness
from ..catalogue.statistics import EMBEDDING, TrackStatistics
from ..kernels import Record, Rows, inlined, kernel, leaf
from ..listeners.history import (
    CAPACITY,
    FULL,
    PLACEHOLDER,
    History,
    advance,
    emptied,
    idleness,
    length,
    number_sessions,
    time_of,
)
from ..listeners.store import HistoryArrays, HistoryLists, HistoryStore, keep, make_room
from ..rows import ACTION, LONGEST, PLAY, POSITIVE, SKIP, STOP
from .recording import SURE_SPAN

REPLACES = 2  # an action's `late`, if its placeholder is in the history already
LASTING_SPAN = 1000  # entries; older ones have all but faded from the listener's lasting averages


def fit(histories: HistoryStore, slots: np.ndarray) -> bool:
    """Whether late events for these slots can be recorded together. A full history drops entries between two."""
    heads = histories.arrays.heads
    return len(slots) == 1 or (heads["count"][slots] - heads["first"][slots]).max() + len(slots) <= CAPACITY


@kernel
def rewind(
    actions: Rows, slots: np.ndarray, arrays: HistoryArrays, lists: HistoryLists, curve: np.ndarray, weighting: int
) -> np.ndarray:
    """The actions are sorted by slot and time. Returns the heads to resume with, each at its slot's first action."""
    live, start = np.zeros(len(slots), arrays.heads.dtype), 0
    for stop in range(1, len(slots) + 1):
        if stop < len(slots) and slots[stop] == slots[start]:
            continue
        slot, own = slots[start], actions[start:stop]
        head, new = arrays.heads[slot], own[:0] if own[0].late == REPLACES else own
        if length(head) == CAPACITY and len(new):
            make_room(arrays, lists, slot)
        entries, index = emptied(head, arrays.favourites[slot], len(own))
        _merge(head, lists.entries[slot], new, entries)
        keep(arrays, lists, slot, entries, index)
        number_sessions(head, entries)
        _follow_streaks(head, entries, own, curve, weighting, np.zeros(1, POSITIVE))
        live[start] = head
        head.count, head.session, head.position, head.looping = head.first, entries[0].session - 1, 0, 0
        start = stop
    return live


@leaf
def _merge(head: Record, entries: Rows, actions: Rows, out: Rows) -> None:
    """Writes the entries and a placeholder for each action, in the order of time and then of arrival."""
    old, taken = length(head), 0
    for i in range(len(actions)):
        action = actions[i]
        while taken < old and time_of(entries[taken]) <= action.at:
            out[taken + i] = entries[taken]
            taken += 1
        entry = out[taken + i]
        entry.track, entry.serial, entry.kind = PLACEHOLDER, head.count + i, action.kind
        entry.seconds, entry.millis = action.at // 1000, action.at % 1000
        entry.lasts, entry.touched = action.lasts, action.touched
    for place in range(taken, old):
        out[place + len(actions)] = entries[place]
    head.unsaved = min(head.unsaved, head.count)
    head.count += len(actions)


@kernel
def _follow_streaks(head: Record, entries: Rows, actions: Rows, curve: np.ndarray, weighting: int, work: Rows) -> None:
    """Tells each action how its session stood, and weighs anew the later tracks whose play streak it changes."""
    row, done = work[0], 0
    row.skip_rate, row.pickiness = head.skip_rate, pickiness(head, SURE_SPAN)
    joined = skipped = False
    for place in range(length(head)):
        entry = entries[place]
        row.opens = place == 0 or entry.session != entries[place - 1].session
        if row.opens:
            joined = skipped = False
        if row.opens or entry.touched:
            row.streak = 0
        row.present, row.serial = entry.touched or skipped, entry.serial
        if entry.track == PLACEHOLDER:
            action = actions[done]
            action.opens, action.present, action.streak = row.opens, row.present, row.streak
            joined, done = True, done + 1
        elif joined and entry.idle != idleness(row):
            _reweigh(entry, attention_of(row, curve, weighting), weighting)
            entry.idle, entry.unsaved, head.unsaved = idleness(row), True, min(head.unsaved, entry.serial)
        skipped, row.silence = entry.kind == SKIP, LONGEST if entry.kind == STOP else 0
        row.streak = 0 if skipped else row.streak + (entry.kind == PLAY)
    if joined:  # the live session
        head.streak = row.streak


@inlined
def _reweigh(entry: Record, attention: float, weighting: int) -> None:
    liked = weights.weight(attention, weights.USUAL)
    entry.attention, entry.weight = round(FULL * attention), max(round(FULL * liked), 1)
    entry.heard = round(FULL * weights.heard(entry.kind, attention, liked, weighting))


@kernel
def resume(
    live: Rows,
    slots: np.ndarray,
    arrays: HistoryArrays,
    lists: HistoryLists,
    statistics: TrackStatistics,
    weighting: int,
) -> None:
    for i, slot in enumerate(slots):
        if i and slot == slots[i - 1]:
            continue
        head, kept = arrays.heads[slot], live[i]
        history = History(head, lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        advance(history, length(kept))
        _average_anew(history, statistics, weighting, np.zeros(1, ACTION))
        kept.cells, kept.contribution, kept.contribution_model = head.cells, head.contribution, head.contribution_model
        kept.skip_rate = head.skip_rate
        for column in range(2):
            kept.verdicts[1, column], kept.verdicts[3, column] = head.verdicts[1, column], head.verdicts[3, column]
        for column in range(EMBEDDING):
            kept.tastes[1, column] = head.tastes[1, column]
        arrays.heads[slot] = kept


@kernel
def _average_anew(history: History, statistics: TrackStatistics, weighting: int, work: Rows) -> None:
    """Takes the listener's running averages over the end of their history, as if it had arrived in order."""
    head, count = history.head, length(history.head)
    action, features = work[0], np.zeros(FEATURES, np.float32)
    head.verdicts[:] = 0
    head.tastes[:] = 0
    head.skip_rate = head.count = 0
    for entry in history.entries[max(count - LASTING_SPAN, 0) : count]:
        action.kind, action.share = entry.kind, entry.share
        action.present, action.streak = entry.idle == 0, max(np.int64(entry.idle) - 1, 0)
        attention = weights.guess_attention(action, weighting)
        heard = weights.heard(entry.kind, attention, weights.USUAL, weighting)
        observe(head, action, features, False, heard, attention == 1, statistics.embedding[entry.track])
        head.count += 1
