import gc
import tempfile

import numpy as np
import polars as pl
import pytest

from skipwise.schemas.errors import SkipwiseError
from skipwise.streams.logs import read_log, stream_log
from skipwise.streams.logs.timeline import spool

HELD = 600


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "HELD_ROWS", HELD)
    monkeypatch.setattr(spool, "_SAMPLED", 8)
    monkeypatch.setattr(spool, "_GROUP_ROWS", 64)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def folder(tmp_path):
    """Files that overlap in time, run either way, repeat rows, and differ in their columns and spellings."""
    random, folder = np.random.default_rng(0), tmp_path / "log"
    folder.mkdir()
    for number in range(6):
        songs = random.integers(40, size=500)
        rows = pl.DataFrame(
            {
                "user": random.choice([*map(str, range(30)), "Zo\u00eb", "Zoe\u0308"], 500),
                "artist": "Band",
                "title": [f"Song {song}" for song in songs],
                "track_id": [f"t{song}" if song % 2 and number else None for song in songs],
                "timestamp": 1_700_000_001 + 20 * random.integers(1000, size=500),
            }
        ).sort("timestamp", descending=number % 2 == 1)
        if number == 4:
            reasons = pl.Series(random.choice(["trackdone", "fwdbtn"], 500))
            rows = rows.with_columns(reason_end=reasons, ms_played=random.integers(200_000, size=500))
        rows.write_parquet(folder / f"part-{number}.parquet")
    rows.head(100).write_parquet(folder / "part-again.parquet")
    return folder


def test_a_log_sorted_on_disk_is_the_log_read_in_memory(folder, scratch):
    log, counts = read_log(folder), []
    stream = stream_log(folder, on_rows=counts.append)
    assert list(stream.batches(256)) == list(log.batches(256))
    assert list(stream.batches(7, limit=1000)) == list(log.batches(7, limit=1000))
    assert stream.summary == log.summary
    assert counts[-1] == 3100
    assert sum(log.summary.left_out.values()) == 105  # the last file, and five plays that two others share
    assert pl.concat(stream.frames()).equals(log.events)
    assert max(map(len, stream.frames())) < 1.5 * HELD


def test_its_files_go_with_it(folder, scratch):
    stream = stream_log(folder)
    assert list(scratch.rglob("*.parquet"))
    del stream
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_folder_that_cannot_be_written_is_named(folder, scratch):
    scratch.rmdir()
    with pytest.raises(SkipwiseError, match="set TMPDIR"):
        stream_log(folder)


def test_a_partitioned_data_set_keeps_the_columns_in_its_folders_names(read, tmp_path):
    for name in ("ana", "bo%20b"):
        (folder := tmp_path / "log" / f"user_id={name}").mkdir(parents=True)
        pl.DataFrame({"track": ["a"], "at": [1_700_000_001]}).write_parquet(folder / "part-0.parquet")
    assert read(tmp_path / "log").each("listener") == ["ana", "bo b"]
