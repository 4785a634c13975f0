"""Merging listeners, in the core's steps."""

import random

import msgspec
import numpy as np
import pytest
from core import event, story

from skipwise.models.listeners.history import CAPACITY
from skipwise.models.rows import key_of
from skipwise.models.steps import merging
from skipwise.models.steps.export import export
from skipwise.models.steps.loop import Loop
from skipwise.schemas.listener_data import Belongings, Merge
from skipwise.schemas.settings import Settings
from skipwise.schemas.wire import Listener

NOW = 1_800_000_000_000


def loop_after(*events):
    loop = Loop(Settings(), partitions=3)
    loop.feed(events)
    return loop


def held(loop, listener):
    part = loop.partition_of(listener)
    return export(part.sessions, part.relevance, Listener(listener))


def tracks(loop, listener):
    return " ".join(each.track + "-" * (each.type == "skip") for each in held(loop, listener).history)


def leave(loop, listener, into, at=NOW):
    part = loop.partition_of(listener)
    actions, parts = merging.leave(part.sessions, part.relevance, Merge(listener, into, at), part.take_offset())
    part.relevance.step(actions)
    return [msgspec.json.decode(msgspec.json.encode(each), type=Belongings) for each in parts]


def deliver(loop, parts):
    for each in parts:
        while True:
            home = loop.partition_of(each.listener)
            if (onward := merging.readdressed(home.sessions, each)) is each:
                break
            each = onward
        home.relevance.step(merging.arrive(home.sessions, home.relevance, each, home.take_offset()))


def test_the_account_is_as_if_it_had_heard_both_in_order_and_nothing_is_learnt_twice():
    draw = random.Random(0)
    events = [event(n, f"t{draw.randrange(40)}", draw.choice(["play", "skip"]), chosen=n % 7 == 0) for n in range(400)]
    anonymous = [draw.random() < 0.4 or n > 380 for n in range(400)]
    loop = loop_after(
        *(msgspec.structs.replace(e, listener="guest") if own else e for e, own in zip(events, anonymous, strict=True))
    )
    before, waiting = held(loop, "guest").history, loop.batch.waiting
    loop.merge("guest", "ana")
    alone, after = loop_after(*events), held(loop, "ana").history
    assert tracks(loop, "ana") == tracks(alone, "ana") and tracks(loop, "guest") == ""
    assert [each.started_by for each in after] == [each.started_by for each in held(alone, "ana").history]
    assert after[-19:] == before[-19:] and all(each.weight for each in after)
    assert loop.batch.waiting == waiting
    assert loop.partition_of("ana").sessions.counts("ana") == alone.partition_of("ana").sessions.counts("ana")
    sessions = [each.partition_of("ana").relevance.history("ana")["session"] for each in (loop, alone)]
    assert np.array_equal(*map(np.diff, sessions))
    assert loop.hear(event(400, "t1")).tracks


def test_the_latest_rating_of_either_holds():
    own = [event(1, "a", "like"), event(5, "b", "like"), event(2, "c", "dislike"), event(8, "d", "unrate")]
    theirs = [(3, "a", "dislike"), (4, "b", "dislike"), (6, "c", "unrate"), (7, "d", "like"), (9, "e", "like")]
    loop = loop_after(*own, *(event(*each, "guest") for each in theirs))
    loop.merge("guest", "ana")
    found = held(loop, "ana")
    assert ([each.track for each in found.likes], [each.track for each in found.dislikes]) == (["e", "b"], ["a"])
    assert found.merged == ["guest"] and not held(loop, "guest").likes


