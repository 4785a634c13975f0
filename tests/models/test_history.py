import random
from collections import Counter

import numpy as np
from core import Steps, event

from skipwise.models.history import CAPACITY
from skipwise.models.leaders import LEADER, credit
from skipwise.models.memories import _entries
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
    slates = []
    for side in (steps, twin):
        side.feed(events[-1:])
        memories = side.relevance._memories
        row = memories.shelves.heads["slate"][memories.residents.get(key_of("ana"))]
        slates.append([column[row] for column in side.relevance._bench.slates])
    size = slates[0][0]
    assert size == slates[1][0] >= 100
    assert slates[0][1][:size].tolist() == slates[1][1][:size].tolist()
    np.testing.assert_allclose(slates[0][2][:, :size], slates[1][2][:, :size], atol=1e-5)


def test_history_is_bounded_and_an_event_writes_little_however_long_it_is():
    steps, events = Steps(Settings(Learning(weighting="none"))), listening(CAPACITY + 500)
    for start in range(0, len(events) - 1, 4000):
        steps.feed(events[start : min(start + 4000, len(events) - 1)])
        steps.save()
    steps.feed(events[-1:])
    assert steps.save() < 3000
    kept = len(events) - CAPACITY // 4
    assert sum(b".history." in key for key in steps.tables[0]) == -(-kept // 64)
    memories = steps.restarted().relevance._memories
    slot = memories.residents.get(key_of("ana"))
    names = steps.shared.catalogue.names
    assert [names[row] for row in _entries(memories.stacks, slot)["track"][:kept]] == [e.track for e in events[-kept:]]
    cells = memories.stacks.indexes[slot]
    counted = {names[cell["id"] - 1]: cell["events"] for cell in cells[cells["id"] > 0]}
    assert counted == Counter(e.track for e in events[-kept:])


def test_leaders_find_the_heavy_tracks_among_noise():
    leaders, draw = np.zeros(8, LEADER), random.Random(2)
    for _ in range(3000):
        credit(leaders, draw.choices([1, 2, 3, draw.randrange(10, 10**6)], [20, 10, 5, 65])[0], 1.0, 0.999)
    assert leaders["track"][:3].tolist() == [1, 2, 3]
    assert (np.diff(leaders["weight"][:-1]) <= 0).all()
