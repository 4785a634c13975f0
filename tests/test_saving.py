import random
import sys

import numpy as np
import pytest
from lives import LISTENERS, QUICK_MODELS, life, lists, live

from skipwise import Policy, Recommender, SkipwiseError
from skipwise.models.policies import POLICIES
from skipwise.models.saving import working


class Linear(Policy):
    def __init__(self):
        self.parameters = {"weights": np.zeros(len(self.feature_names))}

    def score(self, candidates):
        return 1 / (1 + np.exp(-candidates.features @ self.parameters["weights"]))

    def learn(self, feedback):
        self.parameters["weights"] += 0.01 * (feedback.reward - 0.5) * feedback.features


CASES = [
    *({"seed": seed} for seed in range(2)),
    {"batch_events": 5000},
    {"weighting": "cutoff", "release_share": 0.3, "per_artist": 2, "explore": 0.3, "blocked_artists": ["artist-2"]},
    {"challenger": "ndb"},
    {"policy": "sbucb", "challenger": Linear},
    *({"policy": name} for name in sorted(POLICIES.keys() - {"skipwise", "ndb", "sbucb"})),
]


@pytest.mark.parametrize(("seed", "settings"), list(enumerate(CASES)), ids=str)
def test_saving_loading_and_going_on_is_the_same_as_never_stopping(tmp_path, seed, settings):
    calls, path = life(seed, 350 if "policy" in settings else 600), tmp_path / "state"
    classes = {name: value for name, value in settings.items() if isinstance(value, type)}
    steady, stopping, saving = (Recommender(**QUICK_MODELS | settings) for _ in range(3))
    stops = [0, *sorted(random.Random(seed).sample(range(len(calls)), 4)), len(calls)]
    for part in map(slice, stops, stops[1:]):
        expected = live(steady, calls[part])
        assert live(stopping, calls[part]) == expected
        stopping.save(path)
        stopping = Recommender.load(path, **classes)
        if seed == 0:
            assert live(saving, calls[part]) == expected
            saving.save(path)
    assert lists(stopping) == lists(steady)
    assert steady.next("nobody").model >= 1 or "batch_events" in settings


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    recommender, calls, path = Recommender(**QUICK_MODELS, tracks=7), life(99, 500), tmp_path_factory.mktemp("s") / "s"
    live(recommender, calls)
    recommender.save(path)
    return recommender, calls, path


def test_another_release_gets_all_but_the_working_memory(saved, monkeypatch):
    before, calls, path = saved
    monkeypatch.setattr(working, "code_hash", lambda: "another")
    after = Recommender.load(path)
    assert after._loop.batch.track_counts() == before._loop.batch.track_counts()
    assert after._loop.batch.waiting == before._loop.batch.waiting > 0
    assert {name: after.track(name) for name in after._loop.catalogue.rows} == {
        name: before.track(name) for name in before._loop.catalogue.rows
    }
    for listener in LISTENERS:
        ours, theirs = (each._loop.partition_of(listener).relevance.timeline(listener) for each in (after, before))
        assert ours == theirs
    old, new = ([{pick.track for pick in picks} for picks in lists(each).values()] for each in (before, after))
    assert sum(len(a & b) for a, b in zip(old, new, strict=True)) > 0.8 * sum(map(len, old))
    forgotten = {arguments[0] for method, arguments, _ in calls if method == "forget"}
    events = [arguments[0] for method, arguments, _ in calls if method == "hear"]
    assert not any(after.hear(event) for event in events if event.listener not in forgotten)


def test_one_that_has_heard_nothing_is_saved_too(tmp_path):
    Recommender().save(tmp_path / "state")
    assert live(Recommender.load(tmp_path / "state"), life(0, 20)) == live(Recommender(), life(0, 20))


def test_settings_are_saved_and_can_be_replaced(saved):
    path = saved[2]
    assert len(Recommender.load(path).next(LISTENERS[0]).tracks) == 7
    assert len(Recommender.load(path, tracks=2).next(LISTENERS[0]).tracks) == 2
    with pytest.warns(UserWarning, match="has not trained the policy cdb"):
        assert Recommender.load(path, policy="cdb").next(LISTENERS[0]).policy == "cdb"


def test_a_name_in_a_saved_state_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "guest.py").write_text("import skipwise\nclass Guest(skipwise.Policy):\n def score(self, c): ...")
    monkeypatch.syspath_prepend(tmp_path)
    Recommender(policy="guest:Guest").save(tmp_path / "state")
    del sys.modules["guest"]
    with pytest.raises(SkipwiseError, match="'guest:Guest', which is not built in"):
        Recommender.load(tmp_path / "state")
    assert "guest" not in sys.modules
    Recommender.load(tmp_path / "state", policy="guest:Guest")
    del sys.modules["guest"]
