"""Runs every command of docs/tutorial.md and docs/service.md."""

import json
import re
import runpy
from pathlib import Path

from manual import examples, follow_tutorial
from services import new_topic
from serving import program

from skipwise.cli.options import as_environment
from skipwise.streams.broker import free_port
from skipwise.streams.dead_letters import read_dead_letters


def test_a_listener_goes_from_a_history_to_a_radio_that_keeps_to_what_they_put_on(tmp_path, monkeypatch):
    for name in ("curl", "mpd", "mpc", "sox"):
        program(name)
    monkeypatch.chdir(tmp_path)
    said = follow_tutorial("tutorial", {"6066": free_port(), "6601": free_port()}, {"MPD_HOST": "127.0.0.1"})
    genres = runpy.run_path("pretend.py")["GENRES"]

    playlist = re.findall(r"^ +\d\.  (.+) – ", said, re.MULTILINE)
    assert len(playlist) == 6 and "Dusk Trio" in playlist and {*playlist} <= {*genres["Jazz"]}
    files = [Path(line) for line in Path("forge.m3u").read_text().splitlines() if not line.startswith("#")]
    assert len(files) == 20 and all(file.is_file() and file.parent.name in genres["Metal"] for file in files)

    queued = re.findall(r"^([\w &]+) - \w+$", said, re.MULTILINE)
    assert len(queued) > 4 and {*queued[:4]} <= {*genres["Folk"]}
    assert sorted(re.findall(r"\d (like|play|skip): ", said)) == ["like", "play", "skip"]
    export = json.loads(Path("ana.json").read_text())
    assert [each["track"] for each in export["likes"]] == ["Larkspur/1 Amber.flac"] and len(export["history"]) > 1200
    assert "Saved 1 listener and model" in said and "Traceback" not in said


def test_a_service_goes_from_its_files_to_an_experiment_that_calls_its_shuffle_behind(cluster, tmp_path, monkeypatch):
    program("curl")
    monkeypatch.chdir(tmp_path)
    topic, [broker_line] = new_topic(cluster, "playback"), examples("docs/service.md", "sh")[0].splitlines()[:1]
    changes = {broker_line: "", "6066": free_port(), "app.playback": topic}
    changes["skipwise lag"] = "skipwise lag --max-seconds 600"  # on a busy machine, it may be behind
    said = follow_tutorial("service", changes, as_environment(cluster))
    assert "Read 300 tracks" in said and "Read 30,000 events" in said and "7 is erased" in said
    assert f"Group {cluster.prefix}ingest.events.{topic}" in said

    overview, live = (
        json.loads(Path("overview.json").read_text()),
        int(re.search(r"Played (\S+)", said)[1].replace(",", "")),
    )
    assert [arm["arm"] for arm in overview["arms"]] == ["control", "skipwise"]
    assert overview["history"] == 15_000 and not read_dead_letters(cluster)
    assert 0.8 * live < sum(arm["events"] for arm in overview["arms"]) <= live  # the last are not counted yet
    (comparison,) = overview["comparisons"]
    assert comparison["difference"]["skip_rate"]["high"] < 0 < comparison["difference"]["weighted_reward"]["low"]

    export = json.loads(Path("export.json").read_text())
    assert export["profile"]["blocked_artists"] == ["Low"] and all(each["title"] for each in export["history"])
    assert export["history"]
