"""A listener's profile, export and merge, on two real workers."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from commands import finish, read, send, start, until
from serving import event, of
from workers import await_rest

from skipwise.streams.dead_letters import read_dead_letters
from skipwise.streams.routing import MERGE
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, SESSIONS_TABLE, partition_of


@pytest.fixture(scope="module")
def both(start_workers):
    return start_workers({}, {})


def in_partition(client, name, partition):
    names = (f"{name}-{number}" for number in count())
    return next(each for each in names if partition_of(each.encode(), client.cluster.partitions) == partition)


def listening(listener, tracks, minutes_ago):
    began = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    times = ((began + timedelta(minutes=4 * number)).isoformat() for number in count())
    return [event(listener, track, at=at, title=track.title()) for track, at in zip(tracks, times, strict=False)]


def post(client, events):
    for first in range(0, len(events), 1000):
        assert client("POST", "/v1/events", events[first : first + 1000]).status == 202


def heard(client, listener):
    return [each["track"] for each in client("GET", f"{of(listener)}/export").body.get("history", [None])]


def test_a_profile_is_read_and_changed_a_field_at_a_time_on_any_worker(both):
    one, other = both
    assert one.get(of("pat")) == {"listener": "pat"}
    assert one("PUT", of("pat"), {"age": 30, "blocked_artists": ["Low"], "country": "Peru"}).status == 202
    answer = other("PATCH", of("pat"), {"age": 31, "country": None, "nickname": "p"})
    assert (answer.status, answer.body) == (202, {"accepted": 1, "ignored": ["nickname"]})
    assert one.get(of("pat")) == {"listener": "pat", "age": 31, "blocked_artists": ["Low"]}

    changes = [{"gender": "f"}, {"joined": "2020-01-01T00:00:00Z"}, {"any_tags": ["dub"]}, {"min_duration_ms": 0}]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda n: both[n % 2]("PATCH", of("pat"), changes[n]).status, range(4))) == {202}
    profile = other.get(of("pat"))
    assert all(each.items() <= profile.items() for each in changes) and profile["blocked_artists"] == ["Low"]

    for body, words in [({"age": -1}, "age"), ({"blocked_artist": []}, "did you mean"), ({"listener": "x"}, "differs")]:
        answer = one("PATCH", of("pat"), body)
        assert answer.status == 400 and words in answer.body["error"]
    assert one("DELETE", of("pat")).status == other("PATCH", of("pat"), {"age": 5}).status == 202
    await_rest(one.cluster)
    assert one.get(of("pat")) == {"listener": "pat", "age": 5}


def test_an_export_that_is_larger_than_a_kafka_record_is_whole_by_every_way(both, tmp_path):
    one, name = both[0], "AC/DC fan 🎵"
    events = listening(name, [f"track {number % 500} " + "la" * 40 for number in range(5000)], 30_000)
    events[-1] |= {"type": "skip", "played_ms": 50_000, "duration_ms": 200_000, "chosen": True}
    events += [event(name, "liked", "like", artist="Low"), event(name, "hated", "dislike"), event(name, "now", "start")]
    post(one, events)
    blocked = ["é" * 500 + str(number) for number in range(1000)]
    assert {client("PATCH", of(name), {"blocked_tracks": blocked}).status for client in both} == {202}
    await_rest(one.cluster)
    export, again = (client.get(f"{of(name)}/export") for client in both)
    assert export == again and len(json.dumps(export)) > 2**21
    assert [each["track"] for each in export["history"]] == [each["track"] for each in events[:-3]] + ["now"]
    assert export["history"][-2].items() >= {"type": "skip", "played_share": 0.25, "started_by": "hand"}.items()
    assert [(each["track"], each["artist"]) for each in export["likes"] + export["dislikes"]] == [
        ("liked", "Low"),
        ("hated", None),
    ]
    assert export["profile"]["blocked_tracks"] == blocked
    assert finish(start("backup", tmp_path / "state", cluster=one.cluster)).returncode == 0
    for way in ([], ["--url", one.url], ["--state", tmp_path / "state"]):
        assert json.loads(finish(start("export", name, *way, cluster=one.cluster)).stdout) == export


def test_merges_between_all_partitions_count_once_through_a_crash_and_erasing_the_account_erases_all(both):
    one, other = both
    cluster, account = one.cluster, in_partition(one, "account", 0)
    guests = [in_partition(one, "guest", partition) for partition in range(cluster.partitions)]
    sent = listening(account, ["own"], 1000)
    for number, guest in enumerate(guests):
        sent += listening(guest, [f"{number}.{n}" for n in range(100)], 3000 - 500 * number)
        sent.append(event(guest, f"hated-{number}", "dislike"))
        assert other("PUT", of(guest), {"blocked_artists": [guest], "age": 20 + number}).status == 202
    post(one, sent)
    for client in both:
        for guest in guests:
            assert client("POST", f"{of(guest)}/merge", {"into": account}).status == 202
    for client in both:
        client.worker.kill()
        client.worker.start()
    until(lambda: one.ready() and other.ready(), 200)
    late = event(guests[1], "late")
    until(lambda: one("POST", "/v1/events", [*sent, late, late]).status == 202)
    expected = [each["track"] for each in sorted([*sent, late], key=lambda each: each["at"]) if each["type"] == "play"]
    until(lambda: len(heard(other, account)) >= len(expected), 200)
    await_rest(cluster)
    export = one.get(f"{of(account)}/export")
    assert [each["track"] for each in export["history"]] == expected and all(
        each["title"] for each in export["history"][:-1]
    )
    assert (len(export["dislikes"]), sorted(export["merged"])) == (len(guests), sorted(guests))
    assert export["profile"] == {"listener": account, "age": 20, "blocked_artists": guests}
    assert all(heard(one, guest) == [] and other.get(of(guest)) == {"listener": guest} for guest in guests)
    answers = [json.loads(record.value) for record in read(cluster, RECOMMENDATIONS) if record.key == account.encode()]
    assert f"{guests[1]}/{late['id']}" in {answer["after"] for answer in answers}
    for listener, into, status in [(guests[0], "another", 409), (account, guests[0], 409), (account, account, 400)]:
        assert one("POST", f"{of(listener)}/merge", {"into": into}).status == status

    assert other("DELETE", of(account)).status == 202
    await_rest(cluster)
    post(one, sent)
    await_rest(cluster)
    assert not any(heard(one, listener) for listener in (account, *guests))
    table = b"".join(value or b"" for value in {r.key: r.value for r in read(cluster, SESSIONS_TABLE)}.values())
    assert b"guest-" not in table and b"account-" not in table


def test_a_record_that_only_claims_to_be_a_merge_is_a_dead_letter(both):
    cluster = both[0].cluster
    part = {
        "type": "belongings",
        "listener": "a",
        "merged": {"b": 1},
        "at": 1,
        "entries": [[1, 1, 0, 9, 0, 0, 0, 0, 0, 0]],
    }
    send(cluster, EVENTS, [(b"a", b"{"), (b"a", None), (b"a", json.dumps(part).encode())], headers=[MERGE])
    until(lambda: len(read_dead_letters(cluster)) == 3)
    assert all("not part of a merge" in letter.cause for letter in read_dead_letters(cluster))
