import time

import msgspec
import numpy as np
import pytest

from skipwise.evaluation.listeners import ATTENTION_MODELS, Audience, World
from skipwise.schemas.parsing import parse_event
from skipwise.schemas.wire import Pick, Recommendation

WORLD = World(seed=3, listeners=60, tracks=300)


def offer(event, track):
    return Recommendation(f"r-{event.id}", event.listener, event.id, "test", 0, 1.0, [Pick(track, 1.0, "test")])


def plays(audience, steps):
    return [play for _ in range(steps) for play in audience.step()]


def test_a_seed_repeats_and_another_differs():
    first, again, other = (Audience(WORLD, seed).history(500) for seed in (1, 1, 2))
    assert first == again != other
    assert World(seed=3, listeners=60, tracks=300).tracks == WORLD.tracks


def test_events_are_valid_on_the_wire_named_and_in_order():
    log = Audience(WORLD).history(3000)
    assert len({event.id for event in log}) == 3000
    assert [event.at for event in log] == sorted(event.at for event in log)
    for event in log:
        assert parse_event(event.listener.encode(), msgspec.json.encode(event), time.time()) == event
        assert event.artist and event.title


def test_names_stay_distinct_in_a_large_world():
    world = World(listeners=100, tracks=9005)
    assert len({track.title for track in world.tracks}) == 9005
    assert len({track.artist for track in world.tracks}) == 901
    assert len(world.listener_rows) == 100


@pytest.mark.parametrize("track", ["t-7", "from-another-catalogue"])
def test_listeners_play_their_picks_and_name_the_recommendation(track):
    audience, last, followed, total = Audience(WORLD, own_choice=0), {}, 0, 0
    for _ in range(200):
        for play in audience.step():
            event, total = play.event, total + 1
            if event.recommendation:
                assert (event.track, event.recommendation) == (track, last[event.listener].id)
                followed += 1
            last[event.listener] = offer(event, track)
            audience.hear(last[event.listener])
    assert followed > 0.9 * total


@pytest.mark.parametrize("name", ATTENTION_MODELS)
def test_only_an_attentive_listener_skips_and_as_often_as_their_taste_says(name):
    heard = plays(Audience(WORLD, attention=ATTENTION_MODELS[name]), 1500)
    assert all((play.event.type == "skip") == (play.attentive and not play.liked) for play in heard)
    assert 0.3 < np.mean([play.attentive for play in heard]) < 0.8
    for group in ([p for p in heard if p.relevance < 0.5], [p for p in heard if p.relevance >= 0.5]):
        assert np.mean([p.liked for p in group]) == pytest.approx(np.mean([p.relevance for p in group]), abs=0.02)


def test_decay_follows_the_run_and_wandering_only_the_last_track():
    streak, present = np.array([0, 1, 10, 10]), np.array([True, False, True, False])
    assert ATTENTION_MODELS["decay"](streak, present) == pytest.approx([1, 0.9, 0.348678, 0.348678], abs=1e-6)
    assert ATTENTION_MODELS["wander"](streak, present) == pytest.approx([0.9, 0.1, 0.9, 0.1])
