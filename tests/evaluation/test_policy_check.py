import doctest

import numpy as np
import pytest
from manual import ROOT, example_policy
from scipy.special import expit

from skipwise import Policy, SkipwiseError, check_policy
from skipwise.evaluation import policy_check


class Sound(Policy):
    def __init__(self):
        self.parameters = {"w": np.zeros(len(self.feature_names))}

    def weights(self):
        return self.parameters["w"]

    def score(self, candidates):
        return expit(candidates.features @ self.weights())

    def learn(self, feedback):
        self.weights()[:] += 0.01 * (feedback.reward - expit(feedback.features @ self.weights())) * feedback.features


class Sampling(Sound):
    def score(self, candidates):
        return super().score(candidates) * np.random.default_rng().random(len(candidates.tracks))


class OutOfRange(Sound):
    def score(self, candidates):
        return candidates.features @ self.weights() - 1


class Exclusive(Sound):
    def score(self, candidates):
        if candidates.listener == "":
            raise KeyError("a stranger")
        return super().score(candidates)


class Counting(Sound):
    def score(self, candidates):
        self.weights()[0] += 0.001
        return super().score(candidates)


class Sharing(Sound):
    shared = np.zeros(len(Policy.feature_names))

    def __init__(self):
        self.parameters = {"w": self.shared}


class Secretive(Sound):
    def __init__(self):
        super().__init__()
        self.own = np.zeros(len(self.feature_names))

    def weights(self):
        return self.own


class ByPlace(Sound):
    def score(self, candidates):
        return np.linspace(1, 0, len(candidates.tracks))


def test_the_manuals_policy_and_sound_ones_pass_and_the_manual_lists_the_checks():
    exec(example_policy(), module := {"__name__": "mine"})
    for kind in (module["Logistic"], Sound, Sampling):
        check_policy(kind)
    assert doctest.testmod(policy_check) == (0, 2)
    assert all(f"| `{name}` |" in (ROOT / "docs/library.md").read_text() for name in policy_check.CHECKS)


@pytest.mark.parametrize(
    "kind, check",
    [
        (OutOfRange, "runs"),
        (Exclusive, "unusual_lists"),
        (Counting, "scoring_learns_nothing"),
        (Sharing, "instances_are_apart"),
        (Secretive, "parameters_hold_everything"),
        (ByPlace, "order_does_not_count"),
    ],
)
def test_each_flaw_fails_its_own_check_alone(kind, check):
    with pytest.raises(SkipwiseError) as raised:
        check_policy(kind)
    first, *failures = str(raised.value).splitlines()
    assert kind.__name__ in first and [line.split(":")[0].strip() for line in failures] == [check]


def test_a_check_can_be_left_out_by_its_right_name():
    check_policy(ByPlace, skip=["order_does_not_count"])
    with pytest.raises(SkipwiseError, match="no check 'order'"):
        check_policy(ByPlace, skip=["order"])
    with pytest.raises(SkipwiseError, match="must be a subclass"):
        check_policy(Sound())
