"""The connectors' side of the API, their file and their settings."""

import time
import uuid

import pytest
from commands import finish, start, until
from manual import ROOT
from music_servers import await_events

from skipwise.players.link import Link, Rating
from skipwise.players.playback import event
from skipwise.players.store import Store
from skipwise.schemas.players import Connector, Mpd, Subsonic
from skipwise.schemas.wire import Query, Track


def new_link(api, folder, token=None):
    name = uuid.uuid4().hex[:8]
    link = Link(Connector(api.url, (token or api.token_for)(name), name, name), Store(folder / f"{name}.db"))
    link.set_library(Track(f"{name}-{n}", f"Artist {n}", "Song", 200_000) for n in range(5))
    return link


def test_a_refused_event_holds_up_no_other(api, tmp_path, caplog):
    link, now = new_link(api, tmp_path), time.time()
    link.record([event(link.listener, Track("t"), "play", at) for at in (now, 0, now + 1)], {})
    link.flush()
    assert len(await_events(api.cluster, link.listener, 2)) == 2 and not link.store.unsent(9)
    assert "an event is dropped: Skipwise says: `at` is before 1990" in caplog.text


def test_a_token_without_the_library_still_sends_events(api, tmp_path, caplog):
    link = new_link(api, tmp_path, lambda name: api.token_for(name, library=False))
    for count in (1, 2):
        link.record([event(link.listener, Track("t"), "play", time.time())], {})
        link.flush()
        await_events(api.cluster, link.listener, count)
    assert caplog.text.count("this token may not send the library") == 1
    assert api("GET", f"/v1/tracks/{link.listener}-0").status == 404


def test_a_catalogue_that_has_lost_the_library_gets_it_again_with_the_ratings(api, tmp_path):
    link = new_link(api, tmp_path)
    ratings = {f"{link.listener}-0": Rating("like")}
    assert link.set_ratings(ratings) and link.flush()
    assert not link.set_ratings(ratings) and not link.flush()
    for track in link.tracks:
        api("DELETE", f"/v1/tracks/{track}")
    until(lambda: not link.ask(Query()).tracks)
    assert link.flush() and link.set_ratings(ratings)
    assert {pick.track for pick in link.ask(Query()).tracks} == link.tracks.keys()


def test_a_damaged_file_is_set_aside(tmp_path, caplog):
    (tmp_path / "mpd.db").write_bytes(b"not a database" * 100)
    assert Store(tmp_path / "mpd.db").unsent(1) == []
    assert "is damaged" in caplog.text and (tmp_path / "mpd.damaged").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mpd", "--mpd", "hunter2@127.0.0.1:1"], "put MPD's password in SKIPWISE_MPD_PASSWORD"),
        (["mpd", "--mpd", "127.0.0.1:many"], "--mpd must be HOST:PORT"),
        (["mpd", "--url", "http://ana:hunter2@127.0.0.1:1"], "with no login in it"),
        (["mpd", "--url", "127.0.0.1:1"], "--url must be http://HOST:PORT"),
        (["mpd", "--token", "hunter2"], "set SKIPWISE_TOKEN instead"),
        (["subsonic", "--server", "http://127.0.0.1:1", "--user", "ana"], "SKIPWISE_SUBSONIC_PASSWORD"),
    ],
)
def test_a_wrong_setting_gets_one_line(words, message):
    result = finish(start("connect", *words))
    assert result.returncode and result.stderr.count("\n") == 1
    assert message in result.stderr and "hunter2" not in result.stderr


def test_a_token_goes_to_another_machine_only_over_tls_or_when_allowed():
    with pytest.raises(ValueError, match="in the clear"):
        Connector("http://music.invalid", "secret")
    assert Connector("https://music.invalid", "secret") and Connector("http://music.invalid", "secret", cleartext=True)


def test_the_manual_has_every_setting():
    manual = (ROOT / "docs" / "players.md").read_text()
    names = [name for group in (Connector, Mpd, Subsonic) for name in group.__struct_fields__]
    assert [name for name in names if f"`{name}`" not in manual] == []
