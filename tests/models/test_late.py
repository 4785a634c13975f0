"""Events in any order, in the library and across restarts of the steps."""

import random
from collections import Counter

import msgspec
import numpy as np
import pytest
from core import Steps, event, story

from skipwise import Recommender
from skipwise.models.listeners.history import CAPACITY, DROPPED, FULL
from skipwise.models.rows import key_of
from skipwise.models.steps import sessions
from skipwise.schemas.settings import Learning, Settings

DAY = 24 * 60
UNWEIGHTED = Settings(Learning(weighting="none"))
FACTS = ["seconds", "millis", "kind", "share", "origin", "lasts", "touched", "idle", "earlier", "earlier_by_artist"]


def listening(draw, count, listener="ana"):
    """Sessions with skips in one second, stops, chosen tracks and long ones."""
    events, minutes = [], 0.0
    for number in range(count):
        [kind] = draw.choices(["play", "skip", "stop"], [12, 3, 1])
        [lasts] = draw.choices([3.0, 80.0], [30, 1]) if kind == "play" else [draw.choice([0.005, 1.0])]
        track = draw.randrange(60)
        fields = {"artist": f"a{track // 6}", "played_ms": round(60_000 * lasts), "chosen": draw.random() < 0.05}
        events.append(event(number, f"t{track}", kind, listener, minutes, duration_ms=4_800_000, **fields))
        minutes += lasts + (200 if draw.random() < 0.05 else 0)
    return events


def nearly_sorted(draw, events):
    return [events[place] for place in sorted(range(len(events)), key=lambda place: place + draw.gauss(0, 4))]


ORDERS = {
    "reversed": lambda _, events: events[::-1],
    "shuffled": lambda draw, events: draw.sample(events, len(events)),
    "after a live event": lambda _, events: events[-1:] + events[:-1],
    "nearly sorted": nearly_sorted,
}


def facts(relevance, listener="ana"):
    """All that a history holds but for attention, which depends on the model."""
    entries, names = relevance.history(listener), relevance.ranker.shared.catalogue.names
    sessions = (entries["session"] - entries["session"][0]).tolist()
    return [names[row] for row in entries["track"]], sessions, entries[FACTS].tolist()


def head(steps, listener="ana"):
    histories = steps.relevance.ranker.histories
    slot = histories.cache.get(key_of(listener))
    return histories.arrays.heads[slot].copy()


def relevance_of(recommender):
    return recommender._loop.partition_of("ana").relevance


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("seed", range(3))
def test_any_order_gives_the_same_history_and_a_second_copy_counts_nothing(order, seed):
    draw, names = random.Random(seed), ["ana", "ben", "cy"]
    events = sorted((each for name in names for each in listening(draw, 400, name)), key=lambda each: each.at)
    expected, steps, counted = Steps(), Steps(), Counter()
    expected.feed(events)
    arriving = ORDERS[order](draw, events)
    while arriving:
        size = draw.choice([1, 2, 30, 200])
        part, arriving = arriving[:size], arriving[size:]
        assert [answer.after for answer in steps.feed(part)] == [each.id for each in part]
        counted.update(steps.deltas.rows[["track", "kind"]].tolist())
        steps = steps.restarted() if draw.random() < 0.3 else steps
    assert counted == Counter(expected.deltas.rows[["track", "kind"]].tolist())
    twin = steps.restarted()
    assert twin.feed(draw.sample(events, len(events))) == []
    for name in names:
        assert facts(steps.relevance, name) == facts(twin.relevance, name) == facts(expected.relevance, name)
        assert twin.sessions.counts(name) == expected.sessions.counts(name)
        weights = [side.relevance.history(name)[["heard", "attention", "weight"]] for side in (steps, twin)]
        assert weights[0].tolist() == weights[1].tolist() and weights[0]["weight"].all()
        assert head(steps, name)["position"] == head(expected, name)["position"]


