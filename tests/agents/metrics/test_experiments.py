"""Arms that events name: from simulated listeners, through the core's steps and the meter, to the verdict."""

import random
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from core import event
from msgspec.structs import replace

from skipwise.agents.metrics.arms import MAX_NAMED, arms_of, compared
from skipwise.agents.metrics.meter import Meter, all_sums, read_totals
from skipwise.evaluation.listeners import Audience, World
from skipwise.models.rows import joined, key_of
from skipwise.models.steps.loop import Loop
from skipwise.schemas.internal import Rewards, pack
from skipwise.schemas.settings import Batches, Settings
from skipwise.schemas.wire import Pick

WORLD = World(seed=3, listeners=600, tracks=300)


class Metered:
    def __init__(self):
        self.loop = Loop(Settings(batches=Batches(batch_events=2000)), partitions=1)
        self.loop.introduce(WORLD.tracks, [])
        self.meter, self.rewards, self.totals = Meter(self.loop.shared), [], {}

    def take(self, events, learn_only=False):
        (part,) = self.loop.partitions
        answers, rewards, passed_on = part.answer(actions := part.act(events))
        for record in passed_on:
            self.loop.batch.receive(record)
        if self.loop.batch.waiting > 2000:
            self.loop.run_batch(actions.clock)
        self.meter.rewarded(rewards, arms_of(actions, None if learn_only else time.time()))
        self.totals = {
            number: read_totals(pack(each)) for number, each in (self.totals | self.meter.fold(self.totals)).items()
        }
        self.rewards.append(rewards.rows)
        return answers.recommendations()

    def arms(self):
        return compared(*self.meter.pooled(self.totals))


def listen(events, arm_of):
    """The arm "worse" plays a shuffle in place of every other pick of ours."""
    metered, audience, draw, heard = Metered(), Audience(WORLD, seed=3), random.Random(3), 0
    metered.take(Audience(WORLD, start=datetime(2009, 12, 1, tzinfo=UTC)).history(5000))
    metered.rewards.clear()
    while heard < events:
        heard += len(plays := audience.step())
        for answer in metered.take([replace(play.event, arm=arm_of(play.event.listener)) for play in plays]):
            if arm_of(answer.listener) == "worse" and draw.random() < 0.5:
                answer.tracks = [Pick(draw.choice(WORLD.tracks).track, 1, "shuffle")]
            audience.hear(answer)
    return metered


def test_a_worse_outside_arm_is_called_behind_and_the_backfill_counts_in_no_arm():
    metered = listen(20_000, lambda listener: "worse" if key_of(listener) % 2 else "ours")
    arms, (comparison,) = metered.arms()
    assert [arm.arm for arm in arms] == ["ours", "worse"] and metered.totals[0].history == 5000
    assert sum(arm.events for arm in arms) == sum(map(len, metered.rewards))
    assert comparison.difference.skip_rate.low > 0 > comparison.difference.weighted_reward.high


def test_equal_arms_are_called_apart_in_about_one_run_of_twenty():
    """Both arms get our picks, so one simulation serves every draw of the listeners into arms and groups."""
    metered, draw, apart = listen(20_000, lambda _: "all"), np.random.default_rng(0), []
    rows = joined(metered.rewards)
    _, listeners = np.unique(rows["listener"], return_inverse=True)
    for _ in range(1000):
        meter, arms = Meter(metered.loop.shared), draw.choice(["a", "b"], listeners.max() + 1)[listeners]
        rows["listener"] = draw.integers(2**63, size=listeners.max() + 1)[listeners]
        meter.rewarded(Rewards(0, rows), dict(zip(rows["offset"].tolist(), arms.tolist(), strict=True)))
        found = compared(*meter.pooled(meter.fold({})))[1][0].difference
        apart.append([not each.low <= 0 <= each.high for each in (found.skip_rate, found.weighted_reward)])
    assert np.mean(apart, axis=0) == pytest.approx([0.05, 0.05], abs=0.025)


def test_what_counts_for_an_arm_for_the_policy_and_for_neither():
    metered, now = Metered(), datetime.now(UTC)
    long_track = replace(event(1, listener="b"), at=now - timedelta(hours=2), played_ms=6_000_000)
    ours = [replace(event(0), at=now), long_track, event(2, listener="c", recommendation="r-1")]
    metered.take([*ours, event(3, listener="d"), event(4, listener="e", arm="control"), event(5, type="like", arm="x")])
    metered.take([replace(event(6, listener="f", arm="control"), at=now)], learn_only=True)
    arms, comparisons = metered.arms()
    assert [(arm.policy, arm.arm, arm.events) for arm in arms] == [("control", "control", 1), ("skipwise", None, 3)]
    assert (comparisons, metered.totals[0].history, all_sums(metered.totals[0])[0]) == ([], 2, 6)


def test_only_the_latest_arms_are_kept_and_the_totals_lose_nothing(caplog):
    metered = Metered()
    for number in range(40):
        metered.take([event(number, arm=f"arm-{number:02}"), event(number, listener="ben", arm="Control")])
    arms, comparisons = metered.arms()
    assert [arm.arm for arm in arms] == ["Control", *(f"arm-{number}" for number in range(25, 40))]
    assert (arms[0].events, len(comparisons)) == (40, MAX_NAMED * (MAX_NAMED - 1) // 2)
    assert all_sums(metered.totals[0])[0] == 80 and "'arm-00' are given up" in caplog.text
