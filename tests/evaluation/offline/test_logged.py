"""Which served list each event is held against."""

from datetime import UTC, datetime, timedelta

import pytest

from skipwise.cli.main import main
from skipwise.schemas.wire import Event, Pick, Recommendation

ONLY = ["--policies", "most-played"]


def event(number, track, kind="play", names=None, listener="ana"):
    at = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=3 * number)
    return Event(f"e{number}", listener, track, kind, at, recommendation=names)


def served(name, track, after="", listener="ana"):
    return Recommendation(name, listener, after, "skipwise", 0, 1.0, [Pick(track, 0.5, "follows")], 0.5)


@pytest.fixture(scope="module")
def files(write_log):
    """A player asks for each of twelve tracks, and keeps two in three. It ignores the topic, which guesses three."""
    events = [event(0, "t0")] + [event(n, f"t{n}", "play" if n % 3 else "skip", f"asked{n}") for n in range(1, 13)]
    topic = [served(f"answer{n}", f"t{n + 1}" if n in (0, 1, 3) else "t0", f"e{n}") for n in range(13)]
    asked = [served(f"asked{n}", f"t{n}") for n in range(1, 13)] + [served("never played", "t0")]
    return {"events": write_log(events), "topic": write_log(topic), "asked": write_log(asked), "lists": asked}


def test_lists_that_answer_no_event_are_scored_by_the_events_that_name_them(evaluate, files):
    for flags in ([], ["--logged", files["topic"]]):
        logged = evaluate(files["events"], "--logged", files["asked"], *flags, *ONLY)["logged"]
        assert logged["reward"][0] == pytest.approx(2 / 3)
        assert (logged["lists"], logged["unmatched"], logged["missing"]) == (12, 1, 0)
        assert logged["unplayed"] == (13 if flags else 0)
        assert logged["accuracy"]["policies"]["logged"]["mrr10"][0] == 1
        assert logged["estimates"]["most-played"]["snips"][0] == pytest.approx(2 / 3)


def test_with_none_of_the_lists_that_were_played_there_is_no_figure(files, capsys):
    assert main(["evaluate", str(files["events"]), "--logged", str(files["topic"]), *ONLY]) == 1
    out, err = capsys.readouterr()
    assert not out and "name 12 lists" in err and "tail --served" in err


def test_missing_lists_are_counted_and_left_out(files, write_log, capsys):
    flags = ["--logged", str(files["topic"]), "--logged", str(write_log(files["lists"][:6]))]
    assert main(["evaluate", str(files["events"]), *flags, *ONLY]) == 0
    out, err = capsys.readouterr()
    assert "played to the end is 0.667" in out
    assert all("Events name 6 lists that --logged lacks" in text for text in (out, err))


def test_a_list_counts_once_however_many_tracks_it_plays_and_may_open_a_session(evaluate, write_log):
    events = [event(0, "a", names="radio"), event(1, "b", names="radio"), event(2, "c", "skip", "next")]
    events += [event(3, "d", names="radio", listener="ben")]
    lists = [served("radio", "a"), served("passed over", "x", "e0"), served("next", "c", "e1")]
    logged = evaluate(write_log(events), "--logged", write_log(lists), *ONLY)["logged"]
    assert (logged["lists"], logged["reward"][0], logged["unplayed"], logged["missing"]) == (2, 0.5, 1, 1)
