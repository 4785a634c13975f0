import doctest
from pathlib import Path

import msgspec
import pytest
from core import story

from skipwise import Recommender, SkipwiseError
from skipwise import library as module


def test_the_example_in_its_docstring_runs():
    assert doctest.testmod(module) == (0, 3)


def test_the_example_in_the_docs_runs(capsys):
    page = (Path(__file__).parents[1] / "docs" / "library.md").read_text()
    exec(page.split("```python")[1].split("```")[0], {})
    assert "Pick(track='cut'" in capsys.readouterr().out


def test_it_learns_from_a_log_and_answers_ranks_and_forgets(tmp_path):
    log = tmp_path / "events.jsonl"
    log.write_bytes(b"\n".join(map(msgspec.json.encode, story("a b c d e") + story("a", start=100))))
    recommender = Recommender(tracks=3)
    assert "6 events" in recommender.replay(log)
    recommender.put_track({"track": "b", "artist": "Low", "title": "Words"})
    assert recommender.track(recommender.next("ana").tracks[0].track).title == "Words"
    recommender.retire_track("c")
    ranked = recommender.rank("ana", ["nowhere", "c", "e", "b"]).tracks
    assert [(pick.track, pick.reason == "unavailable") for pick in ranked] == [
        ("b", 0),
        ("e", 0),
        ("nowhere", 1),
        ("c", 1),
    ]
    [again] = story("a")
    assert recommender.hear(again) is None
    recommender.forget("ana")
    assert recommender.hear(again).after == "e0"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Recommender(trakcs=3), "no setting 'trakcs'"),
        (lambda: Recommender(tracks=0), "tracks"),
        (lambda: Recommender(policy="best"), "no policy 'best'"),
        (lambda: Recommender().hear({"id": "1"}), "listener"),
        (lambda: Recommender().rank("ana", "abc"), "array"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(SkipwiseError, match=message):
        call()
