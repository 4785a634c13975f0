from random import Random

import pytest
from core import Steps, event

from skipwise.models.candidates.buffers import CHUNK, MAX_KEPT_SETS
from skipwise.schemas.wire import Query


def kept_and_free(steps):
    histories, buffers = steps.relevance.ranker.histories, steps.relevance.ranker.buffers
    heads = histories.arrays.heads["candidates"][list(histories.cache._states.values())]
    free, spent = buffers._counts
    assert spent == 0
    return heads[heads >= 0].tolist(), buffers._idle[:free].tolist(), len(buffers.sets.size)


@pytest.mark.parametrize("seed", range(3))
def test_every_buffer_is_either_one_listeners_or_free(seed):
    random, steps, number = Random(seed), Steps(), 0
    for _ in range(40):
        events = []
        for _ in range(random.choice([1, 5, 2 * CHUNK])):
            number += random.choice([1, 1, 1, 30])  # which ends sessions
            minutes = 3 * number - random.choice([0, 0, 0, 500])  # which is late
            events.append(event(number, f"t{random.randrange(40)}", "play", random.choice("abcdef"), minutes))
        steps.feed(events)
        steps.relevance.next(random.choice("abcxyz"), Query(playlist=random.random() < 0.5))
        if random.random() < 0.2:
            steps.carry(steps.sessions.forget(random.choice("abc"), steps.offset))
            steps.offset += 1
        kept, free, count = kept_and_free(steps)
        assert sorted(kept + free) == list(range(count))
    assert count < 8 * CHUNK


def test_past_the_limit_new_sessions_keep_no_set():
    steps = Steps()
    answers = steps.feed([event(n, f"t{n % 50}", listener=f"l{n}", minutes=0) for n in range(MAX_KEPT_SETS + 200)])
    kept, free, count = kept_and_free(steps)
    assert len(kept) == MAX_KEPT_SETS and len(kept + free) == count
    assert len(answers[-1].tracks) == 10
