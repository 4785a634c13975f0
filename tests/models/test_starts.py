"""The events `start` and `unrate`."""

from random import Random

import pytest
from core import Steps, event, story
from listening import Player, by, listed, tracks_of
from msgspec.structs import replace

from skipwise import Recommender
from skipwise.models.listeners.history import CAPACITY, CHOSEN, OURS
from skipwise.models.policies import POLICIES
from skipwise.models.rows import key_of
from skipwise.schemas.wire import Query


def start(number, track, **fields):
    return replace(event(number, track, "start", **fields), id=f"s{number}")


def told(steps):
    return " ".join(f"{step.track}:{step.type}" for step in steps.relevance.timeline("ana"))


def test_the_answer_to_a_chosen_start_and_queries_while_it_plays_follow_its_artist():
    player = Player()
    player.radio("g0a0/0", 3)
    before = listed(player.next())
    answer = player.send("g3a1/4", "start", chosen=True)
    assert by("g3a1", before) == 0 and answer.attention == 1
    for tracks in (listed(answer), listed(player.next()), listed(player.next(playlist=True))):
        assert by("g3a1", tracks) >= 2 and "g3a1/4" not in tracks


def test_a_saved_recommender_goes_on_with_what_is_playing(tmp_path):
    player = Player()
    player.send("g3a1/4", "start", chosen=True)
    player.recommender.save(tmp_path / "state")
    assert Recommender.load(tmp_path / "state").next("ana", at=player.now) == player.next()


