"""Goes through actions in order: records each in its listener's history, and builds the candidates for the next."""

import numpy as np

from ..candidates.building import build_candidates, column_of, open_candidates
from ..candidates.environment import Environment
from ..candidates.request import Requests, unpack_request
from ..candidates.sets import CandidateSets, Targets
from ..kernels import Rows, kernel
from ..kernels.held import Held
from ..listeners.history import History, advance
from ..listeners.store import Histories, make_room
from ..rows import ASK
from .recording import record

NOTHING_GIVEN = np.zeros((1, 0), np.int32)


@kernel
def process_events(
    actions: Rows,
    slots: np.ndarray,
    requests: Requests,
    given: np.ndarray,
    alone: int,
    histories: Held[Histories],
    held_environment: Held[Environment],
    held_sets: Held[CandidateSets],
    rows: np.ndarray,
    targets: Targets,
    positives: Rows,
    attention: np.ndarray,
) -> None:
    """Fills the candidate set `rows[i]` for what follows action i, and puts its track into the set that came before.

    `targets.rows` comes in holding spare sets, for tracks that no set came before. `given` is NOTHING_GIVEN, or each
    action's candidates. The first `alone` actions are of the partition's only listener. `attention` gets the last
    known after each. An ASK has no track, and is not recorded. Late actions are for a rewound history (see late.py),
    and no candidates follow them.
    """
    (arrays, lists), environment, sets = histories.value, held_environment.value, held_sets.value
    for i in range(len(actions)):
        action, slot, request = actions[i], slots[i], unpack_request(requests, i)
        offered = given[min(i, len(given) - 1)]
        if action.kind != ASK and not action.late:
            make_room(arrays, lists, slot)
        history = History(arrays.heads[slot], lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        head = history.head
        head.profile = action.profile
        if action.late:
            advance(history, len(history.entries))
            head.streak, head.candidates = action.streak, rows[i]
            if not action.opens:
                build_candidates(environment, history, request, action, offered, sets, rows[i])
        else:
            action.streak = 0 if action.opens or action.touched else head.streak
        if action.opens:
            head.session += 1
            head.position = head.looping = 0
        if action.kind != ASK:
            if head.candidates >= 0 and not action.opens:
                targets.rows[i] = head.candidates
            else:
                open_candidates(environment, history, action, sets, targets.rows[i])
            row = targets.rows[i]
            column = targets.columns[i] = column_of(environment, history, request, action.track, sets, row)
            targets.chosen[i] = action.chosen or not action.ours
            features, candidate = sets.features[row, :, column], column < sets.size[row]
            record(history, environment, action, features, candidate, i < alone, positives[i])
        if action.late:
            continue
        attention[i] = head.attention
        head.candidates = rows[i]
        build_candidates(environment, history, request, action, offered, sets, rows[i])