@pytest.mark.parametrize("order", ORDERS)
def test_the_library_applies_a_backfill_whole_and_accounts_for_its_copy(order, tmp_path):
    draw = random.Random(7)
    events, expected, recommender = listening(draw, 1500), Recommender(batch_events=5000), Recommender()
    log = tmp_path / "events.jsonl"
    log.write_bytes(msgspec.json.Encoder().encode_lines(events))
    assert expected.replay(log).startswith("Read 1,500 events")
    assert all(recommender.hear(each).after == each.id for each in ORDERS[order](draw, events))
    assert facts(relevance_of(recommender)) == facts(relevance_of(expected))
    heard = [int(relevance_of(side).history("ana")["heard"].sum()) for side in (recommender, expected)]
    assert heard[0] == pytest.approx(heard[1], rel=0.02)
    account = recommender.replay(log)
    assert account.startswith("Read 0 events") and "Left out 1,500 rows: a repeat" in account
    assert recommender.hear(msgspec.structs.replace(events[700], at=events[-1].at)) is None
    assert recommender.dropped == {"repeated": 1501, "too_old": 0}


@pytest.mark.parametrize("order", ["reversed", "shuffled", "nearly sorted"])
def test_yesterday_teaches_its_own_session_and_leaves_today_alone(order):
    night = [event(100 + n, f"night-{n}", minutes=3 * n - DAY) for n in range(50)]
    night += [event(200, "night-3", "like", minutes=-DAY), event(201, "night-4", "touch", minutes=-DAY)]
    disturbed, calm = Recommender(explore=0), Recommender(explore=0)
    for each in story("a b- c d"):
        disturbed.hear(each), calm.hear(each)
    attention = calm.next("ana").attention
    answers = [disturbed.hear(each) for each in ORDERS[order](random.Random(1), night)]
    assert disturbed.next("ana").attention == attention
    assert len({answer.attention for answer in answers if answer}) > 1 or order == "reversed"  # each has its own
    assert relevance_of(disturbed).timeline("ana") == relevance_of(calm).timeline("ana")
    asleep = relevance_of(disturbed).history("ana")[:50]["attention"] / FULL
    assert asleep[0] > 0.8 and asleep[-1] < 0.1 < attention

    in_time = Recommender(explore=0)  # a night without a skip is now among her habits
    for each in [*night[:50], *story("a b- c d")]:
        in_time.hear(each)
    found, expected = (side.hear(event(4, "e")).attention for side in (disturbed, in_time))
    assert found == pytest.approx(expected, abs=0.04)
    first = disturbed.hear(event(5, "night-20", minutes=DAY)).tracks[0]
    assert (first.track, first.reason) == ("night-21", "your-order")


def test_late_events_are_reported_and_learnt_as_they_would_have_been_in_time():
    events, in_time, late = story("a b- c d a b- c d"), Steps(), Steps()
    in_time.feed(events)
    late.feed([event(99, "z", minutes=DAY)])
    learnt = late.relevance.ranker.learners[0].unshared
    late.feed(events[::-1])
    fields = ["at", "track", "streak", "opens", "present", "familiarity", "habit", "fresh"]
    found, expected = late.positives.rows[:8][::-1], in_time.positives.rows
    assert found[fields].tolist() == expected[fields].tolist()
    np.testing.assert_array_equal(found["before"], expected["before"])
    np.testing.assert_allclose(found["inputs"], expected["inputs"], atol=0.1)  # skips count against today's rate
    assert late.relevance.ranker.learners[0].unshared - learnt == 8
    in_time.feed([event(99, "z", minutes=DAY)])
    for name in ("verdicts", "skip_rate"):
        np.testing.assert_allclose(head(late)[name].flat[-1], head(in_time)[name].flat[-1], atol=1e-5)


def test_what_late_events_teach_does_not_depend_on_what_the_buffers_held():
    weights = []
    for stale in (0, 9):
        steps = Steps()
        steps.feed(story("a b c d e f g h " * 9, start=1000))
        policy = steps.relevance.ranker.learners[0].policy
        policy._logits[:, ::2] = stale
        steps.feed(story("a b c d e f g h " * 5))
        weights.append(policy.parameters["weights"])
    np.testing.assert_array_equal(*weights)


def test_a_late_skip_in_the_live_session_ends_its_play_streak():
    steps, events = Steps(), story("a b c- d e f")
    steps.feed([*events[:2], *events[3:5], events[2], events[5]])
    assert steps.positives.rows["streak"].tolist() == [0, 1, 2, 3, 2, 2]


