"""A listener's data in the library. tests/models/test_merging.py has the details of a merge."""

import pytest
from core import event, story

from skipwise import Listener, Recommender, SkipwiseError


def test_a_change_leaves_the_other_fields_and_takes_effect():
    recommender = Recommender()
    recommender.put_tracks({"track": name, "artist": name.title()} for name in ("low", "high"))
    recommender.put_listener({"listener": "ana", "blocked_artists": ["Low"], "age": 30})
    assert recommender.listener("ana", country="Peru", age=None) == Listener(
        "ana", country="Peru", blocked_artists=["Low"]
    )
    recommender.listener("ana").blocked_artists.clear()  # a copy
    assert [pick.track for pick in recommender.next("ana").tracks] == ["high"]
    recommender.listener("ana", blocked_artists=["High"])
    assert [pick.track for pick in recommender.next("ana").tracks] == ["low"]
    assert recommender.listener("stranger") == Listener("stranger")


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"age": 200}, "age"),
        ({"blocked_artist": []}, "did you mean"),
        ({"listener": "b"}, "no field"),
        ({"age": object()}, "valid"),
    ],
)
def test_a_bad_change_changes_nothing(changes, words):
    recommender = Recommender()
    with pytest.raises(SkipwiseError, match=words):
        recommender.listener("ana", country="Peru", **changes)
    assert recommender.listener("ana") == Listener("ana")


def test_a_merge_joins_profiles_happens_once_and_outlives_a_save(tmp_path):
    recommender = Recommender()
    recommender.listener("guest", age=20, country="Peru", artists=["Low"], require_tags=["dub"])
    recommender.listener("ana", age=30, artists=["Can"])
    for each in story("x y-", "guest"):
        recommender.hear(each)
    for _ in range(2):
        recommender.merge("guest", into="ana")
    recommender.save(tmp_path / "state")
    recommender = Recommender.load(tmp_path / "state")
    assert recommender.hear(event(2, "z", listener="guest")).listener == "ana"
    export = recommender.export("ana")
    assert [(each.track, each.type) for each in export.history] == [("x", "play"), ("y", "skip"), ("z", "play")]
    assert export.profile == Listener("ana", age=30, country="Peru", require_tags=["dub"], artists=["Can", "Low"])
    assert recommender.export("guest").profile == Listener("guest")
    for listener, into, words in [
        ("guest", "ben", "already"),
        ("ana", "guest", "that one"),
        ("ana", "ana", "themselves"),
    ]:
        with pytest.raises(SkipwiseError, match=words):
            recommender.merge(listener, into)
