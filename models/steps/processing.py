"""Walks through actions in order: files each in its listener's memory, and lays out the candidates for the next."""

import numpy as np

from ..attention import weights
from ..candidates import features as f
from ..candidates.building import Environment, build_candidates, open_candidates
from ..candidates.retrieval import FOLLOWS, OWN_NEXT, SOURCES, own_cell
from ..candidates.sets import CandidateSets, Targets
from ..catalogue.statistics import artist_of
from ..kernels import Number, Record, Rows, kernel, leaf
from ..listeners.history import FULL, History, length, note
from ..listeners.store import HistoryArrays, HistoryLists, make_room
from ..rows import BEFORE, PLAY, SKIP

CONTRIBUTION_CAP = 2500  # events of one listener that may shape one model


@kernel
def process_events(
    actions: Rows,
    slots: np.ndarray,
    given: np.ndarray,
    arrays: HistoryArrays,
    lists: HistoryLists,
    environment: Environment,
    sets: CandidateSets,
    exclusions: np.ndarray,
    rows: np.ndarray,
    targets: Targets,
    positives: Rows,
    answers: Rows,
) -> None:
    """Fills the candidate set `rows[i]` for what follows action i, and puts its track into the set that came before.

    `targets.rows` comes in holding spare sets, for tracks that no set came before. `given` has no columns,
    or each action's candidates. `answers` get their attention and model.
    """
    for i in range(len(actions)):
        action, slot = actions[i], slots[i]
        make_room(arrays, lists, slot)
        history = History(arrays.heads[slot], lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        head = history.head
        head.profile = action.profile
        if action.opens:
            head.session += 1
            head.position = head.looping = 0
        if head.candidates >= 0 and not action.opens:
            targets.rows[i] = head.candidates
        else:
            open_candidates(history, environment, action, sets, targets.rows[i])
        row = targets.rows[i]
        column = targets.columns[i] = _column_of(history, environment, action.track, sets, row)
        targets.chosen[i] = not action.ours
        _record(history, environment, action, sets.features[row, :, column], column < sets.size[row], positives[i])
        answers[i].attention, answers[i].model = head.attention, environment.model
        head.candidates = rows[i]
        build_candidates(history, environment, action, given[i], sets, exclusions, rows[i])


@leaf
def _column_of(history: History, environment: Environment, track: int, sets: CandidateSets, row: int) -> int:
    size = sets.size[row]
    for column in range(size):
        if sets.tracks[row, column] == track:
            return column
    sets.tracks[row, size] = track
    for source in range(SOURCES):
        sets.features[row, source, size] = 0
    tracks, features = sets.tracks[row], sets.features[row]
    f.describe(history, environment.statistics, environment.table, sets.at[row], tracks, size, size + 1, features)
    return size


@leaf
def _record(
    history: History, environment: Environment, action: Record, target: np.ndarray, candidate: Number, out: Record
) -> None:
    """Appends the action to the listener's history, and writes its POSITIVE row."""
    head, entries, table = history.head, history.entries, environment.table
    place, cell = length(head), own_cell(history, action.track)
    if head.contribution_model != environment.latest:
        head.contribution_model, head.contribution = environment.latest, 0
    head.contribution += 1
    _report(history, table, action, target, out)
    out.fresh = cell.id == 0 or action.at - 1000 * np.int64(entries[cell.last].seconds) > environment.period
    out.influence = head.contribution <= CONTRIBUTION_CAP
    attention = weights.guess_attention(action, environment.weighting)
    heard = weights.heard(action.kind, attention, 0.8, environment.weighting)
    f.observe(head, action, target, candidate, heard, attention == 1, environment.statistics.embedding[action.track])
    # A repeat that we offered shows no wish to loop, and would keep the rule against repeats off for good.
    head.looping = cell.id != 0 and entries[cell.last].session == head.session and not action.ours
    entry = entries[place]
    entry.track, entry.seconds = action.track, action.at // 1000
    entry.artist = artist_of(table[action.track], environment.statistics.totals[action.track])
    entry.session, entry.kind, entry.heard, entry.attention, entry.weight = (
        head.session,
        action.kind,
        FULL * heard,
        0,
        0,
    )
    note(history, place)
    if action.kind == SKIP or action.present or action.opens:
        head.attention, head.attention_serial = 1.0, head.count - (action.kind != SKIP)
    head.unsaved = min(head.unsaved, head.count)
    head.count += 1
    head.position += 1
    head.at = max(head.at, action.at)
    head.streak = 0 if action.kind == SKIP else action.streak + (action.kind == PLAY)


@leaf
def _report(history: History, table: Rows, action: Record, target: np.ndarray, out: Record) -> None:
    head, entries = history.head, history.entries
    place, cell = length(head), own_cell(history, action.track)
    out.listener, out.offset, out.at, out.profile, out.streak = (
        action.listener,
        action.offset,
        action.at,
        head.profile,
        action.streak,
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
        out.inputs[i] = target[_TRACK_INPUTS[i]]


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
