import doctest
import tracemalloc
from datetime import UTC, datetime
from functools import partial

import msgspec
import pytest
from core import event, story
from manual import examples

from skipwise import Event, Recommender, SkipwiseError
from skipwise import library as module


def test_the_example_in_its_docstring_runs():
    assert doctest.testmod(module) == (0, 3)


def test_the_example_in_the_docs_runs(capsys):
    exec(examples("docs/library.md")[0], {})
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
        (lambda: Recommender().next(5), "an id is a string"),
        (lambda: Recommender().next("ana", seeds=["t"]), "unknown field `seeds`"),
        (lambda: Recommender().next("ana", count=101), "count"),
        (lambda: Recommender().similar("nowhere"), "no track 'nowhere'"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(SkipwiseError, match=message):
        call()


@pytest.mark.parametrize(
    "junk", [5, None, b"\xff", "", "x" * 2000, "\ud800", [5], {5: 5}, float("nan"), object()], ids=type
)
def test_any_bad_argument_is_a_skipwise_error(junk):
    recommender = Recommender()
    recommender.put_track({"track": "t"})
    names = ["hear", "replay", "next", "similar", "put_track", "retire_track", "track", "put_listener", "forget"]
    calls = [partial(getattr(recommender, name), junk) for name in names]
    calls += [partial(recommender.rank, junk, ["t"]), partial(recommender.rank, "ana", junk)]
    calls += [partial(recommender.next, "ana", seed_tracks=junk), partial(Recommender, policy=junk)]
    for call in calls:
        with pytest.raises(SkipwiseError):
            call()


def test_one_event_dated_now_does_not_stop_the_models_of_an_older_history():
    def last_model(*first):
        recommender = Recommender(batch_events=100)
        for each in [*first, *(event(n, f"t{n % 30}", listener=f"l{n % 3}", minutes=20 * n) for n in range(600))]:
            answer = recommender.hear(each)
        return answer.model

    assert last_model(Event("now", "ben", "t1", "play", datetime.now(UTC))) >= last_model() >= 3


def test_listeners_who_were_forgotten_hold_no_memory():
    recommender = Recommender()

    def hear_and_forget(numbers):
        for number in numbers:
            recommender.hear(event(number, f"t{number % 20}", listener=f"listener {number}"))
            recommender.forget(f"listener {number}")
        but_examples = tracemalloc.Filter(False, "*/policies/*", all_frames=True)  # a partition keeps its last 256
        return sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces([but_examples]).traces)

    recommender.hear(event(0))
    tracemalloc.start(2)
    try:
        before, after = hear_and_forget(range(100)), hear_and_forget(range(100, 300))
    finally:
        tracemalloc.stop()
    assert (after - before) / 200 < 1500
