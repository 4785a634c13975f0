"""A small listening history as a log, and commands run in this process."""

import json
from datetime import timedelta

import msgspec
from core import START
from lives import TRACKS

from skipwise import Event
from skipwise.cli.main import main

PEOPLE = [f"person-{number}" for number in range(40)]


def day_of(day, people=PEOPLE):
    """Each hears twelve tracks, starting from a place of their own, and skips every fifth track of the catalogue."""
    events = []
    for place in range(12):
        for number, person in enumerate(people):
            at, row = START + timedelta(days=day, minutes=4 * place, seconds=number), (7 * number + day + place) % 90
            kind = "play" if row % 5 else "skip"
            events.append(Event(f"{day}.{place}", person, TRACKS[row], kind, at, f"artist-{row // 6}", f"Song {row}"))
    return events


def write_log(path, events):
    path.write_bytes(msgspec.json.Encoder().encode_lines(events))
    return path


def run(capsys, *words):
    """The summary of a command that must succeed, and what it said on standard error."""
    status = main([*map(str, words), "--json"])
    out, err = capsys.readouterr()
    assert status == 0, err
    return json.loads(out), err


def refusal(capsys, *words):
    assert main([*map(str, words)]) == 1
    return capsys.readouterr().err.splitlines()[-1]
