"""A program written against the first release's library, commands and routes. Never edit it to suit a change.

python released_program.py library | commands | routes PORT
"""

import contextlib
import io
import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from skipwise import Event, Listener, Pick, Recommendation, Recommender, SkipwiseError, Track
from skipwise.cli.main import main

EVENING = datetime(2024, 5, 4, 20, tzinfo=UTC)
ALBUM = ["words", "fear", "cut", "slide"]
ANSWER = {"id", "listener", "after", "policy", "model", "attention", "tracks", "probability"}


def write_log():
    rows = [
        f"{listener},{track},Low,{(EVENING + timedelta(days=day, minutes=4 * place)).isoformat()},play"
        for listener in ("bo", "cy")
        for day in range(3)
        for place, track in enumerate(ALBUM)
    ]
    Path("log.csv").write_text("\n".join(["listener,track,artist,at,type", *rows]) + "\n")
    return len(rows)


def library():
    recommender = Recommender(tracks=3, explore=0, per_artist=0, blocked_tracks=["banned"], batch_hours=24, seed=1)
    recommender.put_track(Track("banned", "Can", "Vitamin C", 212000, EVENING, "catalogue", "krautrock", False))
    recommender.put_track({"track": "gone", "class": "catalogue"})
    recommender.retire_track("gone")
    recommender.put_listener(Listener("ana", "f", 31, "Portugal", EVENING))
    for day, album in enumerate([ALBUM, ALBUM[:1]]):
        for place, track in enumerate(album):
            at = EVENING + timedelta(days=day, minutes=4 * place)
            event = Event(f"{day}.{place}", "ana", track, "play", at, "Low", track.title(), 240000, 240000, None)
            answer = recommender.hear(event)
    assert isinstance(answer, Recommendation) and isinstance(answer.tracks[0], Pick)
    assert (answer.listener, answer.after, answer.policy, answer.model) == ("ana", "1.0", "skipwise", 0)
    assert (answer.tracks[0].track, answer.tracks[0].reason, answer.probability) == ("fear", "your-order", 1)
    assert recommender.hear(event=event) is None
    like = {"id": "l", "listener": "ana", "track": "words", "type": "like", "at": "2024-05-05T20:01:00Z"}
    assert recommender.hear(like) is None
    assert {pick.track for pick in recommender.next(listener="ana").tracks} == {"fear", "cut", "slide"}
    ranked = recommender.rank(listener="ana", tracks=["gone", "fear"]).tracks
    assert [(pick.track, pick.reason) for pick in ranked] == [("fear", "your-order"), ("gone", "unavailable")]
    assert (recommender.track("fear").title, recommender.track(track="banned").class_) == ("Fear", "catalogue")
    recommender.forget(listener="ana")
    assert "your-order" not in {pick.reason for pick in recommender.next("ana").tracks}
    assert str(write_log()) in recommender.replay(log="log.csv", encoding="utf-8")
    for mistake in (lambda: Recommender(colour="red"), lambda: recommender.hear({"id": "e"})):
        with contextlib.suppress(SkipwiseError):
            mistake()
            raise AssertionError("a mistake was accepted")


def run(*words):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), write_through=True)) as printed:
        assert main([*words]) == 0, words
    return [json.loads(line) for line in printed.buffer.getvalue().splitlines()]


def commands():
    count = write_log()
    events = run("events", "log.csv")
    assert len(events) == count and events[0].keys() >= {"id", "listener", "track", "type", "at"}
    [sent] = run("replay", "log.csv", "--no-pace", "--json")
    assert sent["events"] == count and sent.keys() >= {"profiles", "topic", "seconds", "log"}
    answers = run("tail", "--from-start", "--listener", "bo", "--limit", str(count // 2), "--json")
    assert [answer["after"] for answer in answers] == [event["id"] for event in events if event["listener"] == "bo"]
    assert answers[-1].keys() >= ANSWER and answers[-1]["tracks"][0].keys() >= {"track", "score", "reason"}
    assert run("forget", "cy", "--wait", "120", "--json")[0].items() >= {"listener": "cy", "erased": True}.items()
    [lag] = run("lag", "--max-seconds", "600", "--json")
    assert lag.keys() >= {"group", "state", "members", "total", "seconds", "status", "partitions"}
    assert lag["partitions"][0].keys() >= {"topic", "partition", "committed", "end", "lag", "seconds", "status"}
    assert run("models", "list", "--json")[0].keys() >= {"pinned", "models"}
    assert run("dead-letters", "resend", "--cause", "future", "--json")[0]["resent"] == 0
    print([event["id"] for event in events])  # they come from the log's content: other ids would count a log twice


def routes(port):
    def call(method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"http://127.0.0.1:{port}{path}", data, {"Content-Type": "application/json"}, method=method)
        try:
            with urlopen(request, timeout=60) as response:
                return response.status, json.load(response)
        except HTTPError as error:
            return error.code, json.load(error)

    def get(path):
        for _ in range(30):  # a write is applied a moment after it is confirmed
            status, body = call("GET", path)
            if status != 504:
                break
        assert status == 200, (path, body)
        return body

    assert get("/healthz")["status"] == get("/readyz")["status"] == "ok"
    assert call("PUT", "/v1/tracks/AC%2FDC", {"artist": "AC/DC", "title": "Ride On"})[0] == 202
    assert call("PUT", "/v1/listeners/di", {"country": "Portugal"})[0] == 202
    events = [
        {"id": f"e-{place}", "listener": "di", "track": track, "type": "play", "at": f"2024-05-07T20:0{place}:00Z"}
        for place, track in enumerate(["a", "b", "c"])
    ]
    assert call("POST", "/v1/events", events[:2]) == (202, {"accepted": 2})
    assert call("POST", "/v1/events", events[2]) == (202, {"accepted": 1})
    answer = get("/v1/listeners/di/next?after=e-2")
    assert answer.keys() >= ANSWER and answer["after"] == "e-2"
    session = get("/v1/listeners/di/session?after=e-2")
    assert session.keys() >= {"listener", "recommendation", "policy", "attention", "steps", "picks", "tracks"}
    assert [step["track"] for step in session["steps"]] == ["a", "b", "c"]
    status, ranked = call("POST", "/v1/listeners/di/rank", {"tracks": ["unknown", "a"]})
    assert status == 200 and [pick["track"] for pick in ranked["tracks"]] == ["a", "unknown"]
    shown = {"model", "events", "series", "lag", "models", "dead_letters", "refusals", "arms", "listeners"}
    assert get("/v1/overview").keys() >= shown
    assert call("DELETE", "/v1/tracks/AC%2FDC")[0] == call("DELETE", "/v1/listeners/di")[0] == 202
    status, problem = call("POST", "/v1/events", {"id": "e-3"})
    assert status == 400 and problem["error"]


if __name__ == "__main__":
    {"library": library, "commands": commands, "routes": routes}[sys.argv[1]](*sys.argv[2:])
