"""The manual's own policy, named on the command line of real workers."""

import msgspec
from commands import send, until
from manual import example_policy, taste_for_the_known
from serving import of, workers
from workers import await_rest

from skipwise.schemas.web import Web
from skipwise.streams.broker import free_port
from skipwise.streams.model_store import list_models
from skipwise.streams.topics import EVENTS, partition_of

FLAGS = ["--policy", "mine:Logistic", "--batch-events", "100", "--session-timeout", "4", "--no-smoothing"]


def teach(cluster, events):
    send(cluster, EVENTS, [(each.listener.encode(), msgspec.json.encode(each)) for each in events])
    await_rest(cluster)


def known_less_new(http, listener):
    answer = http("POST", f"{of(listener)}/rank", {"tracks": ["known-0", "unheard"]}).body
    assert answer["policy"] == "mine:Logistic"
    scores = {pick["track"]: pick["score"] for pick in answer["tracks"]}
    return scores["known-0"] - scores["unheard"]


def test_it_learns_is_merged_across_two_workers_and_survives_a_restart(cluster, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(example_policy())
    monkeypatch.chdir(tmp_path)
    cluster = msgspec.structs.replace(cluster, partitions=2)
    assert partition_of(b"ana", 2) != partition_of(b"ben", 2)
    with workers(cluster, tmp_path, Web(web_port=free_port()), Web(web_port=free_port()), flags=FLAGS) as (http, _):
        assert http("PUT", "/v1/tracks/unheard", {"track": "unheard"}).status < 300
        teach(cluster, taste_for_the_known("ben", 1))
        assert abs(known_less_new(http, "ben")) < 0.01
        for start in (0, 300):  # a snapshot of what the first part taught goes out with the second
            teach(cluster, taste_for_the_known("ana", 300, start))
        assert known_less_new(http, "ana") > 0.5
        until(lambda: known_less_new(http, "ben") > 0.2)  # his worker has seen none of her events
    assert list_models(cluster)[0]
    with workers(cluster, tmp_path, Web(web_port=free_port()), flags=FLAGS) as (http,):
        assert known_less_new(http, "ana") > 0.5
        assert known_less_new(http, "ben") > 0.2
