import doctest
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec
import pytest
from core import event, story
from manual import examples

from skipwise import Event, Listener, Recommender, SkipwiseError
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
    assert recommender.hear(again) is None
    assert "Left out 6 rows: from before its listener's erasure" in recommender.replay(log)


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


def growth(work, first, then):
    """The bytes that each of the later items adds, less the examples of which a partition keeps its last 256."""
    sizes, but_examples = [], tracemalloc.Filter(False, "*/policies/*", all_frames=True)
    work([10_000])  # loads the kernels
    tracemalloc.start(2)
    try:
        for items in (first, then):
            work(items)
            sizes.append(sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces([but_examples]).traces))
    finally:
        tracemalloc.stop()
    return (sizes[1] - sizes[0]) / len(then)


def test_listeners_who_were_forgotten_hold_no_memory():
    recommender = Recommender()

    def hear_and_forget(numbers):
        for number in numbers:
            recommender.hear(event(number, f"t{number % 20}", listener=f"listener {number}"))
            recommender.forget(f"listener {number}")

    assert growth(hear_and_forget, range(100), range(100, 300)) < 1500


def test_threads_share_it_and_each_listener_keeps_their_filter():
    recommender = Recommender()
    for number in range(200):
        recommender.put_track({"track": f"t{number}", "tags": [f"tag {number % 4}"]})

    def listen(number):
        name, own = f"listener {number}", {f"t{n}" for n in range(number, 200, 4)}
        recommender.put_listener({"listener": name, "require_tags": [f"tag {number}"]})
        for n in range(300):
            recommender.put_track({"track": f"{name} added {n}"})
            for answer in (recommender.hear(event(n, f"t{n % 7}", listener=name)), recommender.next(name)):
                assert len({pick.track for pick in answer.tracks} & own) == 10
        return len(recommender._loop.partition_of(name).relevance.history(name))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(listen, range(4))) == [300] * 4


@pytest.mark.parametrize("settings", [{}, {"seed": 1}], ids=["with working memory", "without"])
def test_an_erasure_outlasts_a_save_and_spares_only_later_events(tmp_path, settings):
    recommender, now = Recommender(), datetime.now(UTC)
    ahead = Event("clock ahead", "ana", "t", "like", now + timedelta(minutes=2))
    for each in (events := [*story("a b"), ahead]):
        recommender.hear(each)
    recommender.forget("ana")
    recommender.save(tmp_path / "state")
    loaded = Recommender.load(tmp_path / "state", **settings)
    assert [loaded.hear(each) for each in events] == [None] * 3
    assert loaded.dropped == {"repeated": 0, "too_old": 0, "erased": 3}
    assert loaded.hear(Event("e0", "ana", "c", "play", now + timedelta(minutes=3))).after == "e0"
    assert [step.track for step in loaded._loop.partition_of("ana").relevance.timeline("ana")] == ["c"]


def test_a_file_of_profiles_changes_only_what_it_states_and_brings_nobody_back(tmp_path):
    (profiles := tmp_path / "profiles.csv").write_text("listener,age,country\nana,31,\nben,40,Peru\ncy,20,Chad\n")
    log = tmp_path / "events.jsonl"
    log.write_bytes(msgspec.json.Encoder().encode_lines(story("a b", "ana") + story("a b", "ben") + story("a b", "cy")))
    recommender = Recommender(allow_repeats=True)
    for name in ("ana", "cy"):
        recommender.put_listener({"listener": name, "country": "Mali", "blocked_tracks": ["a"]})
    del recommender._loop.profiles["cy"]  # as in a state of release 0.2
    recommender.forget("ben")
    recommender.replay(log, profiles=str(profiles))
    assert recommender._loop.profiles == {"ana": Listener("ana", age=31, country="Mali", blocked_tracks=["a"])}
    assert [[pick.track for pick in recommender.next(name).tracks] for name in ("ana", "cy")] == [["b"], ["b"]]


def test_the_first_list_under_a_new_tag_filter_is_full():
    recommender = Recommender()
    for number in range(600):
        recommender.put_track({"track": f"t{number}", "tags": [f"tag {number % 12}"]})
    for number in range(12):
        recommender.put_listener({"listener": f"l{number}", "require_tags": [f"tag {number}"]})
        assert len(recommender.hear(event(0, listener=f"l{number}")).tracks) == 10


def test_a_listener_of_one_event_takes_little_memory():
    recommender = Recommender()

    def hear(numbers):
        # An hour apart, so that each session ends and gives up its candidates.
        recommender._loop.feed([event(n, f"t{n % 20}", listener=f"listener {n}", minutes=61 * n) for n in numbers])

    assert growth(hear, range(2000), range(2000, 4000)) < 4000  # with their counts, which wait for a model
