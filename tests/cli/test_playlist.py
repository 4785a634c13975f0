"""`skipwise playlist` and `skipwise radio`, on one invented history."""

import json
import shlex

import msgspec
import pytest
from listening import artist_of, by, history
from manual import examples

from skipwise import Recommender
from skipwise.cli.main import main


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "history.jsonl"
    path.write_bytes(b"\n".join(map(msgspec.json.encode, history("me"))))
    return path


@pytest.fixture(scope="module")
def state(log):
    recommender = Recommender(batch_events=1000)
    recommender.replay(log)
    recommender.save(log.with_suffix(".state"))
    return log.with_suffix(".state")


def run(capsys, *words):
    status = main(list(map(str, words)))
    return status, *capsys.readouterr()


def test_the_readmes_command_prints_a_playlist_by_name(log, capsys):
    [line] = (line for code in examples("README.md", "sh") for line in code.splitlines() if " playlist " in line)
    words = shlex.split(line, comments=True)[3:]
    words[1], words[words.index("--seed-artists") + 1] = log, "G2A1"
    status, out, _ = run(capsys, *words, "--batch-events", 1000)
    assert (status, len(out.splitlines())) == (0, 20)
    assert out.count("g2a1 – Song") >= 4
    assert out.count(" g2a") >= 14


def test_a_saved_state_takes_the_query_as_flags_and_tracks_by_their_words(state, capsys):
    flags = ["--seed-tracks", "song 3 g1a4", "--blocked-artists", "g1a0", "--count", 30, "--json"]
    status, out, err = run(capsys, "playlist", state, *flags)
    answer = json.loads(out)
    tracks = [pick["track"] for pick in answer["tracks"]]
    assert (status, answer["listener"], len(tracks), by("g1a0", tracks)) == (0, "me", 30, 0)
    assert "Took 'song 3 g1a4' for g1a4 – Song 3." in err
    assert artist_of(tracks[0]) == "g1a4"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--seed-artists", "Nobody"], 1, "no artist has the words 'Nobody'"),
        (["--listener", "ana"], 1, "'ana' has no history here; listeners include 'me'"),
        (["--require-tags", "calm"], 0, "Only 0 tracks pass the filters"),
    ],
)
def test_what_cannot_be_had_is_named(state, capsys, flags, status, message):
    found, out, err = run(capsys, "playlist", state, *flags)
    assert (found, out) == (status, "")
    assert message in err


def test_radio_measures_our_picks_beside_the_logs(log, capsys):
    _, out, _ = run(capsys, "radio", log, "--batch-events", 1000, "--days", 4, "--picks", 20, "--json")
    people, ours, _, lists = json.loads(out).values()
    assert lists["A radio of 30, new listener"]["longest_run"] == 1
    assert (people["artist_run"], people["seed_artist"], people["seed_artist_at_all"]) == (7, 6, 1)
    assert ours["repeats"] <= 0.3
    assert ours["seed_artist"] >= 2
    assert (ours["skipped_artist_first"], ours["skipped_artist_most"]) == (0, 0)
    assert ours["liked_artist_fewest"] >= 4
