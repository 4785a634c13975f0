"""The core learns from listeners who react to it: attention, relevance, and through its models."""

from functools import cache

import numpy as np
import pytest

from skipwise.evaluation.listeners import ATTENTION_MODELS, Audience, World
from skipwise.models.attention.weights import weight
from skipwise.models.steps.loop import Loop
from skipwise.schemas.settings import Batches, Learning, Rules, Settings

WORLD = World(seed=5, listeners=150, tracks=300)
EVENTS = 30_000
HEARD = np.dtype([("relevance", float), ("attentive", bool), ("streak", int), ("ours", bool), ("attention", float)])


def start(policy):
    """These listeners have no seed in mind and never tire of a track, so focus and fatigue would hide learning."""
    rules, batches = Rules(focus=0, fatigue_hours=0), Batches(batch_hours=6, batch_events=2000)
    loop = Loop(Settings(Learning(policy=policy), rules, batches), partitions=1)
    for track in WORLD.tracks:
        loop.catalogue.put(track)
    return loop


@cache
def listen(policy):
    """The later half of the tracks that the policy picked, each with the truth and the attention that was scored."""
    loop, audience, streaks, heard = start(policy), Audience(WORLD, seed=5), {}, []
    while len(heard) < EVENTS:
        plays = audience.step()
        fed = loop.feed([play.event for play in plays])
        for (event, attentive, _, relevance), attention in zip(plays, fed.attention, strict=True):
            streak = streaks.get(event.listener, 0) if event.recommendation else -EVENTS
            streaks[event.listener] = 0 if event.type == "skip" else streak + 1
            heard.append((relevance, attentive, streak, event.recommendation is not None, attention))
        for recommendation in fed.recommendations():
            audience.hear(recommendation)
    later = np.array(heard[EVENTS // 2 :], HEARD)
    return later[later["ours"]]


@pytest.mark.parametrize("policy", ["ndb", "skipwise"])
@pytest.mark.long
def test_scored_attention_falls_over_an_untouched_run_and_returns_after_a_skip(policy):
    heard = listen(policy)
    streak, attention = heard["streak"], heard["attention"]
    means = [attention[(streak >= low) & (streak < high)].mean() for low, high in [(0, 1), (2, 5), (7, 12), (15, 99)]]
    assert means[0] > 0.95
    assert means[0] > means[1] > means[2] > means[3]
    assert means[3] < 0.35


@pytest.mark.parametrize(("policy", "margin"), [("ndb", 0.03), ("skipwise", 0.15)])
def test_it_earns_more_true_reward_than_random_picks(policy, margin):
    assert listen(policy)["relevance"].mean() > listen("random")["relevance"].mean() + margin


def test_a_published_model_changes_the_picks():
    loop = start("ndb")
    loop.feed(Audience(WORLD, seed=6).history(1500))
    ranker, names = loop.partitions[0].relevance, [f"t-{row}" for row in range(100)]

    def picks():
        answer = ranker.rank("ana", names)
        return answer.model, [pick.track for pick in answer.tracks[:10]]

    before = picks()
    assert picks() == before
    loop.run_batch(loop.batch.due(overdue=True))
    assert (before[0], picks()[0]) == (0, 1)
    assert picks()[1] != before[1]


@cache
def rewards():
    """For each track that listeners play by themselves: the true p and f, and whether it played to the end."""
    chances, rows = [], []

    def decay(streak, present):
        chances.append(ATTENTION_MODELS["decay"](streak, present))
        return chances[-1]

    audience = Audience(WORLD, seed=7, attention=decay)
    while len(rows) < 100_000:
        rows += [(play.relevance, play.event.type == "play") for play in audience.step()]
    return np.array(chances), *np.array(rows).T


def is_unbiased(weigh):
    """Whether the mean reward is within four standard errors of the true one, for any attention and relevance."""
    p, f, played = rewards()
    errors = np.array([weigh(*truth) for truth in zip(p, f, strict=True)]) * played - f
    groups = [errors[attention & relevance] for attention in (p < 0.5, p >= 0.5) for relevance in (f < 0.5, f >= 0.5)]
    return [abs(group.mean()) < 4 * group.std() / np.sqrt(len(group)) < 0.02 for group in groups]


def test_the_modified_reward_is_unbiased_when_p_and_f_are_true():
    assert all(is_unbiased(weight))


def test_the_same_check_fails_without_the_weight():
    assert not any(is_unbiased(lambda p, f: 1.0))