@pytest.mark.parametrize("overlapping", [False, True])
def test_starts_change_nothing_that_is_learnt(overlapping):
    """Also if each outcome is sent just after the next start, and only the start says how the track was reached."""
    random, plain, starting, sent = Random(0), Steps(), Steps(), []
    tracks = [f"t{random.randrange(30)}" for _ in range(120)]
    for steps in (plain, starting):
        steps.feed([event(n, f"t{n}", listener="ben", minutes=-500) for n in range(30)])
    expected = []
    for n, track in enumerate(tracks):
        origin = random.choice([{"chosen": True}, {"recommendation": "r"}, {}])
        outcome = event(n, track, random.choice(["play", "play", "skip", "stop"]), minutes=4 * n + 200 * (n // 50))
        expected += plain.feed([replace(outcome, **origin)])
        sent.insert(len(sent) - (overlapping and n % 50 > 0), replace(outcome, id=f"s{n}", type="start", **origin))
        sent.append(outcome)
    answers = [answer for each in sent for answer in starting.feed([each])]
    assert [answer.after for answer in answers] == [each.id for each in sent]
    assert [answer for answer in answers if answer.after[0] == "e"] == expected
    assert starting.relevance.history("ana").tobytes() == plain.relevance.history("ana").tobytes()


def test_a_start_whose_outcome_never_comes_is_a_stop():
    steps = Steps()
    steps.feed([start(0, "a"), start(1, "b")])
    assert told(steps) == told(steps.restarted()) == "a:stop b:start"
    steps.feed([start(2, "c"), event(3, "d")])
    assert told(steps) == told(steps.restarted()) == "a:stop b:stop c:stop d:play"
    assert steps.sessions.counts("ana") == (1, 0) and len(steps.deltas.rows) == 1
    steps.feed([start(100, "e")])
    assert told(steps) == "e:start"


def test_an_outcome_that_comes_after_all_takes_the_place_of_its_stop():
    steps = Steps()
    steps.feed([start(0, "a", chosen=True), start(1, "b", recommendation="r"), start(2, "c"), event(2, "c")])
    steps = steps.restarted()
    steps.feed([event(1, "b", "skip", minutes=3.5), event(0, "a")])
    assert told(steps) == told(steps.restarted()) == "a:play b:skip c:play"
    assert steps.relevance.history("ana")["origin"][:2].tolist() == [CHOSEN, OURS]
    assert steps.sessions.counts("ana") == (2, 1)


@pytest.mark.parametrize("minutes", [-2, -0.01, 0, 0.01, 25])
@pytest.mark.parametrize("order", [1, -1])
def test_an_outcome_need_not_be_dated_as_its_start_is(minutes, order):
    steps = Steps()
    steps.feed([*[start(0, "a"), event(0, "a", minutes=minutes)][::order], event(10, "b")])
    assert told(steps) == "a:play b:play"


def test_a_track_on_repeat_is_counted_each_time():
    steps = Steps()
    for n in range(3):
        steps.feed([start(n, "a", duration_ms=180_000), event(n, "a")])
    steps.feed([start(3, "a")])
    assert told(steps) == "a:play a:play a:play a:start"


@pytest.mark.parametrize("seed", range(100))
def test_any_order_with_repeats_and_restarts_gives_the_same_history(seed):
    random = Random(seed)
    outcomes = random.choices(["play", "skip", "stop", None], k=random.randint(1, 8))
    events = [start(n, f"t{n}") for n in range(len(outcomes))]
    events += [event(n, f"t{n}", kind) for n, kind in enumerate(outcomes) if kind] + [event(len(outcomes), "last")]
    sent, steps, answered = events + random.sample(events, 2), Steps(), []
    random.shuffle(sent)
    while sent:
        size = random.randint(1, 5)
        answered += [answer.after for answer in steps.feed(sent[:size])]
        sent, steps = sent[size:], steps.restarted() if random.random() < 0.3 else steps
    expected = " ".join([*(f"t{n}:{kind or 'stop'}" for n, kind in enumerate(outcomes)), "last:play"])
    assert told(steps) == told(steps.restarted()) == expected
    assert sorted(answered) == sorted(each.id for each in events)
    assert steps.sessions.counts("ana") == (outcomes.count("play") + 1, outcomes.count("skip"))


def test_a_full_history_takes_starts_and_their_late_outcomes():
    steps, last = Steps(), CAPACITY - 2
    steps.feed([event(n, f"t{n % 50}") for n in range(last)])
    steps.feed([start(last, "a"), event(last + 1, "b"), start(last + 2, "c"), event(last, "a", "skip")])
    assert len(steps.relevance.history("ana")) == CAPACITY
    for side in (steps, steps.restarted()):
        assert told(side).endswith(":play a:skip b:play c:start")
        assert len(side.relevance.next("ana", Query()).tracks) == 10
    assert len(steps.relevance.history("ana")) == CAPACITY  # only the copy had to make room


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_answers_starts_and_learns_after_one_that_never_ended(policy):
    recommender = Recommender(policy=policy, challenger="random" if policy != "random" else "")
    for listener in ("ana", "ben", "cy", "di"):
        events = [*story("a b c- d", listener), start(4, "e", listener=listener), *story("f a-", listener, 5)]
        answers = [recommender.hear(each) for each in events]
        assert [answer.after for answer in answers] == [each.id for each in events] and answers[4].tracks


def test_forgetting_a_listener_ends_what_they_play():
    steps = Steps()
    steps.feed([start(0, "a")])
    steps.save()
    steps.carry(steps.sessions.forget("ana", steps.offset))
    assert told(steps) == told(steps.restarted()) == ""


def test_an_unrate_lets_a_disliked_track_be_offered_again():
    player, [seed, track, *_] = Player(), tracks_of("g1a1")
    query = {"seed_tracks": [seed], "count": 50}
    player.send(track, "dislike")
    assert track not in listed(player.next(**query))
    assert player.send(track, "unrate") is None
    assert track in listed(player.next(**query))


@pytest.mark.parametrize("seed", range(25))
def test_the_latest_rating_or_unrate_holds_in_any_order(seed):
    random = Random(seed)
    kinds = random.choices(["like", "dislike", "unrate"], k=random.randint(1, 5))
    events, steps = [event(n, "a", kind) for n, kind in enumerate(kinds)], Steps()
    for each in random.sample(events, len(events)):
        steps.feed([each])
        steps = steps.restarted()
    ratings = steps.relevance.ranker.preferences.get(key_of("ana")).ratings
    assert [rating.liked for rating in ratings.values()] == {"like": [True], "dislike": [False], "unrate": []}[
        kinds[-1]
    ]
    assert bool(steps.relevance.next("ana", Query()).tracks) == (kinds[-1] != "dislike")
