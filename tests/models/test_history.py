import random
from collections import Counter

import numpy as np
from core import Steps, event

from skipwise.models.kernels.top_k import TOP_K, credit
from skipwise.models.listeners.history import CAPACITY
from skipwise.models.listeners.store import _entries
from skipwise.models.rows import key_of
from skipwise.schemas.settings import Learning, Rules, Settings


def listening(count, tracks=300):
    draw = random.Random(1)
    kinds = draw.choices(["play", "skip"], [4, 1], k=count)
    numbers = [draw.randrange(tracks) for _ in range(count)]
    return [
        event(n, f"t{t}", kinds[n], minutes=3 * n + 100 * (n // 40), artist=f"a{t // 10}")
        for n, t in enumerate(numbers)
    ]


def test_a_restarted_listener_has_the_same_features():
    steps, events = Steps(Settings(rules=Rules(explore=0))), listening(1500)
    steps.feed(events[:-1])
    twin = steps.restarted()
    sets = []
    for side in (steps, twin):
        side.feed(events[-1:])
        histories = side.relevance.ranker.histories
        row = histories.arrays.heads["candidates"][histories.cache.get(key_of("ana"))]
        sets.append([column[row] for column in side.relevance.ranker.buffers.sets])
    size = sets[0][0]
    assert size == sets[1][0] >= 100
    assert sets[0][1][:size].tolist() == sets[1][1][:size].tolist()
    np.testing.assert_allclose(sets[0][2][:, :size], sets[1][2][:, :size], atol=1e-5)


def test_history_is_bounded_and_an_event_writes_little_however_long_it_is():
    steps, events = Steps(Settings(Learning(weighting="none"))), listening(CAPACITY + 500)
    for start in range(0, len(events) - 1, 4000):
        steps.feed(events[start : min(start + 4000, len(events) - 1)])
        steps.save()
    steps.feed(events[-1:])
    assert steps.save() < 3000
    kept = len(events) - CAPACITY // 4
    assert sum(b".history." in key for key in steps.tables[0]) == -(-kept // 64)
    histories = steps.restarted().relevance.ranker.histories
    slot = histories.cache.get(key_of("ana"))
    names = steps.shared.catalogue.names
    assert [names[row] for row in _entries(histories.lists, slot)["track"][:kept]] == [e.track for e in events[-kept:]]
    cells = histories.lists.indexes[slot]
    counted = {names[cell["id"] - 1]: cell["events"] for cell in cells[cells["id"] > 0]}
    assert counted == Counter(e.track for e in events[-kept:])


def test_leaders_find_the_heavy_tracks_among_noise():
    top, draw = np.zeros(8, TOP_K), random.Random(2)
    for _ in range(3000):
        credit(top, draw.choices([1, 2, 3, draw.randrange(10, 10**6)], [20, 10, 5, 65])[0], 1.0, 0.999)
    assert top["track"][:3].tolist() == [1, 2, 3]
    assert (np.diff(top["weight"][:-1]) <= 0).all()
