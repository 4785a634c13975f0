from collections import Counter

import numpy as np
import pytest
from core import START, Steps, story

from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.ranking.reasons import REASONS
from skipwise.models.ranking.rules import WORK, Limits, choose, explore
from skipwise.schemas.settings import Rules, Settings
from skipwise.schemas.wire import Track


def stocked(count=300, **rules):
    steps = Steps(Settings(rules=Rules(**rules)))
    for number in range(count):
        steps.shared.catalogue.put(Track(f"t{number}", artist=f"Artist {number // 5}"))
    return steps


def listed(answer):
    return [pick.track for pick in answer.tracks]


def test_a_new_listener_gets_ten_tracks_with_reasons_before_any_model():
    [answer] = stocked().feed(story("t0"))
    assert len(set(listed(answer)) - {"t0"}) == 10
    assert {pick.reason for pick in answer.tracks} <= set(REASONS)


def test_the_session_is_not_repeated_unless_the_listener_loops_and_a_skip_never_is():
    answers = stocked().feed(story("t1 t2 t3- t4 t1"))
    assert not {"t1", "t2", "t3", "t4"} & set(listed(answers[3]))
    assert "t2" in listed(answers[4])
    assert "t3" not in listed(answers[4])


def test_a_repeat_that_we_offered_is_no_sign_of_looping():
    events = story("t1 t2 t3 t1")
    events[-1].recommendation = "ours"
    assert not {"t1", "t2", "t3"} & set(listed(stocked().feed(events)[-1]))


def test_a_new_release_is_offered_before_anyone_has_played_it():
    steps = stocked(30, tracks=50)
    steps.shared.catalogue.put(Track("fresh", released=START))
    [answer] = steps.feed(story("t0"))
    assert [pick.track for pick in answer.tracks if pick.reason == "new-release"] == ["fresh"]


def test_a_listeners_own_order_is_the_first_pick_and_says_so():
    steps = stocked(explore=0)
    steps.feed(story("t7 t90 t33"))
    [answer] = steps.feed(story("t7", start=100))
    assert (answer.tracks[0].track, answer.tracks[0].reason, answer.probability) == ("t90", "your-order", 1)


def test_a_small_catalogue_falls_back_on_played_then_skipped_tracks_but_never_on_blocked_ones():
    steps = stocked(7, blocked_tracks=("t3",), blocked_artists=("ARTIST 1",))
    steps.shared.catalogue.retire("t4")
    assert listed(steps.feed(story("t0- t1"))[-1]) == ["t2", "t1", "t0"]


def test_artists_are_limited_and_discoveries_reserved():
    steps = stocked(per_artist=2, discoveries=0.5)
    known = [f"t{number}" for number in range(150)]
    steps.feed(story(" ".join(known * 2)))
    for answer in steps.feed(story("t0 t1 t2", start=1000)):
        assert len(answer.tracks) == 10
        assert max(Counter(int(track[1:]) // 5 for track in listed(answer)).values()) <= 2
        assert len(set(listed(answer)) - set(known)) >= 5


@pytest.mark.parametrize("seed", range(20))
def test_choosing_with_bars_alone_is_a_stable_sort(seed):
    draw = np.random.default_rng(seed)
    scores, exclusions = draw.integers(0, 9, 30).astype(np.float32), draw.integers(0, 3, 30).astype(np.uint8)
    out, zeros = np.zeros(20, np.int32), np.zeros(30, np.int32)
    catalogue = Catalogue()
    tracks = np.array([catalogue.put(Track(str(number))) for number in range(30)], np.int32)
    known, work = (tracks, catalogue.table, catalogue.by_artist.view), np.zeros((WORK, 30), np.int64)
    choose(
        scores,
        exclusions,
        zeros.astype(np.float32),
        np.zeros((0, 0), np.float32),
        *known,
        Limits(7, 0, 0, 0.0),
        work,
        out,
    )
    assert out.tolist() == np.lexsort((-scores, exclusions))[:20].tolist()


def test_the_recorded_probability_is_how_often_a_track_comes_first():
    scores, exclusions = np.array([0.6, 0.3, 0.1, 0.5], np.float32), np.array([0, 0, 0, 1], np.uint8)
    firsts, stated = Counter(), {}
    for seed in range(20_000):
        picks = np.arange(4, dtype=np.int32)
        probability = explore(scores, exclusions, Limits(7, 0, 0, 0.5), np.uint64(seed), picks)
        firsts[picks[0]] += 1
        stated[picks[0]] = probability
    assert sorted(stated) == [0, 1, 2]
    assert {track: count / 20_000 for track, count in firsts.items()} == pytest.approx(stated, abs=0.01)
