import asyncio
import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import msgspec
import psutil
import pytest
from commands import assert_gone, finish, read, send, start, where
from rich.console import Console

from skipwise.cli.demo_stage import Stage
from skipwise.cli.demo_view import screen
from skipwise.cli.main import main
from skipwise.evaluation.listeners import Audience, World
from skipwise.schemas.wire import Event, Pick, Recommendation
from skipwise.streams.audit import Audit, audit
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, ensure_topics

AT = datetime(2009, 5, 4, tzinfo=UTC)


def test_a_log_is_answered_the_manuals_client_works_and_sigkill_leaves_nothing(tmp_path, monkeypatch):
    log, scratch = tmp_path / "log.jsonl", tmp_path / "scratch"
    log.write_bytes(msgspec.json.Encoder().encode_lines(Audience(World(1, listeners=40, tracks=300)).history(5000)))
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    demo = start("demo", log, "--batch-events", 400, "--batch-hours", 1, "--json", "--stay")
    try:
        summary = json.loads(demo.stdout.readline() or pytest.fail(demo.stderr.read()))
        dashboard, brokers = next(
            filter(None, (re.search(r"(http\S+) +Kafka: (\S+)", s) for s in demo.stderr))
        ).groups()
        page = urllib.request.urlopen(dashboard).read()
        manual = (Path(__file__).parents[2] / "docs" / "kafka.md").read_text()
        client = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1].replace("127.0.0.1:9092", brokers)
        picks = subprocess.check_output([sys.executable, "-c", client], text=True, timeout=60)
        family = psutil.Process(demo.pid).children(recursive=True)
        assert list(scratch.glob("skipwise-demo-*"))
    finally:
        demo.kill()
        finish(demo)
    assert summary.items() >= {"events": 5000, "recommendations": 5000, "unanswered": 0, "lag": 0}.items()
    assert summary["models_published"] >= summary["models_taken_up"] >= 2
    assert b"Skipwise" in page
    assert picks.count("'reason'") == 10
    assert_gone(family)
    assert not list(scratch.glob("skipwise-demo-*"))


@pytest.mark.long
def test_simulated_listeners_play_their_picks_on_a_live_screen_until_ctrl_c(cluster, monkeypatch):
    for name, value in {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}.items():
        monkeypatch.setenv(name, value)
    ours, theirs = pty.openpty()
    demo = start("demo", *where(cluster), stderr=theirs)
    os.close(theirs)
    shown = b""
    try:
        while shown.count(b"track by track") < 4:
            shown += os.read(ours, 65536)
        family = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(signal.SIGINT)
        with suppress(OSError):  # Linux's way of saying that the other end has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    finally:
        os.close(ours)
        result = finish(demo)
    assert b"simulated listeners" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back
    assert result.returncode == 0
    assert "from simulated listeners" in result.stdout
    assert_gone(family)

    answers = [json.loads(record.value) for record in read(cluster, RECOMMENDATIONS)]
    firsts = {answer["id"]: answer["tracks"][0]["track"] for answer in answers}
    events = [json.loads(record.value) for record in read(cluster, EVENTS)]
    led = [event for event in events if "recommendation" in event]
    assert led
    assert all(event["track"] == firsts[event["recommendation"]] for event in led)


@pytest.mark.long
def test_a_short_simulation_has_models_and_its_lines_add_up(cluster):
    result = finish(start("demo", *where(cluster), "--limit", 4000, "--json"), 600)
    assert json.loads(result.stdout)["models_published"] >= 1
    lines = re.findall(r"([\d,]+) of 4,000 events sent, ([\d,]+) answered, ([\d,]+) waiting", result.stderr)
    assert lines
    for sent, answered, waiting in ([int(number.replace(",", "")) for number in line] for line in lines):
        assert waiting == sent - answered


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", ["decay", "wander"])
def test_mean_attention_is_near_the_truth_under_every_model(cluster, model, seed):
    flags = "--attention-model", model, "--seed", seed, "--limit", 25_000, "--json"
    result = finish(start("demo", *where(cluster), *flags), 600)
    models = [each for each in json.loads(result.stdout)["attention"] if each["events"] > 500]  # or the truth is luck
    assert len(models) > 3 and sum(each["events"] for each in models) > 20_000
    for each in models:
        assert each["attention"] == pytest.approx(each["truth"], abs=0.1), models


def test_only_events_that_call_for_an_answer_are_waiting():
    stage = Stage("A log", 3)
    stage.on_sent([Event(kind, "ana", "t", kind, AT) for kind in ("play", "like", "skip")])
    answer = Recommendation("r", "ana", "play", "ndb", 1, 1.0, [])
    stage.on_answers([SimpleNamespace(key=b"ana", value=msgspec.json.encode(answer))])
    assert stage.waiting == 1


def test_the_summary_notices_a_missing_answer_and_counts_a_repeat_once(cluster):
    ensure_topics(cluster)
    events = [Event(f"e{n}", "ana", "t", kind, AT) for n, kind in enumerate(["play", "skip", "stop", "like"])]
    answers = [Recommendation("r", "ana", after, "ndb", 0, 1.0, []) for after in ("e0", "e0", "e2")]
    send(cluster, EVENTS, [(b"ana", msgspec.json.encode(event)) for event in events * 2])
    send(cluster, RECOMMENDATIONS, [(b"ana", msgspec.json.encode(answer)) for answer in answers])
    assert asyncio.run(audit(cluster)) == Audit(4, 2, 1, 0, 0, 0, 0)


@pytest.mark.parametrize(("width", "height"), [(80, 24), (140, 50), (60, 14)])
def test_the_screen_fits_and_names_stay_text(width, height):
    stage = Stage("A log", 100)
    for number in range(20):
        listener = f"[red]{number}\x1b[2J"
        stage.on_sent([Event(f"e{number}", listener, "t", "skip", AT, title="[/b]\x1b" + "long " * 50)])
        answer = Recommendation("r", listener, f"e{number}", "ndb", 1, 1.0, [Pick("t", 0.5, "follows")] * 10)
        stage.on_answers([SimpleNamespace(key=listener.encode(), value=msgspec.json.encode(answer))])
    console = Console(width=width, force_terminal=False)
    with console.capture() as capture:
        console.print(screen(stage, width, height))
    assert len(capture.get().splitlines()) < height
    assert "\x1b" not in capture.get()
    assert r"[/b]\x1b" in capture.get()


@pytest.mark.parametrize("words", [["--web-port"], ["--port"]])
def test_a_port_in_use_is_one_line(words, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["demo", *words, str(taken.getsockname()[1])]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith(f"choose another with {words[0]}")


def test_an_unknown_policy_is_one_line_before_anything_starts(capsys):
    assert main(["demo", "--policy", "nbd"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "ndb" in line
