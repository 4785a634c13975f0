"""A pipeline has one set of settings, whatever each worker is given."""

from commands import until, where
from histories import run
from msgspec.structs import replace
from outside import produce
from restored import backed_up, serving
from serving import event, of
from workers import ForkedWorker, await_rest

from skipwise import Recommender
from skipwise.cli.main import main
from skipwise.schemas.settings import Learning, Rules
from skipwise.schemas.worker import Hosting
from skipwise.streams.topics import EVENTS, TRACKS


def offered(worker):
    return {pick["track"] for pick in worker.http.get(f"{of('ana')}/next")["tracks"]}


def test_workers_share_the_recorded_settings_until_those_are_changed(cluster, tmp_path, capsys):
    cluster, first = replace(cluster, partitions=2), (Rules(blocked_artists=("Loud",)), Learning(challenger="random"))
    with serving(cluster, tmp_path / "first", *first) as worker:
        produce(cluster, TRACKS, [(name, {"track": name, "artist": name.title()}) for name in ("loud", "soft")])
        produce(cluster, EVENTS, [(None, event(f"listener-{n}", "soft")) for n in range(40)])
        until(lambda: sum(arm["events"] for arm in worker.http.get("/v1/overview")["arms"]) == 40)
        await_rest(cluster)
        arms = worker.http.get("/v1/overview")["arms"]
        other = ForkedWorker(cluster, tmp_path / "other", Hosting(session_timeout=1), Learning(challenger="ndb"))
        status, line = other.await_end()
        assert status == 1 and "challenger is 'random', not 'ndb'" in line and "skipwise settings set" in line
        assert worker.stop() == 0

    with serving(cluster, tmp_path / "plain", Rules(blocked_artists=("Loud",))) as worker:
        assert offered(worker) == {"soft"}
        assert worker.http.get("/v1/overview")["arms"] == arms
        backed_up(cluster, tmp_path / "state")
        saved = Recommender.load(tmp_path / "state")._loop.shared.settings
        assert (saved.rules, saved.learning) == first

        # The worker restarts by itself, and the recorded settings now win over its own.
        settings, _ = run(capsys, "settings", "set", "--blocked-artists", "Soft", *where(cluster))
        assert (settings["blocked_artists"], settings["challenger"]) == (["Soft"], "random")
        until(lambda: worker.child.output().count("serving partitions") == 2 and worker.http.ready(), 200)
        assert offered(worker) == {"loud"}
        assert worker.http.get("/v1/overview")["arms"] == arms
        assert worker.stop() == 0

    with serving(
        cluster, tmp_path / "plain", Learning(challenger="random", challenger_share=0.1)
    ) as worker:  # alone, so it may change them
        produce(cluster, EVENTS, [("ana", event("ana", "soft"))])
        until(lambda: worker.http.get("/v1/overview")["all_time"]["plays"] == 41)
        overview = worker.http.get("/v1/overview")
        assert (overview["events"], sum(arm["events"] for arm in overview["arms"])) == (41, 1)

    assert run(capsys, "settings", "reset", "blocked-artists", *where(cluster))[0]["blocked_artists"] == []
    assert main(["settings", "set", "--policy", "best", *where(cluster)]) == 1
    assert main(["settings", *where(cluster)]) == 0
    assert 'policy = "skipwise"\nchallenger = "random"\n' in capsys.readouterr().out


def test_a_restore_gives_a_new_pipeline_the_states_settings_and_leaves_an_old_one_its_own(cluster, tmp_path, capsys):
    Recommender(blocked_artists=["Loud"]).save(tmp_path / "strict")
    Recommender(tracks=3).save(tmp_path / "lax")
    for words in (["strict"], ["lax", "--replace"]):
        run(capsys, "restore", tmp_path / words[0], *words[1:], *where(cluster))
        settings, _ = run(capsys, "settings", *where(cluster))
        assert (settings["blocked_artists"], settings["tracks"]) == (["Loud"], 10)
