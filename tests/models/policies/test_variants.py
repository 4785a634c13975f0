"""A policy with settings of its own."""

import numpy as np
import pytest

from skipwise import Recommender, SkipwiseError
from skipwise.evaluation.listeners import Audience, World
from skipwise.models.attention import weights
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.policies import policy_class
from skipwise.models.policies.base import OUTCOME
from skipwise.models.policies.variants import variant
from skipwise.models.steps.loop import Loop
from skipwise.schemas.settings import Learning, Settings


@pytest.mark.parametrize("weighting", ["none", "cutoff"])
def test_a_variant_learns_from_the_weights_that_its_weighting_gives(weighting):
    class Spy(policy_class("random")):
        def learn(self, examples, outcomes, personal, owners):
            self.seen = outcomes

    random, outcomes = np.random.default_rng(0), np.zeros(200, OUTCOME)
    attention, relevance = random.uniform(0.02, 0.98, (2, 200))
    outcomes["streak"], outcomes["attention"] = random.integers(5, size=200), attention
    outcomes["weight"] = list(map(weights.weight.py_func, attention, relevance))
    policy = variant(Spy, f"spy+weighting={weighting}")(Settings(), Catalogue())
    policy.learn(None, outcomes, None, None)
    wanted = [weights.guess_attention.py_func(row, weights.WEIGHTINGS[weighting]) for row in outcomes.view(np.recarray)]
    assert policy.seen["attention"].tolist() == wanted
    assert policy.seen["weight"] == pytest.approx(list(map(weights.weight.py_func, wanted, relevance)), abs=1e-4)
    assert outcomes["attention"] == pytest.approx(attention)


def test_a_policy_is_its_own_challenger_and_each_arm_has_its_model():
    name, models = "skipwise+weighting=none+temporal-signals=false", []
    loop = Loop(Settings(Learning(challenger=name)), partitions=1)
    loop.on_model = models.append
    fed = loop.feed(Audience(World(seed=3, listeners=12, tracks=120), seed=3).history(600))
    loop.run_batch(loop.batch.due(overdue=True))
    assert {answer.policy for answer in fed.recommendations()} == {"skipwise", name}
    usual, changed = (learner.policy for learner in loop.partitions[0].relevance.ranker.learners)
    assert (usual.settings.learning.weighting, changed.settings.learning.weighting) == ("attention", "none")
    zeros = {policy: (arrays["weights"] == 0).sum() for policy, arrays in models[-1].policies.items()}
    assert zeros[name] > zeros["skipwise"]  # the temporal signals' weights
    assert models[-1].figures["challenger_movement"] > 0


def test_a_saved_state_keeps_a_variant_of_a_built_in_policy(tmp_path):
    Recommender(policy="random+seed=7").save(tmp_path / "state")
    event = {"id": "e-1", "listener": "ana", "track": "t-4", "type": "play", "at": "2009-05-04T23:08:57Z"}
    assert Recommender.load(tmp_path / "state").hear(event).policy == "random+seed=7"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"challenger": "skipwise"}, "add them to its name"),
        ({"challenger": "skipwise+explore=0.5"}, "cannot set 'explore'; choose from weighting"),
        ({"challenger": "skipwise+weighting=some"}, "has a bad setting"),
        ({"challenger": "skipwise+seed"}, "has a bad setting"),
        ({"challenger": "best+seed=1"}, "there is no policy 'best'"),
        ({"challenger": "skipwise+weighting=attention", "weighting": "none"}, "needs --weighting attention"),
    ],
)
def test_a_bad_variant_is_refused_by_name(settings, message):
    with pytest.raises(SkipwiseError, match=message):
        Recommender(**settings)
