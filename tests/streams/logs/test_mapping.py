import json
import random
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import msgspec
import polars as pl
import pytest
from manual import examples
from services import START_MS, calls, manuals_mapping, with_iso_time

from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.ingest import Ingesting
from skipwise.schemas.parsing import parse_event, parse_track
from skipwise.schemas.reading import Reading
from skipwise.schemas.wire import Track
from skipwise.streams.ingest.translator import Translator
from skipwise.streams.logs import read_mapped_catalogue
from skipwise.streams.logs.catalogue import layout
from skipwise.streams.logs.log import events_of
from skipwise.streams.logs.mapping import read_mapping
from skipwise.streams.logs.mapping.file import EVENT_FIELDS

MANUALS = manuals_mapping()
WITHOUT_IDS = MANUALS.replace('id = "messageId"\n', "")
FLAT = 'topic = "t"\n[columns]\nlistener = "u"\ntrack = "t"\ntype = "e"\n'


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_records(values):
    values = (value if isinstance(value, bytes | None) else json.dumps(value).encode() for value in values)
    return [
        SimpleNamespace(topic="t", partition=0, offset=offset, timestamp=START_MS, key=b"7", value=value)
        for offset, value in enumerate(values)
    ]


@pytest.fixture
def translator(write):
    return lambda mapping: Translator(read_mapping(write(mapping, "mapping.toml")), Ingesting())


@pytest.fixture
def both(read, write, translator):
    """Reads the records as a file, and as a topic in one batch and one at a time. Gives the file's and the topic's."""

    def both(records, mapping=MANUALS):
        log = read(lines(records), mapping=str(write(mapping, "mapping.toml")))
        whole = translator(mapping).translate(as_records(records))
        singly = [event for each in as_records(records[:40]) for event in translator(mapping).translate([each]).events]
        assert singly == whole.events[: len(singly)]
        assert {event.id: event for event in whole.events} == {event.id: event for event in log.events}
        assert [letter.cause for letter in whole.letters] == list(log.bad.values())
        return log, whole

    return both


def test_the_manuals_call_becomes_the_manuals_event(both):
    call, event = map(json.loads, examples("docs/mapping.md", "json"))
    log, _ = both([call])
    assert msgspec.json.decode(msgspec.json.encode(log.events)) == [event]


@pytest.mark.parametrize("mapping", [MANUALS, WITHOUT_IDS])
def test_started_and_ended_rows_give_each_play_one_verdict_at_its_start(both, mapping):
    sent = calls(1500)
    log, _ = both(sent, mapping)
    skips = sum(call["properties"]["skipped"] for call in sent) // 2
    assert log.summary.types == {"start": 1500, "skip": skips, "play": 1500 - skips}
    plays = log.each("listener", "track", "at")
    assert len(set(plays)) == 1500 and set(log.each("type")[::2]) == {"start"}


def test_made_ids_follow_from_the_record_whatever_its_spelling_or_place(both, read, write):
    sent = calls(30)
    ids = set(both(sent, WITHOUT_IDS)[0].each("id"))
    again = [with_iso_time(call) | {"userId": str(call["userId"])} for call in sent * 2]
    random.Random(0).shuffle(again)
    log, _ = both(again, WITHOUT_IDS)
    assert len(ids) == 60 and sorted(log.each("id")) == sorted(ids)
    mapping = str(write(WITHOUT_IDS, "mapping.toml"))
    pl.DataFrame(sent).write_parquet(parquet := write(b"", "calls.parquet"))
    assert set(read(parquet, mapping=mapping).each("id")) == ids
    assert set(read(pl.json_normalize(sent).write_csv(), mapping=mapping).each("id")) == ids
    assert set(read(pl.json_normalize(sent).rename(str.upper).write_csv(), mapping=mapping).each("id")) == ids


def test_a_made_id_is_the_same_in_every_release(both):
    assert both(calls(1), WITHOUT_IDS)[0].each("id") == ["2913cc771b567dd7", "8638049f4b6cda8e"]


@pytest.mark.parametrize("unit", [1, 1e3, 1e6, 1e9])
def test_unix_times_in_any_unit(both, unit):
    log, _ = both([{"u": 1, "t": 2, "e": "Play", "w": int(1_700_000_000 * unit)}], FLAT + 'at = "w"')
    assert log.each("listener", "track", "type", "at") == [("1", "2", "play", datetime.fromtimestamp(1.7e9, UTC))]


