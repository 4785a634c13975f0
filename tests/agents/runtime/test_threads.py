"""Work beside the event loop, and work that takes turns with it."""

import asyncio
import threading
import time

import pytest

from skipwise.agents.runtime.threads import Threads
from skipwise.agents.runtime.turns import TURN_SECONDS, in_turns


def test_the_loop_goes_on_beside_the_threads_until_it_settles_them():
    async def main():
        threads, go, done = Threads(), threading.Event(), []
        running = asyncio.create_task(threads.run([lambda: (go.wait(10), time.sleep(0.05), done.append(1))[0]]))
        await asyncio.sleep(0.01)
        assert not done
        go.set()
        threads.settle()
        assert done
        return await running

    assert asyncio.run(main()) == [True]


def test_a_failure_is_raised_only_once_no_thread_is_at_work():
    done = []
    with pytest.raises(ZeroDivisionError):
        asyncio.run(Threads().run([lambda: 1 / 0, lambda: (time.sleep(0.05), done.append(1))]))
    assert done


def test_long_work_lets_the_loop_in_and_asks_before_each_turn():
    order = []

    def work():
        for _ in range(3):
            time.sleep(2 * TURN_SECONDS)
            order.append("work")
            yield
        return "result"

    async def main():
        asyncio.get_running_loop().call_soon(order.append, "loop")
        return await in_turns(work(), lambda: order.append("ask"))

    assert asyncio.run(main()) == "result"
    assert order.count("work") == 3
    assert order[0] == order[order.index("loop") + 1] == "ask"
