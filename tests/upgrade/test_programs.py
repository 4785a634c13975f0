"""What was written against the first release runs on today's code. To prove its age, it runs on both."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from releases import TODAY, released
from serving import new_cluster

PROGRAM = Path(__file__).with_name("released_program.py")
LIST_FLAGS = """
import argparse, importlib, json, sys
from skipwise.cli.main import main
def note(parser, words):
    [commands] = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    for action in commands.choices[words[0]]._actions:
        found.extend(f"{words[0]} {name}" for name in [*action.option_strings, *(action.choices or ())])
    return argparse.Namespace(run=lambda _: 0)
argparse.ArgumentParser.parse_args, found = note, []
for command in sys.argv[1:]:
    main([command])
print(json.dumps(found))
"""
COMMANDS = "demo broker worker replay events tail lag models dead-letters forget evaluate simulate"


@pytest.fixture(scope="module")
def releases():
    return released("0.1"), TODAY


@pytest.fixture(scope="module")
def served(releases, broker, tmp_path_factory):
    """What each release's worker shows of itself, once the program has used it."""
    found = []
    for release in releases:
        cluster, folder = new_cluster(broker), tmp_path_factory.mktemp("program")
        release = release.with_settings(brokers=cluster.brokers, prefix=cluster.prefix, partitions=2)
        with release.worker(folder / "worker") as (_, api):
            ids = release.python(PROGRAM, "commands", cwd=folder)
            release.python(PROGRAM, "routes", api.port, cwd=folder)
            metrics = set(re.findall(r"^# TYPE ((?:skipwise|kafka)_\w+ \w+)", api.get("/metrics"), re.MULTILINE))
            routes = {(path, verb) for path, verbs in api.get("/openapi.json")["paths"].items() for verb in verbs}
            found.append(SimpleNamespace(ids=ids, metrics=metrics, routes=routes))
    return found


def test_the_library(releases, tmp_path):
    for release in releases:
        release.python(PROGRAM, "library", cwd=tmp_path)


def test_every_flag_is_still_taken(releases):
    old, new = (set(json.loads(release.python("-c", LIST_FLAGS, *COMMANDS.split()))) for release in releases)
    assert "worker --per-artist" in old
    assert old - new == {"events --json", "evaluate --vowpal-events"}  # the changelog has their upgrade steps


def test_every_route_and_metric_is_still_there(served):
    old, new = served
    assert old.routes and old.routes <= new.routes
    assert old.metrics and old.metrics <= new.metrics


def test_a_log_gives_the_same_event_ids(served):
    old, new = served
    assert old.ids == new.ids
