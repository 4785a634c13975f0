"""The learner, with a policy that only keeps accounts, against plain sums."""

from random import Random

import numpy as np
import pytest

from skipwise.models.listeners.cache import nothing_stored
from skipwise.models.policies.base import OUTCOME, BatchedPolicy
from skipwise.models.rows import PLAY, SKIP
from skipwise.models.shared import Shared
from skipwise.models.training.learner import Learner, Waiting
from skipwise.models.training.merging import merge
from skipwise.schemas.settings import Settings

EXAMPLE = np.dtype([("offset", "i8")])
REWARD = np.dtype([("offset", "i8"), ("attention", "f4"), ("weight", "f4")])
NOBODY = np.zeros((1, 0), np.float32)


class Accountant(BatchedPolicy):
    name, additive = "accountant", frozenset({"total"})
    score = prepare = None

    def __init__(self, settings, catalogue):
        self.parameters, self.learnt = {"total": np.zeros(1)}, []

    def learn(self, examples, outcomes, personal, owners):
        self.learnt += zip(examples["offset"].tolist(), outcomes["weight"].tolist(), strict=True)
        self.parameters["total"] += len(examples)


def take(learner, offsets, kinds):
    outcomes = np.zeros(len(offsets), OUTCOME)
    outcomes["played"] = kinds
    offsets = np.array(offsets, np.int64)
    learner.take(Waiting(offsets.tolist(), offsets.view(EXAMPLE), outcomes), NOBODY, np.zeros(len(offsets), np.int32))


@pytest.mark.parametrize("seed", range(20))
def test_each_example_is_learnt_once_in_order_and_with_its_own_reward_however_they_are_batched(seed):
    random, learner = Random(seed), Learner(Shared(Settings(), Accountant), 0, Accountant, nothing_stored)
    kinds = random.choices([PLAY, SKIP], k=200)
    expected = [(offset, 0 if kind == SKIP else random.randrange(1, 9) / 8) for offset, kind in enumerate(kinds)]
    taken = rewarded = 0
    while rewarded < len(kinds):
        if taken < len(kinds) and (rewarded == taken or random.random() < 0.5):
            offsets = range(taken, taken := min(taken + random.randint(1, 12), len(kinds)))
            take(learner, offsets, [kinds[offset] for offset in offsets])
        else:
            part = expected[rewarded : (rewarded := random.randint(rewarded + 1, taken))]
            rewards = np.array([(offset, 1, weight) for offset, weight in part], REWARD)
            learner.reward(rewards, NOBODY, np.zeros(len(part), np.int32))
    assert learner.policy.learnt == expected


@pytest.mark.parametrize("seed", range(20))
def test_after_a_model_a_partition_holds_all_that_was_merged_and_all_of_its_own_that_was_not(seed):
    random, shared = Random(seed), Shared(Settings(), Accountant)
    learners = [Learner(shared, partition, Accountant, nothing_stored) for partition in range(3)]
    model, in_flight, own, merged, numbers = {"total": np.zeros(1)}, [], [0] * 3, [0] * 3, {}
    for step in range(150):
        partition, count = random.randrange(3), random.randint(1, 5)
        take(learners[partition], range(10 * step, 10 * step + count), SKIP)
        own[partition] += count
        if random.random() < 0.3:
            in_flight.append(learners[partition].snapshot(step))
        if random.random() < 0.15:
            cut = random.randint(0, len(in_flight))  # the rest have not yet reached the batch agent
            arrived, in_flight = in_flight[:cut], in_flight[cut:]
            model = merge(model, arrived, Accountant.additive)
            for snapshot in arrived:
                merged[snapshot.partition] += snapshot.events
                numbers[snapshot.partition] = snapshot.number
            shared.parameters, shared.merged = {"accountant": model}, {"accountant": dict(numbers)}
            shared.version += 1
            for number, learner in enumerate(learners):
                learner.follow()
                assert learner.policy.parameters["total"] == sum(merged) + own[number] - merged[number]
