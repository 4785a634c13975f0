import random

import pytest

from skipwise.agents.runtime.placement import Holding, place


def fresh(*workers):
    return {worker: Holding(set(), set()) for worker in workers}


@pytest.mark.parametrize("seed", range(40))
def test_as_workers_come_and_go(seed):
    draw = random.Random(seed)
    partitions, standbys = draw.choice([1, 2, 8, 13, 32]), draw.randint(0, 3)
    before = fresh("first")
    for turn in range(20):
        grows = len(before) == 1 or (len(before) < 7 and draw.random() < 0.55)
        if grows:
            before |= fresh(f"worker-{turn}")
        else:
            del before[draw.choice(sorted(before))]
        after = place(partitions, before, standbys)
        loads = [len(holding.owned) for holding in after.values()]
        assert sorted(n for holding in after.values() for n in holding.owned) == list(range(partitions))
        assert max(loads) - min(loads) <= 1
        for number in range(partitions):
            copies = sum(number in holding.copies - holding.owned for holding in after.values())
            assert copies == min(standbys, len(after) - 1)
        if standbys and not grows:
            assert all(after[worker].owned <= held.owned | held.copies for worker, held in before.items()), "read anew"
        if not standbys and not grows:
            assert all(held.owned <= after[worker].owned for worker, held in before.items())
        again = place(partitions, after, standbys)
        assert all(again[worker].owned == held.owned for worker, held in after.items()), "moved for no reason"
        before = after


def test_workers_that_all_restart_get_the_partitions_whose_files_they_have():
    files = {"a": {1, 6, 7}, "b": {0, 2}, "c": {3, 4, 5}}
    after = place(8, {worker: Holding(set(), numbers) for worker, numbers in files.items()}, 0)
    assert {worker: holding.owned for worker, holding in after.items()} == files
