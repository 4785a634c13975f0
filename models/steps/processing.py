"""The three ways through a chunk of actions: live events, late events, and questions."""

from typing import NamedTuple

import numpy as np

from ..candidates.buffers import Buffers, borrow, free_spent, is_full, spend
from ..candidates.building import build_candidates, column_of, open_candidates
from ..candidates.environment import Environment
from ..candidates.request import Request, unpack_request
from ..kernels import Number, Record, Rows, inlined, kernel, leaf, meanwhile
from ..kernels.held import Held
from ..listeners.history import History, advance
from ..listeners.store import SCRATCH, Histories, make_room
from .recording import record

LIVE, LATE, ASKED = range(3)
NOTHING_GIVEN = np.zeros((1, 0), np.int32)


class Chunk(NamedTuple):
    actions: Rows
    slots: np.ndarray  # of each action's history
    requests: np.ndarray  # these two are from `join_requests`
    starts: np.ndarray
    given: np.ndarray  # NOTHING_GIVEN, or each action's candidates
    alone: int  # so many of the first actions are of the partition's only listener


@meanwhile(f"{__package__}.warm_up", "--beside")
@kernel
def process(
    way: int, chunk: Chunk, histories: Held[Histories], environment: Held[Environment], held: Held[Buffers], out: Rows
) -> None:
    """They share one entry point, since each entry point would compile `build_candidates` anew, for up to a minute."""
    if way == LIVE:
        record_live(chunk, histories, environment, held, out)
    elif way == LATE:
        record_late(chunk, histories, environment, held, out)
    else:
        build_asked(chunk, histories, environment, held)


@kernel
def record_live(
    chunk: Chunk, histories: Held[Histories], environment: Held[Environment], held: Held[Buffers], positives: Rows
) -> None:
    """Records each event against the set that came before it, and builds the next. It borrows two buffers at most."""
    (arrays, lists), buffers = histories.value, held.value
    for i in range(len(chunk.actions)):
        action, slot, request = chunk.actions[i], chunk.slots[i], unpack_request(chunk.requests, chunk.starts, i)
        make_room(arrays, lists, slot)
        history = History(arrays.heads[slot], lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        given = chunk.given[min(i, len(chunk.given) - 1)]
        action.streak = 0 if action.opens or action.touched else history.head.streak
        _record(environment.value, history, request, chunk, i, buffers, history.head.candidates, positives[i])
        row = _renew_set(history.head, slot, buffers, i)
        build_candidates(environment.value, history, request, action, given, buffers.sets, row)
    free_spent(buffers)


@kernel
def record_late(
    chunk: Chunk, histories: Held[Histories], environment: Held[Environment], held: Held[Buffers], positives: Rows
) -> None:
    """For rewound histories: see late.py. Builds the set that would have come before each event, and records the
    event against it. The sets stay readable through the next call of `build_asked`, which frees them."""
    (arrays, lists), buffers = histories.value, held.value
    for i in range(len(chunk.actions)):
        action, slot, request = chunk.actions[i], chunk.slots[i], unpack_request(chunk.requests, chunk.starts, i)
        history = History(arrays.heads[slot], lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        before = borrow(buffers)
        advance(history, len(history.entries))
        history.head.profile, history.head.streak = action.profile, action.streak
        if not action.opens:
            build_candidates(environment.value, history, request, action, chunk.given[0], buffers.sets, before)
        _record(environment.value, history, request, chunk, i, buffers, before, positives[i])
        spend(buffers, before)


@kernel
def build_asked(chunk: Chunk, histories: Held[Histories], environment: Held[Environment], held: Held[Buffers]) -> None:
    """Builds a set for each action's time, seed and size of the catalogue. No track is recorded."""
    (arrays, lists), buffers = histories.value, held.value
    for i in range(len(chunk.actions)):
        action, slot, request = chunk.actions[i], chunk.slots[i], unpack_request(chunk.requests, chunk.starts, i)
        history = History(arrays.heads[slot], lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        given = chunk.given[min(i, len(chunk.given) - 1)]
        _enter(history.head, action)
        row = _renew_set(history.head, slot, buffers, i)
        build_candidates(environment.value, history, request, action, given, buffers.sets, row)
    free_spent(buffers)


@leaf
def _record(
    environment: Environment,
    history: History,
    request: Request,
    chunk: Chunk,
    i: int,
    buffers: Buffers,
    before: int,
    positive: Record,
) -> None:
    """Puts an event's track into the set `before`, or a new one if that is -1, and into the history."""
    action, sets, targets, row = chunk.actions[i], buffers.sets, buffers.built.targets, before
    _enter(history.head, action)
    if before < 0 or action.opens:  # an earlier action's set has yet to be scored, so it is not reused
        row = borrow(buffers)
        spend(buffers, row)
        open_candidates(environment, history, action, sets, row)
    column = column_of(environment, history, request, action.track, sets, row)
    targets.rows[i], targets.columns[i], targets.chosen[i] = row, column, action.chosen or not action.ours
    features, candidate = sets.features[row, :, column], column < sets.size[row]
    record(history, environment, action, features, candidate, i < chunk.alone, positive)


@inlined
def _enter(head: Record, action: Record) -> None:
    """Takes up the action's profile and its session."""
    head.profile = action.profile
    if action.opens:
        head.session += 1
        head.position = head.looping = 0


@inlined
def _renew_set(head: Record, slot: int, buffers: Buffers, i: int) -> Number:
    """A buffer for the set that follows an action. The listener keeps it in place of their last, if there is room."""
    before = head.candidates
    if before >= 0:
        spend(buffers, before)
    row = head.candidates = buffers.built.rows[i] = borrow(buffers)
    if slot == SCRATCH or (before < 0 and is_full(buffers)):
        head.candidates = -1
        spend(buffers, row)
    return row
