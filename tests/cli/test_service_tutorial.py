"""Runs every command of docs/service.md, on the tests' broker."""

import json
import os
import re
import sys
from pathlib import Path

from commands import until
from manual import ROOT, examples
from services import new_topic
from serving import program

from skipwise.cli.options import as_environment
from skipwise.streams.broker import free_port
from skipwise.streams.child import Child
from skipwise.streams.dead_letters import read_dead_letters


def test_a_service_goes_from_its_files_to_an_experiment_that_calls_its_shuffle_behind(cluster, tmp_path, monkeypatch):
    topic = new_topic(cluster, "playback")
    script = re.sub(r"skipwise broker .*\n", "", "".join(examples("docs/service.md", "sh")))
    script = script.replace("6066", str(free_port())).replace("app.playback", topic)
    script = script.replace("skipwise lag", "skipwise lag --max-seconds 600")  # on a busy machine, it may be behind
    program("curl")
    (tmp_path / "pretend.py").write_text((ROOT / "docs/service/pretend.py").read_text().replace("app.playback", topic))
    monkeypatch.chdir(tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = Child(["bash", "-ec", script], tmp_path / "log", os.environ | as_environment(cluster) | {"PATH": path})
    try:
        until(lambda: not shell.running, 900)
    finally:
        shell.stop(0)
    said = shell.output()
    assert shell.wait() == 0, said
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
