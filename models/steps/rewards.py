"""What a track's ending teaches: the outcome as far as it is known at once, and the reward when it arrives."""

import numpy as np

from ..attention import weights
from ..kernels import Rows, kernel
from ..kernels.held import Held
from ..listeners.history import FULL, History, correct, place_of_entry
from ..listeners.store import Histories
from ..policies.base import OUTCOME
from ..rows import PLAY


@kernel
def note_outcomes(
    relevance: np.ndarray, which: np.ndarray, weighting: int, positives: Rows, answers: Rows
) -> tuple[np.ndarray, int]:
    """Notes each target's relevance. Returns the outcomes as far as they are known, and how many have `influence`."""
    outcomes, count = np.empty(len(which), OUTCOME), 0
    for i, place in enumerate(which):
        row, outcome = positives[place], outcomes[i]
        row.relevance = answers[place].relevance = relevance[i] if 0 <= relevance[i] <= 1 else 0.5
        outcome.played, outcome.streak, outcome.at = PLAY if row.finished else row.kind, row.streak, row.at
        outcome.attention = 1.0 if row.finished else weights.guess_attention(row, weighting)
        outcome.weight = weights.weight(outcome.attention, row.relevance)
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
        if reward.serial > head.attention_serial and not reward.late:
            head.attention, head.attention_serial = reward.attention, reward.serial
    return found