@pytest.mark.parametrize(
    "more, type_, earlier",
    [
        ({"p": 90, "d": 100}, "play", 90),
        ({"p": 89.9, "d": 100}, "skip", 89.9),
        ({"p": 104}, "skip", 104),
        ({"p": 106}, "play", 106),
        ({"d": 100}, "stop", 0),
        ({"d": 100, "s": False}, "play", 100),
        ({"p": 99, "d": 100, "s": True}, "skip", 99),
        ({"pct": 20, "d": 100}, "skip", 20),
    ],
)
def test_an_end_is_judged_by_how_much_was_played_and_moved_to_its_start(both, more, type_, earlier):
    mapping = FLAT + 'at = "w"\nplayed_s = "p"\nduration_s = "d"\nskipped = "s"\nplayed_pct = "pct"\n[types]\n3 = "end"'
    (event,) = both([{"u": 1, "t": 2, "e": 3, "w": 1_700_000_000} | more], mapping)[0].events
    assert (event.type, event.at.timestamp()) == (type_, pytest.approx(1_700_000_000 - earlier, abs=1e-3))


def test_with_ended_at_only_verdicts_are_moved_and_the_mapping_says_how_times_are_written(both):
    top = 'timezone = "Europe/Lisbon"\ntime_format = "%d/%m/%Y %H:%M"\n'
    mapping = top + FLAT + 'ended_at = "w"\nplayed_s = "p"\n[types]\nsong.next = "skip"\nheart = "like"'
    records = [{"u": 1, "t": 2, "e": name, "w": "01/07/2021 12:00", "p": 60} for name in ("song.next", "heart")]
    found = both(records, mapping)[0].each("type", "at")
    assert [(type_, f"{at:%m-%d %H:%M}") for type_, at in found] == [("skip", "07-01 10:59"), ("like", "07-01 11:00")]


def test_later_paths_fill_in_and_keys_may_hold_dots(both):
    call = calls(1)[0]
    anonymous = call | {"userId": None, "anonymousId": "a-1", "context": {"experiment.arm": "theirs"}}
    assert both([anonymous])[0].each("listener", "arm") == [("a-1", "theirs")]


def test_rows_are_left_out_by_cause_and_bad_ones_name_their_path(both):
    good = calls(1)[1]
    records = [
        good,
        good | {"event": "Page Viewed", "properties": {"trackId": {"no": 1}}},
        {"type": "identify", "userId": 1, "sentAt": START_MS},
        good | {"context": {"traits": {"staff": True}}, "sentAt": "never"},
        good | {"env": "test"},
        good | {"userId": None},
        good | {"properties": {}},
        good | {"sentAt": None},
        good | {"sentAt": "01/02/2021 10:00"},
        good | {"sentAt": 0},
        good | {"userId": {"id": 3}},
    ]
    log, made = both(records, MANUALS + '[only]\nenv = ["", "production"]')
    assert log.summary.left_out == made.left_out
    assert made.left_out == {
        "the type 'Page Viewed', which [types] does not list": 1,
        "no value at event": 1,
        "staff": 1,
        "env is not as [only] has it": 1,
    }
    starts = ["no value at userId or anonymousId", "no value at properties.trackId", "no value at sentAt"]
    starts += ["the time '01/02/2021 10:00' is ambiguous", "dated 1970", "userId is a list or an object"]
    assert [letter.cause[: len(start)] for letter, start in zip(made.letters, starts, strict=True)] == starts
    assert [letter.offset for letter in made.letters] == [5, 6, 7, 8, 9, 10]
    assert made.letters[1].listener == "0" and not any("--" in letter.cause for letter in made.letters)


def test_what_cannot_be_decoded_is_a_dead_letter_and_never_left_out(translator):
    values = [b"{", b"[1]", None, b"\xff", b"\0\0\0\0\x01abc", b"[" * 5000, b""]
    made = translator(MANUALS + '[only]\ntype = "track"').translate(as_records(values))
    assert [letter.value for letter in made.letters] == values and not made.left_out
    assert "give the mapping a registry" in made.letters[4].cause


def test_a_column_of_countless_types_makes_few_causes(translator):
    made = translator(MANUALS).translate(as_records({"event": f"e{n}"} for n in range(500)))
    assert (len(made.left_out), made.left_out.total()) == (21, 500)


def test_a_misspelt_path_is_named_with_the_likely_one(read, write):
    mapping = str(write(MANUALS.replace("lengthMs", "lenghtMs"), "mapping.toml"))
    note = "The mapping finds no column 'properties.lenghtMs' (did you mean 'properties.lengthMs'?)."
    assert note in read(lines(calls(3)), mapping=mapping).summary.notes
    with pytest.raises(SkipwiseError, match=r"no column 'sent_at' \(did you mean 'sentAt'"):
        read(lines(calls(3)), mapping=str(write(MANUALS.replace('"sentAt"', '"sent_at"'), "mapping.toml")))


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("[types]", "[tpyes]", "no key 'tpyes'; did you mean types"),
        ("listener =", "listner =", "no field 'listner'; did you mean listener"),
        ('= "like"', '= "love"', "no type 'love'"),
        ('at = "sentAt"', "", "must name at or ended_at"),
        ('type = "event"', "", "needs a path for type"),
        ('played_ms = "properties.positionMs"', "", '"end" needs played_ms'),
        ("{ context.traits.staff = true }", "{}", "would leave out every row"),
        ("topic =", 'timezone = "Lisbon"\ntopic =', "timezone: 'Lisbon' is unknown"),
        ('= "sentAt"', "= 4", "Expected `str | array`"),
        ('"sentAt"', '"sentAt', "is not TOML"),
    ],
)
def test_a_mistake_in_the_mapping_is_named(write, old, new, words):
    with pytest.raises(SkipwiseError) as error:
        read_mapping(write(MANUALS.replace(old, new), "mapping.toml"))
    assert "mapping.toml" in str(error.value) and words in str(error.value)


