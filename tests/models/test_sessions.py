import pytest
from core import Steps, event, story

from skipwise.models.catalogue.tracks import milliseconds
from skipwise.models.listeners import cache
from skipwise.models.listeners.history import session_is_over
from skipwise.models.rows import END, key_of
from skipwise.schemas.errors import UnknownFormat
from skipwise.schemas.wire import Listener, Track


def test_a_run_counts_untouched_plays_and_any_action_ends_it():
    events = [*story("a b c- d e"), event(5, "f", "touch"), event(6, "f"), event(7, "g", "stop"), event(8, "h")]
    steps = Steps()
    steps.feed(events)
    rows = steps.positives.rows
    assert rows["streak"].tolist() == [0, 1, 2, 0, 1, 0, 1, 1]
    assert rows["present"].tolist() == [0, 0, 0, 1, 0, 1, 0, 0]


def test_more_than_an_hour_of_silence_opens_a_session():
    rows = Steps().act([event(0, minutes=0), event(1, type="skip", minutes=60), event(2, minutes=121)]).rows
    assert rows["opens"].tolist() == [1, 0, 1]
    assert not rows["present"][2]


def test_a_known_id_is_dropped_even_after_a_restart_and_a_late_event_is_applied():
    steps = Steps()
    steps.feed(story("a b- c"))
    steps = steps.restarted()
    answers = steps.feed([event(1, "b", "skip"), event(9, "d", minutes=1)])
    assert [answer.after for answer in answers] == ["e9"]
    assert steps.sessions.counts("ana") == (3, 1)
    assert steps.sessions.counters == {"applied": 1, "repeated": 1}


def test_replaying_a_long_history_twice_counts_nothing_twice():
    steps, events = Steps(), [event(n, minutes=n // 5) for n in range(3000)]
    steps.act(events)
    steps = steps.restarted()
    assert steps.act(events).events == []
    assert steps.sessions.counts("ana") == (3000, 0)
    assert steps.sessions.counters == {"applied": 0, "repeated": 3000}


@pytest.mark.parametrize(
    ("first", "minutes", "opens"),
    [
        ({"duration_ms": 90 * 60_000}, 150, False),
        ({"duration_ms": 90 * 60_000}, 151, True),
        ({"type": "stop", "played_ms": 90 * 60_000}, 100, False),
        ({"type": "skip", "played_ms": 5000, "duration_ms": 90 * 60_000}, 100, True),
        ({"duration_ms": 3 * 60_000}, 61, True),
    ],
)
def test_the_silence_after_a_long_track_counts_from_its_end(first, minutes, opens):
    steps = Steps()
    steps.feed([event(0, "mix", **first)])
    steps = steps.restarted()
    following = event(1, minutes=minutes)
    histories = steps.relevance.ranker.histories
    slot = histories.cache.get(key_of("ana"))
    assert session_is_over(histories.arrays.heads[slot], milliseconds(following.at)) == opens
    steps.feed([following])
    assert [len(side.relevance.timeline("ana")) for side in (steps, steps.restarted())] == [2 - opens] * 2


def test_a_long_track_may_have_its_length_from_the_catalogue():
    steps = Steps()
    steps.shared.catalogue.put(Track("mix", duration_ms=90 * 60_000))
    assert steps.act([event(n, "mix", minutes=90 * n) for n in range(3)]).rows["opens"].tolist() == [1, 0, 0]


def test_sessions_expire_by_event_time_and_one_stray_date_expires_nothing():
    steps = Steps()
    steps.act(story("a b c d e f"))
    assert END not in steps.act([event(0, listener="stray", minutes=10**6)]).rows["kind"]
    rows = steps.act([event(n, listener="ben", minutes=100 + n) for n in range(9)]).rows
    assert rows["listener"][rows["kind"] == END].tolist() == [key_of("ana")]


def test_forgetting_leaves_no_key_and_a_repeated_positive_brings_none_back():
    steps = Steps()
    steps.sessions.set_profile(Listener("ana", age=30))
    steps.feed(story("a b- c " * 100))
    positives, rewards = steps.positives, steps.rewards
    steps = steps.restarted()
    steps.carry(steps.sessions.forget("ana", steps.offset))
    steps = steps.restarted()
    steps.attention.step(positives)
    steps.relevance.reward(rewards)
    steps.save()
    assert [key for table in steps.tables for key in table] == [b"offset"]
    assert steps.sessions.counts("ana") == (0, 0)


def test_idle_listeners_leave_memory_and_come_back_whole(monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHED", 5)
    steps = Steps()
    for number in range(30):
        steps.feed(story("a b- c", f"listener {number}"))
        steps.save()
    assert len(steps.sessions._listeners) == len(steps.relevance.ranker.histories.cache) == 5
    assert steps.sessions.counts("listener 0") == (2, 1)
    assert [moment.track for moment in steps.relevance.timeline("listener 0")] == ["a", "b", "c"]


def test_state_of_another_format_version_is_refused():
    steps = Steps()
    steps.feed(story("a"))
    steps = steps.restarted()
    steps.tables[0].update({key: b"\x63" + value[1:] for key, value in steps.tables[0].items()})
    with pytest.raises(UnknownFormat, match="format version 99"):
        steps.act(story("b", start=1))
