import gzip
import io
import tarfile
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest

from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.wire import Listener
from skipwise.streams.logs import documents, files

LOG = b"listener,track,at\nana,a,2021-10-20T19:07:05Z\n"
PROFILES = b"#id\tgender\tage\tcountry\tregistered\nana\tf\t31\tPortugal\tAug 13, 2006\nbo\t\t\t\t\n"
ANA = Listener("ana", "f", 31, "Portugal", datetime(2006, 8, 13, tzinfo=UTC))


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def parquet():
    out = io.BytesIO()
    pl.read_csv(LOG).write_parquet(out)
    return out.getvalue()


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("log", [LOG, gzip.compress(LOG), parquet()], ids=["text", "gzip", "parquet"])
def test_an_archive_as_downloaded(read, pack, log):
    members = {
        "d/README.txt": LOG.replace(b"ana", b"example"),
        "d/log": log,
        "d/profile.tsv": PROFILES,
        "__MACOSX/d/._log": b"\0",
    }
    got = read(pack(members))
    assert got.events == read(LOG).events
    assert got.log.listeners == [ANA]
    assert len(got.summary.ignored_files) == 1


def test_a_folder_includes_hidden_logs(read, write):
    assert read(write(LOG, "player/.scrobbler.log").parent).each("track") == ["a"]


def test_a_profile_keeps_what_can_be_read(read, write):
    got = read(LOG, profiles=str(write(PROFILES.replace(b"31", b"310"), "profiles")))
    assert got.log.listeners == [Listener("ana", "f", None, "Portugal", ANA.joined)]
    assert "at line 2" in got.summary.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"track,at\n", "no rows"),
        (b"[]", "no records"),
        (b'[\n{"track": "a"},\n{"tr', "line 3: not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"track,at\na,0\n", "every row was left out: 1 dated 1970"),
        (gzip.compress(LOG)[:-12], "cut short"),
        (zipped({"log": LOG})[:-30], "damaged"),
        (tarred({"log": LOG})[:-40], "cut short"),
        (parquet()[:-20], "damaged Parquet"),
        (zipped({"notes.txt": "Hello."}), "no listening history"),
        (zipped({"xl/workbook.xml": ""}), "save it as CSV"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(LOG)))), "nested more than 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gives_one_line(read, content, cause):
    with pytest.raises(SkipwiseError, match=cause) as raised:
        read(content)
    assert "\n" not in str(raised.value)


def test_no_such_file(read, tmp_path):
    with pytest.raises(SkipwiseError, match="absent: No such file"):
        read(tmp_path / "absent")


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"log": content})], ids=["gzip", "zip"])
def test_expansion_is_limited(read, pack):
    with pytest.raises(SkipwiseError, match="over 200 times its size"):
        read(pack(LOG + b"x" * 2 * files.FREE_EXPANSION))


def test_the_number_of_files_is_limited(read, write, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 2)
    members = dict.fromkeys("abc", LOG)
    folder = [write(LOG, f"folder/{name}") for name in members][-1].parent
    for source in (zipped(members), tarred(members), folder):
        with pytest.raises(SkipwiseError, match="more than 2 files"):
            read(source)


def test_a_whole_document_is_limited(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_WHOLE", 100)
    with pytest.raises(SkipwiseError, match="write it as JSON Lines"):
        read([{"track": "a", "at": 1_700_000_000}] * 10)
