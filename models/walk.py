"""Walks through actions in order: files each in its listener's memory, and lays out the candidates for the next."""

import numpy as np

from . import features as f
from . import weights
from .compiled import Number, Record, Rows, kernel, leaf
from .history import FULL, Memory, length, note
from .memories import Shelves, Stacks, make_room
from .policies.base import Slates, Subjects
from .retrieval import (
    FOLLOWS,
    OWN_NEXT,
    SOURCES,
    own_cell,
)
from .rows import BEFORE, PLAY, SKIP
from .slates import Setting, lay_out, open_slate
from .statistics import artist_of

SAY = 2500  # events of one listener that may shape one model


@kernel
def walk(
    actions: Rows,
    slots: np.ndarray,
    given: np.ndarray,
    shelves: Shelves,
    stacks: Stacks,
    setting: Setting,
    slates: Slates,
    bars: np.ndarray,
    rows: np.ndarray,
    subjects: Subjects,
    positives: Rows,
    answers: Rows,
) -> None:
    """Fills the slate `rows[i]` for what follows action i, and puts its track into the slate that came before.

    `subjects.rows` comes in holding spare slates, for tracks that no slate came before. `given` has no columns,
    or each action's candidates. `answers` get their attention and model.
    """
    for i in range(len(actions)):
        action, slot = actions[i], slots[i]
        make_room(shelves, stacks, slot)
        memory = Memory(shelves.heads[slot], stacks.entries[slot], stacks.indexes[slot], shelves.favourites[slot])
        head = memory.head
        head.profile = action.profile
        if action.opens:
            head.session += 1
            head.position = head.looping = 0
        if head.slate >= 0 and not action.opens:
            subjects.rows[i] = head.slate
        else:
            open_slate(memory, setting, action, slates, subjects.rows[i])
        row = subjects.rows[i]
        seat = subjects.seats[i] = _seat_of(memory, setting, action.track, slates, row)
        subjects.chosen[i] = not action.ours
        _file(memory, setting, action, slates.features[row, :, seat], seat < slates.size[row], positives[i])
        answers[i].attention, answers[i].model = head.attention, setting.model
        head.slate = rows[i]
        lay_out(memory, setting, action, given[i], slates, bars, rows[i])


@leaf
def _seat_of(memory: Memory, setting: Setting, track: int, slates: Slates, row: int) -> int:
    size = slates.size[row]
    for seat in range(size):
        if slates.tracks[row, seat] == track:
            return seat
    slates.tracks[row, size] = track
    for source in range(SOURCES):
        slates.features[row, source, size] = 0
    tracks, features = slates.tracks[row], slates.features[row]
    f.describe(memory, setting.known, setting.table, slates.at[row], tracks, size, size + 1, features)
    return size


@leaf
def _file(
    memory: Memory, setting: Setting, action: Record, subject: np.ndarray, candidate: Number, out: Record
) -> None:
    """Appends the action to the listener's history, and writes its POSITIVE row."""
    head, entries, table = memory.head, memory.entries, setting.table
    place, cell = length(head), own_cell(memory, action.track)
    if head.say_model != setting.latest:
        head.say_model, head.say = setting.latest, 0
    head.say += 1
    _report(memory, table, action, subject, out)
    out.fresh = cell.id == 0 or action.at - 1000 * np.int64(entries[cell.last].seconds) > setting.period
    out.influence = head.say <= SAY
    attention = weights.guess_attention(action, setting.weighting)
    heard = weights.heard(action.kind, attention, 0.8, setting.weighting)
    f.observe(head, action, subject, candidate, heard, attention == 1, setting.known.embedding[action.track])
    # A repeat that we offered shows no wish to loop, and would keep the rule against repeats off for good.
    head.looping = cell.id != 0 and entries[cell.last].session == head.session and not action.ours
    entry = entries[place]
    entry.track, entry.seconds = action.track, action.at // 1000
    entry.artist = artist_of(table[action.track], setting.known.totals[action.track])
    entry.session, entry.kind, entry.heard, entry.attention, entry.weight = (
        head.session,
        action.kind,
        FULL * heard,
        0,
        0,
    )
    note(memory, place)
    if action.kind == SKIP or action.present or action.opens:
        head.attention, head.attention_serial = 1.0, head.count - (action.kind != SKIP)
    head.unsaved = min(head.unsaved, head.count)
    head.count += 1
    head.position += 1
    head.at = max(head.at, action.at)
    head.run = 0 if action.kind == SKIP else action.run + (action.kind == PLAY)


@leaf
def _report(memory: Memory, table: Rows, action: Record, subject: np.ndarray, out: Record) -> None:
    head, entries = memory.head, memory.entries
    place, cell = length(head), own_cell(memory, action.track)
    out.listener, out.offset, out.at, out.profile, out.run = (
        action.listener,
        action.offset,
        action.at,
        head.profile,
        action.run,
    )
    out.kind, out.opens, out.present, out.ours = action.kind, action.opens, action.present, action.ours
    out.track, out.serial, out.skip_rate = table[action.track].key, head.count, head.skip_rate
    for back in range(min(BEFORE, head.position)):
        out.before[back] = table[entries[place - 1 - back].track].key
    out.familiarity = min(cell.events, 65535)
    earlier = cell.last if cell.id and head.position else -1
    looked = alike = 0
    while earlier >= 1 and looked < 12:
        looked, alike = looked + 1, alike + (entries[earlier - 1].track == entries[place - 1].track)
        earlier = entries[earlier].earlier
    out.habit = alike * np.int64(out.familiarity) // max(looked, 1)
    for i in range(len(_TRACK_INPUTS)):
        out.inputs[i] = subject[_TRACK_INPUTS[i]]


_TRACK_INPUTS = np.array(
    [
        OWN_NEXT,
        FOLLOWS,
        f.NEW,
        f.OWN_EVENTS,
        f.OWN_SKIPS,
        f.OWN_SKIPPED_LAST,
        f.IN_SESSION,
        f.SAME_ARTIST,
        f.ARTIST_SKIPS,
        f.SKIPS,
    ]
)
