"""Each file of samples/ gives the values that EXPECTED.tsv has for it, however it is saved again."""

import csv
import gzip
import io
import json
from pathlib import Path

import polars as pl
import pytest

SAMPLES = Path(__file__).with_name("samples")
EXPECTED = list(csv.DictReader((SAMPLES / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))
EACH = pytest.mark.parametrize("expected", EXPECTED, ids=lambda row: row["file"])


def settings(expected):
    flags = expected["flags"].split()
    return {flag.removeprefix("--"): value for flag, value in zip(flags[::2], flags[1::2], strict=True)}


def saved_again(path):
    if path.suffix in (".zip", ".xlsx"):
        yield gzip.compress(path.read_bytes())
        return
    text = path.read_text("utf-8-sig")
    if path.suffix == ".jsonl":
        records = [json.loads(line) for line in text.splitlines()]
        yield json.dumps(records, indent=1)
        yield pl.json_normalize(records).write_csv()
    elif path.suffix == ".json":
        yield "\ufeff" + json.dumps(json.loads(text), sort_keys=True)
    else:
        separator = max("\t;,", key=text.count)
        out = io.StringIO()
        rows = csv.reader(text.splitlines(), delimiter=separator)
        csv.writer(out, delimiter="," if separator == ";" else ";", quoting=csv.QUOTE_ALL).writerows(rows)
        yield "\ufeff" + out.getvalue()


@EACH
def test_a_sample_gives_its_values(read, expected):
    got = read(SAMPLES / expected["file"], **settings(expected))
    found = {
        "events": str(len(got.events)),
        "first": f"{got.events[0].at:%FT%T}",
        "last": f"{got.events[-1].at:%FT%T}",
        "tracks": str(len(set(got.each("track")))),
        "types": " ".join(got.each("type")),
        "artists": " ".join({str(artist) for artist in got.each("artist")}),
    }
    wanted = {name: expected[name] for name in found if expected[name]}
    assert {name: found[name] for name in wanted} == wanted
    assert (got.summary.bad, got.summary.listeners) == (0, 1)


@EACH
def test_a_sample_saved_again_gives_the_same_events(read, expected):
    path = SAMPLES / expected["file"]
    events = read(path, **settings(expected)).events
    for content in saved_again(path):
        assert read(content, **settings(expected)).events == events


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("youtube-takeout.json", "2e0e129706ce7151 4b7b94abcfcc2e09 631e7557cfdb8774"),
        ("spotify-recently-played.csv", "21740d8dd5355ac8 4b862c75c4faad4f 7883d28bee00bfa4 fd308d8ca53a9fbf"),
        ("spotify-offline-batch.json", "56308e8139898297 72bf03378af3fc1c d3fa6c79157fcce4"),
        ("spotify-csv-without-reason.csv", "0a2ca7044331bbe7 157b5819c9ee87fe 723c6ffd386a78de"),
        ("rockbox-tz-utc.scrobbler.log", "7bc59f5470c87e26 ae43c69ebf044b5f cb570a63bb68183c"),
        ("same-track-with-and-without-mbid.jsonl", "541c13aad4c60e1c 5526dff7d9ff74ba c593e3834e2cc768"),
        ("nfd-listener-nbsp-title.csv", "13d72a7d5a3e1b55 5e0e891b175eeba8 f99c99845d6f18fa"),
        ("artist-list.csv", "37a556a41245a733 b02db2bc8201f092"),
        ("clocks-go-back.csv", "1e977fd8309dcb45 24506144b54f9908 2b06c9e05747e402 80df4075806bf84b"),
        ("deezer.csv", "20eb67c86bd4a7b3 66a1399b7da7ea03 7a9d9ec9dadc6079 a346c1bd8786589e"),
        ("letter-case.csv", "7a5710d6da5b2d55 8827453315d7d0f6 cd9c58cd091f9c47"),
        ("same-title-two-albums.csv", "16c0e375dab739d7 2606162c4a4ae3d8 644753023fa3cdd6 88ce7e837bf0bbdc"),
        ("youtube-channel.json", "2e0e129706ce7151 a784ca6b31ecf49f"),
    ],
)
def test_corrected_events_keep_the_ids_that_earlier_releases_gave(read, name, ids):
    [expected] = [row for row in EXPECTED if row["file"] == name]
    assert sorted(read(SAMPLES / name, **settings(expected)).each("id")) == ids.split()
