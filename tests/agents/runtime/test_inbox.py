from types import SimpleNamespace

import numpy as np

from skipwise.agents.runtime.gathering import Gathering
from skipwise.agents.runtime.inbox import Inbox
from skipwise.models.rows import COUNT, END, PLAY, POSITIVE
from skipwise.schemas.internal import CountDeltas, Positives
from skipwise.schemas.wire import Track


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


def test_gathered_positives_are_one_record_that_names_each_track_once():
    gathering = Gathering()
    gathering.add(Positives(4, rows(POSITIVE, [1, 2, 0], [PLAY, PLAY, END]), [Track("a")], arms={1: "x"}), 3)
    gathering.add(Positives(4, rows(POSITIVE, []), []), 4)
    gathering.add(Positives(4, rows(POSITIVE, [4]), [Track("a"), Track("b")], arms={4: "y"}), 5)
    joined = gathering.joined()
    assert (joined.partition, joined.rows["offset"].tolist(), gathering.through) == (4, [1, 2, 0, 4], 5)
    assert (joined.tracks, joined.arms) == ([Track("a"), Track("b")], {1: "x", 4: "y"})
