"""`learn`, `weigh` and `forget --state`: the commands on logs and saved states that need no broker."""

import struct
from collections import Counter

import numpy as np
import polars as pl
import pytest
from core import event
from histories import PEOPLE, day_of, refusal, run, write_log
from lives import LISTENERS, QUICK_MODELS, life, lists, live
from polars.testing import assert_frame_equal

from skipwise import Recommender
from skipwise.cli import history
from skipwise.models.listeners import cache
from skipwise.models.rows import key_of
from skipwise.schemas.internal import pack
from skipwise.streams.saved import StateFile

EVENTS = day_of(0) + day_of(1) + day_of(2, PEOPLE[:20])


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "log.jsonl", EVENTS)


def counted(path):
    loop = Recommender.load(path)._loop
    tracks = {track: sum(counts) for track, counts in loop.batch.track_counts().items()}
    return tracks, {name: len(loop.partition_of(name).relevance.history(name)) for name in PEOPLE}


def test_learn_saves_every_event_once_though_listeners_leave_memory(tmp_path, capsys, monkeypatch):
    for module, name, value in ((history, "FEED", 64), (history, "FLUSH_EVENTS", 64), (cache, "MAX_CACHED", 1)):
        monkeypatch.setattr(module, name, value)
    (folder := tmp_path / "parts").mkdir()
    rows = pl.read_ndjson(write_log(tmp_path / "log.jsonl", EVENTS)).sample(fraction=1, shuffle=True, seed=0)
    for number, part in enumerate(rows.iter_slices(500)):
        part.write_parquet(folder / f"{number}.parquet")
    summary, said = run(capsys, "learn", folder, "--output", tmp_path / "state", "--batch-events", 400)
    assert (summary["events"], summary["dropped"], summary["model"]) == (len(EVENTS), {}, 3)
    assert "Learnt 64 of 1,200 events" in said
    assert counted(tmp_path / "state") == (Counter(e.track for e in EVENTS), Counter(e.listener for e in EVENTS))
    loaded = Recommender.load(tmp_path / "state")
    assert not any(map(loaded.hear, EVENTS))
    assert loaded.hear(day_of(3)[0]).tracks[0].track == "track-4"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.jsonl", "parts", "state"]


def test_after_learn_every_partition_has_the_same_parameters_though_the_last_step_made_a_snapshot(tmp_path, capsys):
    log = write_log(tmp_path / "log.jsonl", [event(n, f"t{n % 7}") for n in range(250)])
    run(capsys, "learn", log, "--output", state := tmp_path / "state", "--batch-hours", 1)
    parts = Recommender.load(state)._loop.partitions
    assert len({part.relevance.ranker.learners[0].policy.parameters["weights"].tobytes() for part in parts}) == 1


def test_learn_goes_on_from_a_state(tmp_path, log, capsys):
    state = tmp_path / "state"
    run(capsys, "learn", log, "--output", state, "--limit", 500, "--tracks", 4)
    summary, _ = run(capsys, "learn", log, "--output", state, "--state", state)
    assert summary["dropped"] == {"repeated": 500}
    assert counted(state) == (Counter(e.track for e in EVENTS), Counter(e.listener for e in EVENTS))
    assert len(Recommender.load(state).next(PEOPLE[0]).tracks) == 4


def test_no_command_writes_over_a_log(tmp_path, log, capsys):
    other = write_log(tmp_path / "other.csv", EVENTS[:1])
    assert "is not a saved state" in refusal(capsys, "learn", log, "--output", other)
    assert "is the log itself" in refusal(capsys, "weigh", other, "--output", other)
    assert "is not a saved state" in refusal(capsys, "forget", "ana", "--state", other)
    assert "must end in .parquet or .csv" in refusal(capsys, "weigh", log, "--output", tmp_path / "weights.xlsx")
    assert "cannot write" in refusal(capsys, "learn", log, "--output", tmp_path / "no" / "state")
    Recommender().save(state := tmp_path / "state")
    assert "is a saved state, not a log" in refusal(capsys, "learn", state, "--output", tmp_path / "new")
    assert len(other.read_text().splitlines()) == 1


def test_weigh_gives_every_event_the_papers_weight(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(history, "FEED", 200)
    odd = [event(1, type="like", minutes=5000), event(2, minutes=5001, artist="=1+1", title='Say "no",\nthen')]
    log = write_log(tmp_path / "log.jsonl", day_of(0) + odd)
    for name in ("weights.parquet", "weights.csv"):
        summary, _ = run(capsys, "weigh", log, "--output", tmp_path / name)
    table = pl.read_parquet(tmp_path / "weights.parquet")
    assert table.select("id", "listener", "at").rows() == [(e.id, e.listener, e.at) for e in day_of(0) + odd]
    assert table.filter(pl.col("weight").is_null())["type"].to_list() == ["like"]
    attention, relevance, weight = table.select("attention", "relevance", "weight").drop_nulls().to_numpy().T
    assert np.allclose(weight, 1 / (attention + (1 - attention) / relevance), atol=1e-5)
    assert 0 < attention.min() < attention.max() == 1
    text = pl.read_csv(tmp_path / "weights.csv", schema=table.schema)
    assert (summary["quoted"], text["artist"][-1]) == (1, "'=1+1")
    assert_frame_equal(text.drop("artist"), table.drop("artist"))


def test_forget_leaves_no_trace_in_a_saved_state_and_changes_nobody_else(tmp_path, capsys):
    def traces(path, listener):
        with StateFile(path) as state:
            data = b"".join(map(pack, state))
        key = key_of(listener)
        forms = (f"\xab{listener}".encode("latin-1"), b"%016x" % key, struct.pack("<q", key), struct.pack(">q", key))
        return [form in data for form in forms]

    recommender, path, (*others, erased) = Recommender(**QUICK_MODELS), tmp_path / "state", LISTENERS
    live(recommender, [call for call in life(7, 400) if call[0] != "forget"])
    recommender.save(path)
    assert all(traces(path, erased))
    assert run(capsys, "forget", erased, "--state", path)[0]["found"]
    assert not any(traces(path, erased))
    assert not run(capsys, "forget", erased, "--state", path)[0]["found"]
    assert lists(Recommender.load(path), others) == lists(recommender, others)
    recommender.forget(erased)
    recommender.save(tmp_path / "again")
    assert not any(traces(tmp_path / "again", erased))
    assert lists(Recommender.load(path)) == lists(recommender)


@pytest.mark.long
def test_evaluate_starts_from_a_state_and_never_scores_what_that_has_learnt(tmp_path, log, capsys):
    run(capsys, "learn", log, "--output", state := tmp_path / "state")
    later = write_log(tmp_path / "later.jsonl", day_of(3))
    cold, warm = (
        run(capsys, "evaluate", later, "--policies", "skipwise", *flags)[0] for flags in ([], ["--state", state])
    )
    assert warm["policies"]["skipwise"]["hr10"] > 0.9 > cold["policies"]["skipwise"]["hr10"]
    assert "up to 2020-01-03T00:44:19" in refusal(capsys, "evaluate", log, "--state", state)
    whole = write_log(tmp_path / "whole.jsonl", EVENTS + day_of(3))
    both, _ = run(
        capsys, "evaluate", whole, "--policies", "skipwise,most-played", "--state", state, "--from", "2020-01-04"
    )
    assert both["policies"]["skipwise"]["hr10"] > 0.9
