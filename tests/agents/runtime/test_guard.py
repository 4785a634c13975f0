"""Work beside the event loop, and work that takes turns with it."""

import asyncio
import threading
import time

import pytest

from skipwise.agents.runtime.guard import Guard
from skipwise.agents.runtime.turns import TURN_SECONDS, in_turns


async def side_by_side(guard, *tasks):
    async with guard:
        return await guard.side_by_side(tasks)


@pytest.mark.parametrize("cancelled", [False, True])
def test_the_loop_goes_on_beside_the_threads_and_the_next_holder_waits_for_them(cancelled):
    async def main():
        guard, go, done = Guard("shared"), threading.Event(), []
        running = asyncio.create_task(side_by_side(guard, lambda: (go.wait(10), time.sleep(0.05), done.append(1))))
        await asyncio.sleep(0.01)
        assert not done
        go.set()
        if cancelled:
            running.cancel()
        async with guard as shared:
            assert done and shared == "shared"

    asyncio.run(main())


def test_only_its_holder_passes_the_check():
    async def check(guard):
        guard.check()

    async def main():
        guard = Guard(None)
        async with guard:
            guard.check()
            with pytest.raises(RuntimeError, match="without its guard"):
                await asyncio.create_task(check(guard))
        with pytest.raises(RuntimeError, match="without its guard"):
            guard.check()

    asyncio.run(main())


def test_a_failure_is_raised_only_once_no_thread_is_at_work():
    done = []
    with pytest.raises(ZeroDivisionError):
        asyncio.run(side_by_side(Guard(None), lambda: 1 / 0, lambda: (time.sleep(0.05), done.append(1))))
    assert done


def test_long_work_lets_the_loop_in_and_holds_the_guard_for_each_turn():
    order, guard = [], Guard(None)

    def work():
        for _ in range(3):
            time.sleep(2 * TURN_SECONDS)
            guard.check()
            order.append("work")
            yield
        return "result"

    async def main():
        asyncio.get_running_loop().call_soon(order.append, "loop")
        return await in_turns(work(), guard)

    assert asyncio.run(main()) == "result"
    assert order == ["work", "loop", "work", "work"]
