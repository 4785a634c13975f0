"""Goes through actions in order: records each in its listener's history, and builds the candidates for the next."""

import numpy as np

from ..candidates.buffers import Buffers, borrow, free_spent, is_full, spend
from ..candidates.building import build_candidates, column_of, open_candidates
from ..candidates.environment import Environment
from ..candidates.request import unpack_request
from ..kernels import Rows, kernel
from ..kernels.held import Held
from ..listeners.history import History, advance
from ..listeners.store import SCRATCH, Histories, make_room
from ..rows import ASK
from .recording import record

NOTHING_GIVEN = np.zeros((1, 0), np.int32)


@kernel
def process_events(
    actions: Rows,
    slots: np.ndarray,
    requests: np.ndarray,
    starts: np.ndarray,
    given: np.ndarray,
    alone: int,
    histories: Held[Histories],
    held_environment: Held[Environment],
    held_buffers: Held[Buffers],
    positives: Rows,
) -> None:
    """Builds the candidate set that follows each action, and puts its track into the set that came before.

    It borrows up to two buffers an action. `given` is NOTHING_GIVEN, or each action's candidates. The first `alone`
    actions are of the partition's only listener. An ASK has no track, and is not recorded. Late actions are for a
    rewound history (see late.py): no candidates follow them, and their sets outlast the next call.
    """
    (arrays, lists), environment, buffers = histories.value, held_environment.value, held_buffers.value
    sets, (rows, targets) = buffers.sets, buffers.built
    for i in range(len(actions)):
        action, slot, request = actions[i], slots[i], unpack_request(requests, starts, i)
        offered = given[min(i, len(given) - 1)]
        if action.kind != ASK and not action.late:
            make_room(arrays, lists, slot)
        history = History(arrays.heads[slot], lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        head = history.head
        head.profile, before = action.profile, head.candidates
        if action.late:
            advance(history, len(history.entries))
            head.streak, before = action.streak, borrow(buffers)
            if not action.opens:
                build_candidates(environment, history, request, action, offered, sets, before)
        else:
            action.streak = 0 if action.opens or action.touched else head.streak
        if action.opens:
            head.session += 1
            head.position = head.looping = 0
        if before >= 0:
            spend(buffers, before)
        if action.kind != ASK:
            row = before
            if before < 0 or action.opens:  # an earlier action's set has yet to be scored, so it is not reused
                row = borrow(buffers)
                spend(buffers, row)
                open_candidates(environment, history, action, sets, row)
            column = column_of(environment, history, request, action.track, sets, row)
            targets.rows[i], targets.columns[i], targets.chosen[i] = row, column, action.chosen or not action.ours
            features, candidate = sets.features[row, :, column], column < sets.size[row]
            record(history, environment, action, features, candidate, i < alone, positives[i])
        if action.late:
            continue
        head.candidates = rows[i] = borrow(buffers)
        if slot == SCRATCH or (before < 0 and is_full(buffers)):
            head.candidates = -1
            spend(buffers, rows[i])
        build_candidates(environment, history, request, action, offered, sets, rows[i])
    if not actions[0].late:
        free_spent(buffers)
