"""Whatever passes validation can be stored, saved and loaded; and whatever fits a schema passes."""

import json
import time

import msgspec
import pytest
from extremes import extreme_records, largest

from skipwise import Event, Listener, Recommender, SkipwiseError, Track
from skipwise.schemas.amending import amended
from skipwise.schemas.errors import BadRecord
from skipwise.schemas.internal import pack, unpack
from skipwise.schemas.parsing import parse_event, parse_listener, parse_track
from skipwise.schemas.wire import Query

PARSERS = {
    Event: lambda record, value: parse_event(record["listener"].encode(), value, time.time()),
    Track: lambda record, value: parse_track(record["track"].encode(), value),
    Listener: lambda record, value: parse_listener(record["listener"].encode(), value),
}


@pytest.mark.parametrize("kind", PARSERS)
def test_a_valid_record_comes_back_from_storage(kind):
    records = [PARSERS[kind](record, json.dumps(record).encode()) for record in extreme_records(kind, 1, 300)]
    assert [unpack(pack(record), kind) for record in records] == records


@pytest.mark.parametrize("kind", PARSERS)
def test_the_largest_record_of_a_schema_is_accepted_even_in_escapes(kind):
    record = largest(kind)
    assert PARSERS[kind](record, json.dumps(record).encode()) == msgspec.convert(record, kind)


@pytest.mark.parametrize("seed", range(2))
def test_a_library_takes_saves_and_loads_any_valid_records(seed, tmp_path):
    recommender = Recommender(batch_events=40)
    tracks, profiles, events = (extreme_records(kind, seed, 60) for kind in (Track, Listener, Event))
    for track, profile, event in zip(tracks, profiles, events, strict=True):
        recommender.put_track(track)
        recommender.put_listener(profile)
        recommender.hear(event)
    for profile, query in zip(profiles, extreme_records(Query, seed, 60), strict=True):
        recommender.next(profile["listener"], **{name: query[name] for name in query if not name.startswith("seed")})
    recommender.save(tmp_path / "state")
    for loaded in (Recommender.load(tmp_path / "state"), Recommender.load(tmp_path / "state", seed=9)):
        assert loaded._loop.profiles == {each["listener"]: msgspec.convert(each, Listener) for each in profiles}
        for name in (track["track"] for track in tracks):
            # A model may add a title that an event gave and a later record of the track left out.
            assert amended(loaded.track(name), recommender.track(name)) == loaded.track(name)


@pytest.mark.parametrize(
    "field",
    ["exclude_tag", "excludeTags", "Exclude-Tags", "exlude_tags", "block_artists", "banned_songs"],
)
def test_a_misspelt_filter_is_refused(field):
    profile = {"listener": "ana", field: ["explicit"]}
    with pytest.raises(BadRecord, match=f"no filter `{field}`"):
        parse_listener(b"ana", json.dumps(profile).encode())
    with pytest.raises(SkipwiseError, match=f"no filter `{field}`"):
        Recommender().put_listener(profile)


@pytest.mark.parametrize("field", ["email", "blocked_at", "blocked_users", "tags", "favourite_artists", "urban_tracks"])
def test_another_unknown_field_of_a_profile_is_ignored(field):
    assert parse_listener(b"ana", json.dumps({"listener": "ana", field: ["x"]}).encode()) == Listener("ana")