def test_tracks_are_mapped_alike_from_a_file_and_a_topic(write, translator):
    mapping = examples("docs/mapping.md", "toml")[2]
    first = {"id": 7, "name": "Words", "artists": [{"name": "Low"}, {"name": "Spring"}], "seconds": 200.5}
    first |= {"genres": ["Slowcore"], "moods": "calm", "album": {"date": "1994"}}
    records = [first, {"id": 8, "name": "Old", "moods": "sad"}, {"id": 8, "name": "New"}, {"name": "No id"}]
    tracks = read_mapped_catalogue(write(lines(records)), Reading(mapping=str(write(mapping, "mapping.toml"))))
    words = Track("7", "Low", "Words", 200_500, 1994, tags=["slowcore", "calm"], artists=["Low", "Spring"])
    assert tracks.records == [words, Track("8", title="New")]
    made = translator(mapping).translate(as_records(records))
    assert list(made.tracks.values()) == tracks.records
    assert (
        [letter.cause for letter in made.letters]
        == [row.cause for row in tracks.summary.bad_rows]
        == ["no value at id"]
    )
    assert translator(mapping).translate(as_records([first, None])).tracks == {"7": None}


def test_evaluation_sees_outcomes_alone_with_what_their_starts_said(both):
    sent = calls(4, listeners=1)
    sent[2]["properties"] |= {"source": "search", "listId": "r-1"}
    (events,) = both(sent)[0].log.without_starts().batches(100)
    assert [(e.chosen, e.recommendation) for e in events] == [
        (False, None),
        (True, "r-1"),
        (False, None),
        (False, None),
    ]


def test_mapped_events_read_back_with_no_mapping(both, read):
    sent = [call | {"context": {"experiment": {"arm": "b"}}} for call in calls(5)]
    events = both([*sent, sent[-1] | {"event": "Track Unsaved", "messageId": "u"}])[0].events
    assert read(msgspec.json.Encoder().encode_lines(events)).events == events


ODD = [None, "", " ", "\0", "é" * 3000, -1, 0, 1e308, -1e308, 2**64 - 1, 0.1, True, [], [[]], {}, {"a": {}}, "[", "['x"]
ODD += ["9999-12-31T23:59:59-23:59", "0000-00-00", "99999999999999999999999", "1:2:3", "NaN", "Mars/Base", [1e39, "x"]]


@pytest.mark.parametrize(
    "records, good", [("events", {"listener": 1, "track": 2, "at": START_MS}), ("tracks", {"track": 1})]
)
def test_any_value_in_any_field_gives_a_record_that_workers_take_or_a_dead_letter_with_its_cause(
    translator, records, good
):
    fields = [field for field in (EVENT_FIELDS if records == "events" else layout.FIELDS) if field != "ended_at"]
    mapping = f'topic = "t"\nrecords = "{records}"\n[columns]\n' + "".join(f'{field} = "{field}"\n' for field in fields)
    pairs = enumerate((field, value) for field in fields for value in ODD)
    sent = [good | {"track": f"t{number}", field: value} for number, (field, value) in pairs]
    made = translator(mapping).translate(as_records(sent))
    assert len(made.events) + len(made.tracks) + len(made.letters) == len(sent)
    assert not [letter.cause for letter in made.letters if "made the mapping fail" in letter.cause]
    for each in made.events:
        parse_event(each.listener.encode(), msgspec.json.encode(each), time.time())
    for name, track in made.tracks.items():
        parse_track(name.encode(), msgspec.json.encode(track))


def test_a_record_on_which_the_mapping_fails_is_refused_alone(translator, monkeypatch):
    def failing(rows):
        if "m-0-3" in rows["id"]:
            raise ValueError("a flaw")
        return events_of(rows)

    monkeypatch.setattr("skipwise.streams.ingest.translator.events_of", failing)
    made = translator(MANUALS).translate(as_records(calls(5, listeners=1)))
    assert (len(made.events), [(each.offset, "a flaw" in each.cause) for each in made.letters]) == (9, [(3, True)])