def test_a_reward_finds_its_entry_after_late_events_have_moved_it():
    steps = Steps()
    rewards, _ = steps.attention.step(steps.relevance.step(steps.act(story("a b c", start=1000)))[1])
    steps.feed(story("x y"))
    steps.relevance.reward(rewards)
    found = [step.attention for step in steps.relevance.timeline("ana")]
    assert found == pytest.approx(rewards.rows["attention"], abs=0.01)


def test_a_rating_ages_by_the_tracks_after_it_in_time():
    events = [*story("a b c"), event(3, "x", "like"), *story("d e", start=4), event(6, "y", "dislike"), event(7)]
    for seed in range(5):
        steps = Steps()
        steps.feed([events[-1], *random.Random(seed).sample(events[:-1], 7)])
        ratings = steps.relevance.ranker.preferences.get(key_of("ana")).ratings
        assert [(track, it.serial) for track, it in ratings.items()] == [(key_of("x"), 3), (key_of("y"), 5)]


def test_ids_and_history_are_bounded_alike_and_what_is_older_is_refused():
    """A live event, then a backfill that overfills the history, with its oldest events last."""
    events = [event(n, f"t{n % 97}", minutes=n) for n in range(CAPACITY + 300)]
    steps = Steps(UNWEIGHTED)
    for part in (events[200:-200], events[-1:], events[101:200], events[-200:-1]):
        assert len(steps.feed(part)) == len(part)
        steps.save()
    kept = events[101 + DROPPED :]
    twin = steps.restarted()
    assert facts(twin.relevance)[0] == facts(steps.relevance)[0] == [each.track for each in kept]
    assert Counter(key.split(b".")[1] for key in twin.tables[0] if key.count(b".") == 2) == dict.fromkeys(
        (b"ids", b"history"), -(-len(kept) // 64)
    )
    first, actions = twin.offset, twin.act(events)
    assert actions.events == [] and set(actions.too_old) == set(range(first, first + 101 + DROPPED))
    assert twin.sessions.counters["repeated"] == len(kept)
    twin.feed([event(-1, minutes=kept[5].at.timestamp() / 60 - events[0].at.timestamp() / 60 + 0.5, track="new")])
    assert twin.save() < 10_000, "only the pages of the entries whose play streak has changed are written"
    assert facts(twin.restarted().relevance)[0][6] == "new"
    twin.carry(twin.sessions.forget("ana", twin.offset))
    twin.save()
    assert not [key for key in twin.tables[0] if key.startswith(b"%016x" % key_of("ana"))]


def test_the_library_names_what_is_too_old(tmp_path):
    recommender, log = Recommender(), tmp_path / "old.jsonl"
    events = [event(n, minutes=n) for n in range(CAPACITY + 1)]
    recommender._loop.partition_of("ana").sessions.step(events, range(len(events)))
    recommender._loop.partition_of("ana").offset = len(events)
    with pytest.warns(UserWarning, match="'ana' was not applied.*too old"):
        assert recommender.hear(event(-1)) is None
    log.write_bytes(msgspec.json.Encoder().encode_lines([event(-2), event(-3), event(-4, type="dislike")]))
    account = recommender.replay(log)
    assert account.startswith("Read 1 event ") and "Left out 2 rows: too old" in account
    assert recommender.dropped == {"repeated": 0, "too_old": 3}


def test_a_flood_of_touches_is_bounded_and_pushes_out_no_track():
    steps = Steps()
    steps.act(story("a b c"))
    steps.act([event(n, type="touch") for n in range(3, 2 * CAPACITY)])
    steps = steps.restarted()
    assert sum(b".ids." in key for key in steps.tables[0]) <= CAPACITY // 64 + 1
    steps.act(story("a b c"))
    assert steps.sessions.counters["repeated"] == 3


def test_listeners_leave_memory_when_their_ids_crowd_it(monkeypatch):
    monkeypatch.setattr(sessions, "MAX_CACHED_IDS", 250)
    steps = Steps()
    for name in "abcde":
        steps.act(story("t " * 100, name))
        steps.save()
    assert len(steps.sessions._listeners) == 2
    assert steps.act(story("t " * 100, "a")).events == []
