import json

import msgspec
import pytest
from commands import read, send, where

from skipwise.cli.main import main
from skipwise.schemas.wire import DeadLetter
from skipwise.streams.topics import DEAD_LETTERS, EVENTS, ensure_topics, partition_of

EVENT = b'{"id": "e", "listener": "ana", "track": "t", "type": "play", "at": "2009-05-04T23:08:57Z"}'
GARBAGE = b"\x1b[2J\xff"


@pytest.fixture
def cluster(cluster):
    ensure_topics(cluster, (EVENTS, DEAD_LETTERS))
    topic = EVENTS.name(cluster)
    letters = [
        DeadLetter(topic, 0, 0, "the key is not the record's `listener`", b"bob", EVENT),
        DeadLetter(topic, 0, 1, "not JSON", b"ana", GARBAGE),
        DeadLetter(topic, 0, 1, "not JSON", b"ana", GARBAGE),
        DeadLetter(topic, 0, 2, "too large", b"ana", b"{" * 500, truncated=True),
    ]
    send(cluster, DEAD_LETTERS, [(None, msgspec.json.encode(letter)) for letter in letters], partition=0)
    return cluster


def test_each_letter_is_listed_once_and_as_text(cluster, capsys):
    send(cluster, DEAD_LETTERS, [(b"stray", b"[1")], partition=0)
    assert main(["dead-letters", *where(cluster)]) == 0
    _, *lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 4
    assert lines[1].endswith(r"\x1b[2J\xff")
    assert "another program" in lines[3]


@pytest.mark.parametrize(("flags", "offsets"), [(["--limit", "2"], [1, 2]), (["--cause", "json", "--limit", "1"], [1])])
def test_filters(cluster, capsys, flags, offsets):
    main(["dead-letters", "list", "--json", *flags, *where(cluster)])
    assert [json.loads(line)["offset"] for line in capsys.readouterr().out.splitlines()] == offsets


def test_resend_mends_the_key_and_keeps_what_is_still_bad(cluster, capsys):
    main(["dead-letters", "resend", "--json", *where(cluster)])
    result = json.loads(capsys.readouterr().out)
    assert (result["resent"], result["kept"]) == (1, 2)
    assert [(r.key, r.value, r.partition) for r in read(cluster, EVENTS)] == [(b"ana", EVENT, partition_of(b"ana", 8))]


def test_force_resends_the_original_bytes_but_never_a_cut_record(cluster):
    main(["dead-letters", "resend", "--force", *where(cluster)])
    assert [record.value for record in read(cluster, EVENTS)] == [EVENT, GARBAGE]
