"""The first release knew only a listener's last thousand ids, and kept their history in the order of arrival.

Its steps fill a table here, with no broker, and today's steps go on from it.
"""

import random

import msgspec
import pytest
from core import START, Steps, event
from releases import released

from skipwise.models.listeners.history import CAPACITY, DROPPED

FILL = """
import sys, msgspec, skipwise
sys.path.append(skipwise.__path__[0] + "/tests")
from core import Event, Steps
steps = Steps()
steps.feed(msgspec.json.decode(sys.stdin.read(), type=list[Event]))
steps.save()
open(sys.argv[1], "wb").write(msgspec.msgpack.encode([steps.offset, *steps.tables]))
"""


def listening(listener, numbers):
    """Every hundredth event is a like."""
    kinds = ["like", *["play", "play", "skip"] * 33]
    return [event(n, f"t{n % 89}", kinds[n % 100], listener, minutes=n + 0.005) for n in numbers]


def tracks(events):
    return [each for each in events if each.type != "like"]


STEADY = listening("steady", range(0, 6000, 2))
BACKFILLED = listening("backfilled", [9001, *range(3000)])  # the first release dropped most of it
DEVOTED = listening("devoted", range(CAPACITY + 1000))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("first") / "tables"
    released("0.1").python("-c", FILL, path, input=msgspec.json.encode(STEADY + BACKFILLED + DEVOTED).decode())
    return path.read_bytes()


@pytest.fixture
def steps(stored):
    offset, *tables = msgspec.msgpack.decode(stored)
    return Steps(tables=tables, offset=offset)


def holds(steps, events):
    """Whether the listener's counts and history are those of these events."""
    listener, events = events[0].listener, tracks(events)
    minutes = (steps.relevance.history(listener)["seconds"] - START.timestamp()) // 60
    in_order = minutes.tolist() == sorted((each.at - START).total_seconds() // 60 for each in events)
    return in_order and sum(steps.sessions.counts(listener)) == len(events)


def test_old_events_count_nothing_twice_and_a_backfill_among_them_is_applied(steps):
    between = listening("steady", range(-101, 6000, 2))
    random.Random(1).shuffle(between)
    assert steps.feed(STEADY) == []
    assert len(steps.feed(between)) == len(between)
    steps = steps.restarted()
    assert steps.feed(STEADY + between) == []
    assert holds(steps, STEADY + between) and not steps.sessions.counters["too_old"]


def test_a_backfill_that_was_cut_short_is_completed_by_sending_it_again(steps):
    applied = sum(steps.sessions.counts("backfilled"))
    assert applied < 1100
    assert len(steps.feed(BACKFILLED[::-1])) == len(tracks(BACKFILLED)) - applied
    assert holds(steps, BACKFILLED) and holds(steps.restarted(), BACKFILLED)


def test_what_a_full_history_had_dropped_is_refused(steps):
    actions = steps.act(tracks(DEVOTED))
    assert actions.events == [] and len(actions.too_old) == DROPPED


def test_an_erasure_leaves_none_of_the_old_pages(steps):
    steps.feed(listening("steady", [-1]))
    for listener in ("steady", "backfilled", "devoted"):
        steps.carry(steps.sessions.forget(listener, steps.offset))
        steps.offset += 1
    steps.save()
    assert [key for key in steps.tables[0] if not key.startswith(b"parameters")] == []
