from types import SimpleNamespace

import numpy as np

from skipwise.agents.attention import joined_positives
from skipwise.agents.runtime.inbox import Inbox
from skipwise.models.rows import COUNT, END, FORGET, PLAY, POSITIVE
from skipwise.schemas.internal import CountDeltas, Positives


def rows(dtype, offsets, kinds=PLAY):
    made = np.zeros(len(offsets), dtype)
    made["offset"], made["kind"] = offsets, kinds
    return made


def save(inbox, table):
    table |= inbox.changes()
    return Inbox({key: value for key, value in sorted(table.items()) if value})


def offsets(inbox):
    return [record.rows["offset"].tolist() for record in inbox.stored()]


def test_the_inbox_keeps_counts_until_a_model_holds_them():
    inbox, table = Inbox({}), {}
    inbox.add(0, 100, CountDeltas(0, rows(COUNT, [3, 4]), [], rows(POSITIVE, [1])))
    inbox.through[0] = 5
    [stored] = (inbox := save(inbox, table)).stored()
    assert (stored.rows["offset"].tolist(), len(stored.sessions), inbox.through) == ([3, 4], 0, {0: 5})

    inbox.add(1, 100, CountDeltas(1, rows(COUNT, [8]), [], rows(POSITIVE, [])))
    inbox.add(2, 100, CountDeltas(2, rows(COUNT, [9]), [], rows(POSITIVE, [])))
    inbox.release(SimpleNamespace(counted={0: 3, 1: 8}, merged={}))
    inbox = save(inbox, table)
    assert offsets(inbox) == [[3, 4], [9]]
    inbox.release(SimpleNamespace(counted={0: 4, 1: 8, 2: 9}, merged={}))
    assert offsets(save(inbox, table)) == []


def test_positives_are_joined_but_never_across_a_repeat_or_an_erasure():
    records = [([1, 2, 0], [PLAY, PLAY, END]), ([], []), ([3], PLAY), ([2, 3, 4], PLAY), ([5], FORGET), ([6], PLAY)]
    steps = joined_positives(Positives(0, rows(POSITIVE, *record), []) for record in records)
    assert [step.rows["offset"].tolist() for step in steps] == [[1, 2, 0, 3], [2, 3, 4, 5], [6]]
