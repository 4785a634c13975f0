"""Records an event in its listener's history, and reports it to the attention step."""

import numpy as np

from ..attention import weights
from ..candidates import features as f
from ..candidates.context import observe
from ..candidates.environment import Environment
from ..candidates.evidence import FOLLOWS, OWN_NEXT
from ..catalogue.statistics import artist_of
from ..kernels import Number, Record, Rows, inlined, leaf
from ..listeners.history import CHOSEN, FULL, OURS, OWN, History, idleness, length, note, own_cell, rejected
from ..rows import BEFORE, LONGEST, PLAY, SKIP, STOP

# Past so many events of one listener for one model, only those that look like a person's history teach anything.
CONTRIBUTION_CAP = 2500
FLOOD_SECONDS = 24 * 3600  # so many tracks within this time is one every 35 seconds, day and night
FLOOD_REPEATS = 1000  # of one track; a flood of one pair reaches that within the cap, and so gains nothing past it
SURE_SPAN = 3  # of a head's `verdicts`: the lasting one of sure events
REPEAT_SECONDS, REPEAT_FADE = 36 * 3600, 0.998  # a track of another session within this time is "of the day before"


@leaf
def record(
    history: History,
    environment: Environment,
    action: Record,
    target: np.ndarray,
    candidate: Number,
    alone: Number,
    out: Record,
) -> None:
    """Appends the action to the listener's history, and writes its POSITIVE row.

    `target` is its track's features, as a `candidate` or not. The contribution cap protects other listeners, so it
    does not hold for one who is `alone`.
    """
    head, entries, table = history.head, history.entries, environment.table
    place, cell = length(head), own_cell(history, action.track)
    if head.contribution_model != environment.latest:
        head.contribution_model, head.contribution = environment.latest, 0
    head.contribution += 1
    entry = entries[place]
    if not action.late:  # a late event's placeholder has its number
        entry.serial = head.count
    _report(history, table, action, target, out)
    out.fresh = cell.id == 0 or action.at - 1000 * np.int64(entries[cell.last].seconds) > environment.period
    out.influence = alone or head.contribution <= CONTRIBUTION_CAP or _is_plausible(entries, place, cell, action.at)
    attention = weights.guess_attention(action, environment.weighting)
    heard = weights.heard(action.kind, attention, weights.USUAL, environment.weighting)
    observe(head, action, target, candidate, heard, attention == 1, environment.statistics.embedding[action.track])
    # A repeat that we offered shows no wish to loop, and would keep the rule against repeats off for good.
    head.looping = cell.id != 0 and entries[cell.last].session == head.session and not action.ours
    if not action.ours:
        _count_repeat(head, entries, cell, action.at)
    entry.origin, entry.share = CHOSEN if action.chosen else OURS if action.ours else OWN, action.share
    entry.track, entry.seconds, entry.millis = action.track, action.at // 1000, action.at % 1000
    entry.lasts, entry.touched, entry.idle, entry.unsaved = action.lasts, action.touched, idleness(action), True
    entry.artist = artist_of(table[action.track], environment.statistics.totals[action.track])
    entry.session, entry.kind, entry.heard, entry.attention, entry.weight = (
        head.session,
        action.kind,
        FULL * heard,
        0,
        0,
    )
    note(history, place)
    head.unsaved = min(head.unsaved, head.count)
    head.count += 1
    head.position += 1
    head.at, head.lasts = max(head.at, action.at), action.lasts
    head.streak = 0 if action.kind == SKIP else action.streak + (action.kind == PLAY)


@inlined
def _is_plausible(entries: Rows, place: int, cell: Record, at: int) -> Number:
    """Whether the track follows a long history, at a pace and with a variety that a person could keep up."""
    since = at // 1000 - np.int64(entries[max(place - CONTRIBUTION_CAP, 0)].seconds)
    return place >= CONTRIBUTION_CAP and since > FLOOD_SECONDS and cell.events < FLOOD_REPEATS


@inlined
def _count_repeat(head: Record, entries: Rows, cell: Record, at: int) -> None:
    last = entries[max(cell.last, 0)]
    repeat = cell.id != 0 and last.session != head.session and at / 1000 - last.seconds < REPEAT_SECONDS
    head.repeats[0], head.repeats[1] = REPEAT_FADE * head.repeats[0] + repeat, REPEAT_FADE * head.repeats[1] + 1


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
    out.track, out.serial, out.skip_rate = table[action.track].key, entries[place].serial, head.skip_rate
    for back in range(min(BEFORE, head.position)):
        out.before[back] = table[entries[place - 1 - back].track].key
    out.finished, out.late = action.kind == SKIP and not rejected(action), action.late
    out.chosen, out.pickiness = action.chosen, f.pickiness(head, SURE_SPAN)
    out.silence = LONGEST if head.position and entries[place - 1].kind == STOP else action.silence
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
