"""What a track's ending teaches: the outcome as far as it is known at once, and the reward when it arrives."""

import numpy as np

from ..attention import weights
from ..attention.curve import attention_of
from ..kernels import Rows, kernel
from ..kernels.held import Held
from ..listeners.history import FULL, History, correct, place_of_entry
from ..listeners.store import Histories
from ..policies.base import OUTCOME
from ..rows import PLAY, SKIP


@kernel
def note_outcomes(
    relevance: np.ndarray,
    which: np.ndarray,
    slots: np.ndarray,
    histories: Held[Histories],
    curve: np.ndarray,
    weighting: int,
    positives: Rows,
    answers: Rows,
) -> tuple[np.ndarray, int]:
    """Notes each target's relevance, and the chance that it was heard. An answer does not wait for the attention
    step, which finds the same. Returns the outcomes, and how many have `influence`."""
    outcomes, count, (arrays, lists) = np.empty(len(which), OUTCOME), 0, histories.value
    for i, place in enumerate(which):
        row, outcome, answer = positives[place], outcomes[i], answers[place]
        row.relevance = answer.relevance = relevance[i] if 0 <= relevance[i] <= 1 else 0.5
        outcome.played, outcome.streak, outcome.at = PLAY if row.finished else row.kind, row.streak, row.at
        outcome.attention = attention_of(row, curve, weighting)
        outcome.weight = weights.weight(outcome.attention, row.relevance)
        heard = weights.heard(row.kind, outcome.attention, outcome.weight, weighting)
        answer.attention = 1.0 if row.kind == SKIP else heard
        slot, head = slots[i], arrays.heads[slots[i]]
        if not row.late:
            head.attention = answer.attention
        history = History(head, lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        entry = place_of_entry(history, row.serial, row.at // 1000)
        if entry >= 0 and not history.entries[entry].weight:  # so that a basket is the same before and after its reward
            history.entries[entry].attention = round(FULL * heard)
        count += row.influence
    return outcomes, count


@kernel
def write_rewards(rewards: Rows, slots: np.ndarray, histories: Held[Histories], weighting: int) -> np.ndarray:
    """Writes rewards into the listeners' histories, and returns which found their entry."""
    (arrays, lists), found = histories.value, np.zeros(len(rewards), np.bool_)
    for i, slot in enumerate(slots):
        reward, head = rewards[i], arrays.heads[slot]
        history = History(head, lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        place = place_of_entry(history, reward.serial, reward.seconds)
        # Another late event may have had it weighed anew since, knowing more of its session.
        if place < 0 or (reward.late and history.entries[place].weight):
            continue
        found[i] = True
        correct(history, place, round(FULL * weights.heard(reward.kind, reward.attention, reward.weight, weighting)))
        entry = history.entries[place]
        entry.attention, entry.weight = round(FULL * reward.attention), max(round(FULL * reward.weight), 1)
        entry.unsaved, head.unsaved = True, min(head.unsaved, reward.serial)
    return found
