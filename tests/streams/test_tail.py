import asyncio
import json

import msgspec
import pytest
from commands import finish, grow, publish, send, start, where

from skipwise.cli.main import main
from skipwise.schemas.wire import Pick, Recommendation, Track
from skipwise.streams.layout import record_partitions
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, SERVED, TRACKS, ensure_topics


def answer(listener, after, *tracks):
    picks = [Pick(track, 0.5, "follows") for track in tracks]
    return listener.encode(), msgspec.json.encode(Recommendation("r", listener, after, "ndb", 3, 0.8, picks))


def named(track, title):
    return track.encode(), json.dumps({"track": track, "artist": "Low", "title": title}).encode()


@pytest.fixture
def cluster(cluster):
    ensure_topics(cluster)
    return cluster


def test_names_come_from_the_tracks_topic_then_the_model_then_later_events(cluster, capsys):
    send(
        cluster,
        EVENTS,
        [named("t2", "Not read"), (b"k", b"{bad"), named("t3", "Heard"), named("t1", "Old")],
        partition=0,
    )
    asyncio.run(publish(cluster, 1, 0, [Track("t1", "Low", "Old"), Track("t2", "Low", "Learnt")], counted={0: 0}))
    send(cluster, TRACKS, [named("t1", "Words"), (b"gone", None)])
    send(cluster, RECOMMENDATIONS, [answer("ana", "e1", "t1", "t2", "t3", "t4")])
    assert main(["tail", "--from-start", "--limit", "1", *where(cluster)]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "ana, after e1 (ndb, model 3, attention 0.80)",
        "   1. Low – Words  (follows, 0.50)",
        "   2. Low – Learnt  (follows, 0.50)",
        "   3. Low – Heard  (follows, 0.50)",
        "   4. t4  (follows, 0.50)",
    ]


def test_a_listeners_answers_are_found_after_the_topic_has_grown(cluster, capsys):
    record_partitions(cluster)
    send(cluster, RECOMMENDATIONS, [answer(name, "e1", "t1") for name in ("ana", "ben", "cy")])
    grow(cluster, [RECOMMENDATIONS], 11)
    for name in ("ana", "ben", "cy"):
        assert main(["tail", "--no-follow", "--json", "--listener", name, *where(cluster)]) == 0
        assert json.loads(capsys.readouterr().out)["listener"] == name


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_terminal_escapes_stay_text(cluster, capsys, flags):
    nasty = "\x1b[2J\x9b31m\x07\r\n\u202e[bold]é"
    send(cluster, TRACKS, [named("t", nasty)])
    send(cluster, RECOMMENDATIONS, [answer(nasty, nasty, "t")])
    main(["tail", "--no-follow", *flags, *where(cluster)])
    lines = capsys.readouterr().out.rstrip("\n").split("\n")
    assert all(line.isprintable() for line in lines)
    if flags:
        assert json.loads(lines[0])["listener"] == nasty
    else:
        assert lines[1] == r"   1. Low – \x1b[2J\x9b31m\x07\r\n\u202e[bold]é  (follows, 0.50)"


def test_served_lists_are_shown_apart_from_the_answers_to_events(cluster, capsys):
    send(cluster, RECOMMENDATIONS, [answer("ana", "e1", "t1")])
    send(cluster, SERVED, [answer("ana", "", "t2")])
    assert main(["tail", "--served", "--no-follow", *where(cluster)]) == 0
    assert capsys.readouterr().out == "ana, on request (ndb, model 3, attention 0.80)\n   1. t2  (follows, 0.50)\n"


def test_it_follows_one_listener_from_now_on(cluster):
    send(cluster, RECOMMENDATIONS, [answer("ana", "old", "t")])
    tail = start("tail", "--listener", "ana", "--limit", 2, "--json", cluster=cluster)
    assert "Following" in tail.stderr.readline()
    others = [answer(f"other-{n}", "theirs", "t") for n in range(40)]
    send(cluster, RECOMMENDATIONS, [*others, answer("ana", "e1", "t"), (b"ana", b"?"), answer("ana", "e2", "t")])
    result = finish(tail)
    assert [json.loads(line)["after"] for line in result.stdout.splitlines()] == ["e1", "e2"]
    assert "is not a recommendation" in result.stderr


def test_it_waits_for_the_first_worker(cluster):
    later = msgspec.structs.replace(cluster, prefix=cluster.prefix + "later.")
    tail = start("tail", "--limit", 1, cluster=later)
    assert "Waiting for a worker" in tail.stderr.readline()
    ensure_topics(later, (RECOMMENDATIONS,))
    send(later, RECOMMENDATIONS, [answer("ana", "first", "t")])
    assert finish(tail).stdout.startswith("ana, after first")
