"""What every registered policy must do, through the core that serves it."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from skipwise.evaluation.listeners import Audience, World
from skipwise.models.policies import POLICIES, policy_class
from skipwise.models.steps.loop import Loop
from skipwise.schemas.internal import Model, pack, unpack
from skipwise.schemas.settings import Batches, Learning, Rules, Settings
from skipwise.schemas.wire import Track

WORLD = World(seed=2, listeners=30, tracks=200)
LOG = Audience(WORLD, seed=2).history(3000)

pytestmark = pytest.mark.parametrize("name", POLICIES)


def start(name, seed=0, **rules):
    settings = Settings(Learning(policy=name, seed=seed), Rules(**rules), Batches(batch_hours=4, batch_events=400))
    loop = Loop(settings, partitions=2)
    for track in WORLD.tracks:
        loop.catalogue.put(track)
    return loop


@cache
def served(name):
    """A loop after the log, its answers and its models. Shared between tests, which only read it."""
    loop, models = start(name), []
    loop.on_model = models.append
    return loop, loop.feed(LOG), models


def test_it_is_registered_under_its_own_name(name):
    assert policy_class(name).name == name


def test_every_event_gets_ten_distinct_tracks_with_scores_in_range(name):
    _, fed, _ = served(name)
    recommendations = fed.recommendations()
    assert [answer.after for answer in recommendations] == [event.id for event in LOG]
    for answer in recommendations:
        assert answer.policy == name
        assert len({pick.track for pick in answer.tracks}) == 10
        assert all(0 <= pick.score <= 1 and pick.reason for pick in answer.tracks)
    assert ((fed.relevance >= 0) & (fed.relevance <= 1)).all()


def test_its_scores_tell_candidates_apart(name):
    scores = served(name)[1].rows["scores"][-500:]
    assert np.mean(scores.max(axis=1) > scores.min(axis=1)) > 0.9


def test_a_seed_repeats_exactly(name):
    assert start(name).feed(LOG).rows.tobytes() == served(name)[1].rows.tobytes()


def test_threads_change_no_answer(name):
    loop = start(name)
    with ThreadPoolExecutor(2) as loop.threads:
        assert loop.feed(LOG).rows.tobytes() == served(name)[1].rows.tobytes()


def test_later_events_change_no_earlier_answer(name):
    earlier = start(name).feed(LOG[:2000]).recommendations()
    assert earlier == served(name)[1].recommendations()[:2000]


def test_its_models_are_accepted_and_survive_storage(name):
    models = served(name)[2]
    assert len(models) >= 3
    assert [model.refused for model in models] == [""] * len(models)
    published = models[-1].policies[name]
    stored = unpack(pack(models[-1]), Model).policies[name]
    assert stored.keys() == published.keys()
    for key, array in stored.items():
        assert np.isfinite(array).all()
        assert np.array_equal(array, published[key])


def test_it_picks_only_among_given_candidates(name):
    candidates = np.random.default_rng(0).random((600, 200)).argsort(axis=1)[:, :20].astype(np.int32)
    picks = start(name, allow_repeats=True).feed(LOG[:600], candidates).tracks
    assert (picks[:, :, None] == candidates[:, None, :]).any(axis=2).all()


def test_it_ranks_a_track_that_no_model_knows_for_a_listener_it_never_met(name):
    loop = start(name)
    loop.feed(LOG[:1000])
    loop.catalogue.put(Track("debut"))
    ranked = loop.partition_of("stranger").relevance.rank("stranger", ["debut", "t-1", "t-2"]).tracks
    assert {pick.track for pick in ranked} == {"debut", "t-1", "t-2"}
    assert all(0 <= pick.score <= 1 and pick.reason != "unavailable" for pick in ranked)


def test_ranking_teaches_it_nothing(name):
    loop, undisturbed = start(name), start(name)
    for each in (loop, undisturbed):
        each.feed(LOG[:1000])
    for listener in WORLD.listener_rows:
        loop.partition_of(listener).relevance.rank(listener)
    assert loop.feed(LOG[1000:1500]).recommendations() == undisturbed.feed(LOG[1000:1500]).recommendations()


def test_a_catalogue_of_one_track_is_enough(name):
    loop = Loop(Settings(Learning(policy=name)), partitions=1)
    [answer] = loop.feed(LOG[:1]).recommendations()
    assert [pick.track for pick in answer.tracks] == [LOG[0].track]
