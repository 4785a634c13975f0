"""`skipwise.Policy` in the library. tests/agents/test_outside_policy.py has it in workers."""

import doctest

import numpy as np
import pytest
from core import event, story
from manual import example_policy, taste_for_the_known

import skipwise
from skipwise import Recommender, SkipwiseError
from skipwise.models.policies import public


def test_the_example_in_its_docstring_runs():
    assert doctest.testmod(public) == (0, 1)


def test_the_manuals_policy_is_short_and_learns_from_feedback():
    assert len(example_policy().splitlines()) < 30
    exec(example_policy(), module := {"__name__": "mine"})
    recommender = Recommender(policy=module["Logistic"], batch_events=100)

    def known_less_new():
        scores = {pick.track: pick.score for pick in recommender.rank("ana", ["known-0", "unheard"]).tracks}
        return scores["known-0"] - scores["unheard"]

    recommender.put_track({"track": "unheard"})
    recommender.hear(event(-9, "known-0"))
    assert abs(known_less_new()) < 0.01
    for each in taste_for_the_known("ana", 400):
        answer = recommender.hear(each)
    assert (answer.policy, answer.model > 0) == ("mine:Logistic", True)
    assert known_less_new() > 0.5


def test_it_sees_named_features_and_gets_feedback_weighted_by_attention():
    seen, feedback = [], []

    class Watcher(skipwise.Policy):
        def score(self, candidates):
            seen.append(candidates)
            return [float(track == "b") for track in candidates.tracks]

        def learn(self, given):
            feedback.append(given)

    recommender = Recommender(policy=Watcher, explore=0, allow_repeats=True)
    for each in story("a b c- " + " ".join(f"t{number}" for number in range(20))):
        answer = recommender.hear(each)
    assert (answer.tracks[0].track, answer.tracks[0].score) == ("b", 1)
    last = seen[-1]
    assert (last.listener, last.features.shape) == ("ana", (len(last.tracks), len(last.feature_names)))
    assert last.features[last.tracks.index("c"), last.feature_names.index("own_skipped_last")] == 1
    assert [(each.track, each.played, each.reward, each.weight) for each in feedback[2:4]] == [
        ("c", False, 0, 1),
        ("t0", True, 1, 1),
    ]
    assert 0 < feedback[-1].weight < feedback[-1].reward < 1


def test_as_a_challenger_it_serves_its_share_of_the_listeners():
    class Flat(skipwise.Policy):
        def score(self, candidates):
            return np.full(len(candidates.tracks), 0.5)

    recommender = Recommender(challenger=Flat, challenger_share=0.3)
    served = [recommender.hear(event(n, f"t{n % 7}", listener=f"listener {n}")).policy for n in range(300)]
    assert 60 < sum(name.endswith(".Flat") for name in served) == 300 - served.count("skipwise") < 120


def ones(self, candidates):
    return np.ones(len(candidates.tracks))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"score": lambda self, candidates: 1 / 0}, "failed in score: ZeroDivisionError"),
        ({"score": lambda self, candidates: np.nan * ones(self, candidates)}, "returned NaN"),
        ({"score": lambda self, candidates: 2 * ones(self, candidates)}, "from 0 to 1"),
        ({"score": lambda self, candidates: candidates.features}, "returned the shape"),
        ({"score": lambda self, candidates: None}, "returned the shape"),
        ({"score": ones, "learn": lambda self, feedback: feedback.nothing}, "failed in learn: AttributeError"),
        ({"score": ones, "parameters": {"w": [0.0]}}, "'w' must be a NumPy array"),
        (
            {
                "score": ones,
                "parameters": {"w": np.ones(1)},
                "learn": lambda self, _: self.parameters["w"].fill(np.inf),
            },
            "'w' must stay finite",
        ),
        ({}, "must have a method `score`"),
    ],
)
def test_a_fault_gives_an_error_that_names_the_policy(members, message):
    with pytest.raises(SkipwiseError, match=f"Faulty.*{message}"):
        recommender = Recommender(policy=type("Faulty", (skipwise.Policy,), members))
        for each in story("a b- c"):
            recommender.hear(each)


@pytest.mark.parametrize(
    ("name", "message"), [("no_such_module:Mine", "cannot import"), ("json:JSONDecoder", "must be a subclass")]
)
def test_a_name_that_is_no_policy_is_refused(name, message):
    with pytest.raises(SkipwiseError, match=message):
        Recommender(policy=name)


@pytest.mark.parametrize("role", ["policy", "challenger"])
def test_feedback_names_its_listener_and_time_and_the_candidates_that_were_passed_over(role):
    scored, feedback = {}, []

    class Watcher(skipwise.Policy):
        def score(self, candidates):
            scored.setdefault((candidates.listener, candidates.at), candidates)
            return np.ones(len(candidates.tracks))

        def learn(self, given):
            feedback.append(given)

    recommender = Recommender(**{role: Watcher}, challenger_share=1)
    pairs = zip(story("a b c a b new"), story("c b a- c b a", "ben"), strict=True)
    events = [each for pair in pairs for each in pair]
    events[-1].recommendation = "ours"
    for each in events:
        recommender.hear(each)
    assert [(each.listener, each.track, each.at, each.chosen) for each in feedback] == [
        (each.listener, each.track, each.at, not each.recommendation) for each in events
    ]
    assert (feedback[0].candidates.tracks, feedback[0].place, feedback[-2].place) == ([], None, None)
    again, before = feedback[8], scored["ana", events[6].at]  # her second b, and the list after her second a
    assert again.candidates.tracks == before.tracks and len(before.tracks) > 1 and before.tracks[again.place] == "b"
    assert np.array_equal(again.candidates.features, before.features)
    assert np.array_equal(again.features, before.features[again.place])
    assert before.context[Watcher.context_names.index("bias")] == 1


def test_the_manuals_policy_learns_which_track_is_chosen_next():
    exec(example_policy(), module := {"__name__": "mine"})
    recommender, hits = Recommender(policy=module["Logistic"], allow_repeats=True, explore=0), []
    for number in range(600):  # round and round, never skipping: the rewards say nothing
        answer = recommender.hear(event(number, f"t{number % 30}"))
        hits.append([pick.track for pick in answer.tracks[:1]] == [f"t{(number + 1) % 30}"])
    assert np.mean(hits[-100:]) > 0.9
