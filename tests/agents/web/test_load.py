import asyncio
from collections import Counter

import pytest

from skipwise.agents.web.guards import Refused
from skipwise.agents.web.load import Load


class Costly:
    """Work that takes an eighth of a second by the load's own clock."""

    def __init__(self):
        self.now, self.load = 0.0, Load(1000, lambda: self.now)

    def work(self):
        self.now += 0.125
        return "done"


def test_no_more_than_a_seconds_work_waits_and_the_rest_is_refused_before_any_is_done():
    async def ask(costly):
        try:
            return await costly.load.compute(costly.work)
        except Refused as refusal:
            return refusal.status, costly.now

    async def burst(costly):
        assert [await ask(costly) for _ in range(200)] == ["done"] * 200  # one at a time is never too many
        return Counter(await asyncio.gather(*(ask(costly) for _ in range(100))))

    assert asyncio.run(burst(Costly())) == {"done": 9, (429, 25.0): 91}


def test_other_tasks_run_between_pieces_of_work_and_a_failure_or_a_cancellation_costs_only_its_own():
    async def run(costly):
        works = [costly.work, lambda: 1 / 0, costly.work, costly.work, costly.work]
        tasks, seen = [asyncio.create_task(costly.load.compute(work)) for work in works], set()
        await asyncio.sleep(0)
        tasks[2].cancel()
        while not tasks[-1].done():
            seen.add(costly.now)
            await asyncio.sleep(0)
        with pytest.raises(ZeroDivisionError):
            await tasks[1]
        return seen

    assert asyncio.run(run(Costly())) == {0, 0.125, 0.25, 0.375}