@pytest.mark.parametrize("one_by_one", [False, True])
def test_events_count_once_under_either_name_and_later_ones_reach_the_account(one_by_one):
    theirs = story("x y- x", "guest")
    loop = loop_after(*theirs)
    loop.merge("guest", "ana")
    renamed = [msgspec.structs.replace(each, listener="ana") for each in theirs]
    same_id, late = event(0, "a", minutes=30), event(0, "z", listener="guest", minutes=40)
    late.id = "e9"
    again = [*theirs, *renamed, same_id, event(9, "b", minutes=35), late, late]
    if one_by_one:
        assert [getattr(loop.hear(each), "listener", None) for each in again][-3:] == ["ana", "ana", None]
    else:
        loop.feed(again)
    assert (tracks(loop, "ana"), tracks(loop, "guest")) == ("x y- x a b z", "")


def test_parts_that_come_twice_or_by_way_of_a_second_merge_count_once():
    twins = [event(n, "same", listener="guest", minutes=0) for n in range(2)]
    loop = loop_after(*twins, *story("x " * 100, "guest", start=2))
    parts = leave(loop, "guest", "ana")
    deliver(loop, parts[:1] * 2)
    deliver(loop, leave(loop, "ana", "ben"))
    deliver(loop, parts * 2)
    assert (len(held(loop, "ben").history), tracks(loop, "ana"), leave(loop, "guest", "cy")) == (102, "", [])
    assert sorted(held(loop, "ben").merged) == ["ana", "guest"]


def test_a_part_that_is_passed_on_is_judged_by_the_time_of_the_later_merge():
    loop = loop_after(*story("x", "guest"))
    parts = leave(loop, "guest", "ana")
    loop.shared.erasures.add(key_of("ben"), NOW + 1)
    deliver(loop, leave(loop, "ana", "ben", NOW + 2) + parts)
    assert sorted(held(loop, "ben").merged) == ["ana", "guest"]


def test_two_listeners_merged_into_each_other_at_once_lose_nothing():
    loop = loop_after(*story("a b"), *story("x y", "ben", start=2))
    deliver(loop, leave(loop, "ana", "ben") + leave(loop, "ben", "ana"))
    loop.feed([event(9, "z", listener="ben")])
    assert sorted([tracks(loop, "ana"), tracks(loop, "ben")]) == ["", "a b x y z"]


def test_erasing_the_account_erases_both_and_erasing_the_anonymous_leaves_the_account():
    events = [*story("a"), *story("x", "guest", 1), *story("y", "other", 2)]
    loop = loop_after(*events)
    for name in ("guest", "other"):
        loop.merge(name, "ana")
    loop.forget("other")
    assert (tracks(loop, "ana"), held(loop, "ana").merged) == ("a x y", ["guest"])
    loop.forget("ana")
    loop.feed([*events, event(5, "unseen", listener="guest")])
    for part in loop.partitions:
        part.flush()
        assert not [key for key, _ in part.table.in_order() if not key.startswith(b"parameters")]


def test_a_merge_that_is_under_way_when_the_account_is_erased_erases_the_anonymous():
    loop = loop_after(*story("x", "guest"))
    (part, *_), sessions = leave(loop, "guest", "ana"), loop.partition_of("ana").sessions
    loop.shared.erasures.add(key_of("ana"), NOW + 1)
    assert (merging.readdressed(sessions, part), merging.to_erase(sessions, part)) == (None, ["guest"])
    loop.feed([event(1, "unseen", listener="guest")])
    assert (tracks(loop, "ana"), tracks(loop, "guest"), loop.dropped()["erased"]) == ("", "", 1)


def test_a_full_history_makes_room_and_is_stored_whole():
    loop = loop_after(*(event(n, f"t{n % 50}") for n in range(CAPACITY - 20)))
    loop.feed([event(n, "theirs", listener="guest", minutes=3 * (CAPACITY - 60 + n) + 1) for n in range(100)])
    loop.merge("guest", "ana")
    part, history = loop.partition_of("ana"), held(loop, "ana").history
    assert sum(each.track == "theirs" for each in history) == 100 and len(history) == CAPACITY * 3 // 4 + 80
    part.flush()
    reread = type(part)(loop.shared, 0, part.table)
    assert export(reread.sessions, reread.relevance, Listener("ana")).history == history
